"""Counting once what is known both as calls and as a reported total.

A total includes calls that a transcript, a stream or telemetry may also show. Only the remainder is added, as rows
of `calls` that count as no call, and it is worked out afresh whenever the session has news.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from pitboard.ledger.database import Ledger
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.store import stored_calls
from pitboard.ledger.store.copies import NO_LOG
from pitboard.ledger.store.merging import CALLS
from pitboard.parsers.events import REPORTED, SIDE, STREAM_RANK, TOTALS_THREAD, Call, Total
from pitboard.usage.model_names import canonical

UNSEEN = SIDE + "unseen"  # subagents, compactions and side calls that only a total knows of
_FIGURES = ("input", "output", "cache_read", "cache_write", "write_1h")
_CALLS = f"SELECT {', '.join(Call._fields)} FROM calls WHERE"
_PREFIX = "total:"
_INCLUDED_USD = 1e-12  # as a stated cost: another row states the cost of the whole run, so this one needs no price
Turn = dict[str, Total]  # by the model's canonical name


def settle(ledger: Ledger, sessions: Iterable[str], even_without_totals: bool = False) -> None:
    query = f"SELECT {', '.join(Total._fields)} FROM totals WHERE session = ? ORDER BY at, rowid"
    for session in sessions:
        stored_calls.settle(ledger, session)
        if totals := [Total._make(row) for row in ledger.execute(query, (session,))]:
            _settle(ledger, session, totals)
        elif even_without_totals:
            ledger.execute(f"DELETE FROM calls WHERE session = ? AND NOT counts AND id GLOB '{_PREFIX}*'", (session,))


def unseen_tokens(ledger: Ledger, scope: Scope) -> int:
    where, parameters = scope.where()
    (tokens,) = ledger.execute(
        f"""SELECT total(input + output + cache_read + cache_write) FROM calls
            WHERE id GLOB '{_PREFIX}*' AND thread = ? AND {where}""",  # the prefix lets SQLite use the key
        [UNSEEN, *parameters],
    ).fetchone()
    return int(tokens)


def _settle(ledger: Ledger, session: str, totals: list[Total]) -> None:
    by_result: dict[str, Turn] = defaultdict(dict)
    for total in totals:
        by_result[total.id][canonical(total.model)] = total
    turns = list(by_result.values())
    calls = {row[0]: Call(*row) for row in ledger.execute(f"{_CALLS} session = ? AND counts", (session,))}
    for missing in {call for total in totals for call in total.calls.split()} - calls.keys():
        # A transcript may have given the call to another session, as when a subagent outlives /clear.
        calls |= {row[0]: Call(*row) for row in ledger.execute(f"{_CALLS} id = ?", (missing,))}
    covered = _covered([next(iter(turn.values())) for turn in turns], calls)
    # An earlier release stored a run's remainder under this id, and a log that was rewound since has left it behind.
    stored_calls.remove(ledger, [f"{total.id}:{total.model}" for total in totals])
    stored_calls.drop_covered_totals(ledger, session)
    priced = _priced_as_a_whole(ledger, session)
    for turn, group in zip(turns, covered, strict=True):
        _note_as_reported(ledger, turn, group, priced)
    remainders = (
        row._replace(stated_usd=_INCLUDED_USD) if (row.at, canonical(row.model)) in priced else row
        for row in _remainders(turns, covered)
    )
    wanted = {*remainders, *_unexplained_searches(ledger, session, totals)}
    ours = f"{_CALLS} session = ? AND NOT counts AND substr(id, 1, {len(_PREFIX)}) = '{_PREFIX}'"
    stored = {Call(*row) for row in ledger.execute(ours, (session,))}
    ledger.executemany("DELETE FROM calls WHERE id = ?", [(call.id,) for call in stored - wanted])
    ledger.executemany(
        f"INSERT OR REPLACE {CALLS.into}", [(*call, 0, "", 0, NO_LOG) for call in sorted(wanted - stored)]
    )


def _priced_as_a_whole(ledger: Ledger, session: str) -> set[tuple[float, str]]:
    """Return the time and the model of each total whose cost its tool has stated, in a row of its own."""
    query = f"SELECT at, model FROM calls WHERE session = ? AND thread = ? AND stated_usd > {_INCLUDED_USD}"
    return {(at, canonical(model)) for at, model in ledger.execute(query, (session, TOTALS_THREAD))}


def _note_as_reported(ledger: Ledger, turn: Turn, calls: list[Call], priced: set[tuple[float, str]]) -> None:
    """Mark the calls whose missing figures a total makes up for."""
    has_input = any(total.input + total.cache_read + total.cache_write for total in turn.values())
    priced_models = {model for model, total in turn.items() if (total.at, model) in priced}
    for call in calls:
        amended = call
        is_made_up_for = has_input if call.is_uncounted else not call.stop
        if is_made_up_for:
            amended = amended._replace(stop=REPORTED)
        if priced_models and not call.stated_usd and canonical(call.model) in priced_models:
            amended = amended._replace(stated_usd=_INCLUDED_USD)
        if amended != call:
            query = "UPDATE calls SET stop = ?, stated_usd = ? WHERE id = ?"
            ledger.execute(query, (amended.stop, amended.stated_usd, call.id))
            ledger.execute("UPDATE sessions SET revision = revision + 1 WHERE id = ?", (call.session,))


def _unexplained_searches(ledger: Ledger, session: str, totals: list[Total]) -> Iterator[Call]:
    """Yield a row for the searches that no call explains.

    It is for the session as a whole, since a transcript does not say which model searched.
    """
    if searched := [total for total in totals if total.searches > 0]:
        query = f"SELECT total(searches) FROM calls WHERE session = ? AND id NOT GLOB '{_PREFIX}*'"
        (known,), last = ledger.execute(query, (session,)).fetchone(), searched[-1]
        if (left := sum(total.searches for total in searched) - int(known)) > 0:
            owner = f"{_PREFIX}{session}:searches", session, UNSEEN, last.at, STREAM_RANK, last.model
            yield Call(*owner, 0, 0, 0, 0, 0, 0, stop=REPORTED, counts=0, searches=left)


def _covered(turns: list[Total], calls: dict[str, Call]) -> list[list[Call]]:
    """Return the calls that each turn's total includes: those that its stream showed, and others made in its time."""
    left = dict(calls)
    covered = [[left.pop(call) for call in turn.calls.split() if call in left] for turn in turns]
    others = sorted(left.values(), key=lambda call: call.at)
    times = [call.at for call in others]
    main_times = sorted(call.at for call in calls.values() if not call.thread)
    end = -math.inf
    for turn, group in zip(turns, covered, strict=True):
        # A stream without times of its own borrows the transcript's.
        anchors = [call.at for call in group if not call.thread]
        if turn.follows and end > -math.inf:
            start = end
        elif turn.since is not None:
            start = turn.since
        elif anchors:
            earlier = bisect_left(main_times, min(anchors))
            start = math.nextafter(main_times[earlier - 1], math.inf) if earlier else -math.inf
        else:
            start = -math.inf  # a lone result: better to miss a side call than to count a whole run twice
        end = max([*anchors, turn.until or 0]) or turn.at
        within = others[bisect_left(times, start) : bisect_right(times, end)]
        group += [left.pop(call.id) for call in within if call.id in left]
    return covered


def _remainders(turns: list[Turn], covered: list[list[Call]]) -> Iterator[Call]:
    models = {model for turn in turns for model in turn}
    names = {name: canonical(name) for name in {call.model for group in covered for call in group}}
    known: list[dict[str, list[Call]]] = [defaultdict(list) for _ in turns]
    for turn, group, by_model in zip(turns, covered, known, strict=True):
        # A gateway may answer under another name than the one that the totals go by.
        main = max(turn, key=lambda model: turn[model].main_output)
        for call in group:
            by_model[names[call.model] if names[call.model] in models else main].append(call)
    for model in models:
        columns = [
            _unexplained(
                [
                    getattr(turn.get(model), figure, 0) - sum(getattr(call, figure) for call in by_model[model])
                    for turn, by_model in zip(turns, known, strict=True)
                ]
            )
            for figure in _FIGURES
        ]
        for turn, by_model, figures in zip(turns, known, zip(*columns, strict=True), strict=True):
            if model in turn:
                yield from _rows(turn[model], by_model[model], figures)


def _unexplained(differences: list[int]) -> list[int]:
    """Return what is unexplained of each turn, which is never below 0.

    Turns offset each other: a background call can be dated in one and reported in the next.
    """
    running = list(accumulate(differences))
    kept = [0, *(max(0, least) for least in reversed(list(accumulate(reversed(running), min))))]
    return [after - before for before, after in pairwise(kept)]


def _rows(total: Total, calls: list[Call], figures: Sequence[int]) -> Iterator[Call]:
    """Yield the rows for unexplained usage.

    The main thread's output, which a stream gives only in the result, has its own.
    """
    fresh, output, read, written, hour = figures
    main = [call for call in calls if not call.thread]
    own = min(output, max(0, total.main_output - sum(call.output for call in main)))
    rest = (fresh, output - own, read, written, min(hour, written))
    like = (main or calls)[-1] if calls else None
    model = like.model if like and canonical(like.model) == canonical(total.model) else total.model
    # Where calls lack their counts, the rest is theirs, and tells of no other calls.
    rest_thread = UNSEEN if all(call.context for call in calls) else TOTALS_THREAD
    for thread, usage in (("", (0, own, 0, 0, 0)), (rest_thread, rest)):
        if any(usage):
            key = f"{_PREFIX}{total.session}:{total.id}:{total.model}:{thread}"
            row = Call(key, total.session, thread, total.at, STREAM_RANK, model, *usage, 0, stop=REPORTED, counts=0)
            yield row._replace(fast=like.fast, us_only=like.us_only, branch=like.branch) if like else row
