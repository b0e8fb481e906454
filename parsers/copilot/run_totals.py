"""Which calls the totals at a shutdown cover.

| Versions | Earlier runs | Calls before a compaction | Calls before a rewind | The compaction's own call |
|---|---|---|---|---|
| 1.0.60 | no | yes | yes | its credits only |
| 1.0.78, 1.0.89 | yes | no | no | no |
| 1.0.102 | yes | yes | those that were kept | no |

A resumed session does not say which version goes on with it. So each way is tried against the replies in the log.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pitboard.parsers.base import Json, amount, mapping
from pitboard.parsers.copilot.usage import EventTokens, credits_in_usd


class Tally(NamedTuple):
    calls: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    usd: float = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally._make(ours + theirs for ours, theirs in zip(self, other, strict=True))

    def less(self, other: "Tally") -> "Tally":
        return Tally._make(ours - theirs for ours, theirs in zip(self, other, strict=True))


class Covered(NamedTuple):
    """What a shutdown says was used from `since` on, with the compactions of that time added."""

    since: float
    by_model: dict[str, Tally]  # `usd` is the part that no call has stated


class _Fit(NamedTuple):
    """How badly one way of reading the totals explains the replies. The least is the best."""

    is_impossible: bool
    has_unseen_calls: bool


class RunTotals:
    """Follows one run, from a start or a resume. `state` is JSON."""

    def __init__(self, state: Json) -> None:
        self._state = state
        self._stretches: list[Json] = state.setdefault("stretches", [_stretch(0)])

    def begin(self, at: float) -> None:
        self._stretches[:] = [_stretch(at)]

    def note_cut(self, at: float) -> None:
        """Note a compaction or a rewind, after which some versions count afresh."""
        self._stretches[1:] = [_stretch(at)]

    def add_reply(self, model: str, tokens: EventTokens, usd: float) -> None:
        for stretch in self._stretches:
            _add(stretch["replies"], model, Tally(1, *tokens, usd))
            stretch["lacks_counts"] |= not tokens.context

    def add_compaction(self, model: str, tokens: EventTokens, usd: float) -> None:
        for stretch in self._stretches:
            _add(stretch["compactions"], model, Tally(1, *tokens, usd))

    def end(self, shutdown: Json, at: float) -> Covered | None:
        """Return what the totals cover, or None if they add nothing to the log."""
        totals = {model: _tally_of(mapping(row)) for model, row in mapping(shutdown.get("modelMetrics")).items()}
        earlier = {model: Tally(*row) for model, row in self._state.get("totals", {}).items()}
        stretches = list(self._stretches)
        self.begin(at)
        if not totals:
            return None
        self._state["totals"] = {model: list(tally) for model, tally in totals.items()}
        news = {model: tally.less(earlier.get(model, Tally())) for model, tally in totals.items()}
        readings = [totals]
        if earlier.keys() <= totals.keys():
            # Of two that fit equally well, the first is taken. Both signs belong to versions that add up their runs.
            adds_up_runs = "eventsFileSizeBytes" in shutdown or not _sum(stretches[0]["replies"]).output
            readings = [news, totals] if adds_up_runs else [totals, news]
        ways = [(reading, stretch) for reading in readings for stretch in stretches]
        used, stretch = min(ways, key=lambda way: _fit(way[0].values(), _sum(way[1]["replies"])))
        if not stretch["lacks_counts"] and stretch["replies"]:
            return None
        return Covered(stretch["since"], {model: _whole(model, tally, stretch) for model, tally in used.items()})


def _stretch(since: float) -> Json:
    return {"since": since, "replies": {}, "compactions": {}, "lacks_counts": False}


def _add(by_model: Json, model: str, tally: Tally) -> None:
    by_model[model] = list(Tally(*by_model.get(model, ())).plus(tally))


def _sum(by_model: Json) -> Tally:
    return Tally(*map(sum, zip(*by_model.values(), strict=True)))


def _tally_of(metric: Json) -> Tally:
    calls = amount(mapping(metric.get("requests")).get("count"))
    return Tally(calls, *EventTokens.of(mapping(metric.get("usage"))), credits_in_usd(metric.get("totalNanoAiu")))


def _fit(used: Iterable[Tally], shown: Tally) -> _Fit:
    rest, has_negative = Tally().less(shown), False
    for tally in used:
        rest = rest.plus(tally)
        has_negative |= min(tally._replace(usd=0)) < 0
    is_impossible = has_negative or min(rest._replace(usd=0)) < 0
    return _Fit(is_impossible, has_unseen_calls=rest.calls > 0 or bool(shown.output and rest.output))


def _whole(model: str, used: Tally, stretch: Json) -> Tally:
    replies, compactions = (Tally(*stretch[kind].get(model, ())) for kind in ("replies", "compactions"))
    return used.plus(compactions)._replace(usd=max(0, used.usd - replies.usd - compactions.usd))
