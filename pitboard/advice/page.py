"""The short page of `why`, which has at most 30 lines at 100 columns."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.advice.answer import Answer, LastChange
from pitboard.advice.finding import MOST_SHOWN
from pitboard.reports.compare.comparison import FEWEST_TASKS, HARMS
from pitboard.reports.layout import Cell, change, heading, labelled, note
from pitboard.reports.plan import PlanUse
from pitboard.reports.replay.outcomes import WORTH_IT
from pitboard.reports.threads import NOTHING
from pitboard.reports.why.evidence import Findings
from pitboard.reports.why.verdict import Cause, ranked_causes, share, suspects
from pitboard.support import own_command, text
from pitboard.support.text import count, dollars, one_line, tokens
from pitboard.usage.plan_change import Cause as Shift

_CAUSES = 3
_METERS = 2
_MODELS = 3
_LINE = 100
_LONGEST_OPTIONS = 36
_VALUE = _LINE - len("Last change ")  # the room beside the longest label
_WIDE = _LINE - len("Model ")
_PLAN_CAUSES = {
    Shift.PLAN: "and your mix of work does not explain it",
    Shift.UNCLEAR: "but you changed models then too",
}
_Row = tuple[Cell, Cell]


def answer_page(
    answer: Answer, in_monitor: bool = False, every_action: bool = False, options: str = ""
) -> RenderableType:
    """Return the page. `options` are those of the command line that chose its period."""
    found = answer.found
    if not found.covered.sessions:
        return Group(*map(note, [NOTHING, *found.covered.health.notes()]))
    parts: list[RenderableType] = [Text(answer.period.words, "bold"), _rows(_overview(answer))]
    if found.cost:
        parts += [heading("Where it went"), _rows(_where(found))]
        parts += _actions(answer, every_action, in_monitor, options)
    else:
        parts.append(Text("\nThese calls have no price, so their causes cannot be ranked."))
    if not every_action:
        parts.append(note("\n" + "\n".join(_footer(answer, in_monitor))))
    return Group(*parts)


def _clipped(words: str, cells: int) -> str:
    line = Text(one_line(words))
    line.truncate(cells, overflow="ellipsis")
    return line.plain


def _rows(rows: Iterator[_Row]) -> RenderableType:
    return labelled([(Text(label, "dim") if isinstance(label, str) else label, value) for label, value in rows])


def _overview(answer: Answer) -> Iterator[_Row]:
    found, totals = answer.found, answer.found.covered.totals
    if found.unit.is_weight:
        yield "Used", one_line(_plan_used(answer) or "The plan's meter has no readings in this period.", _VALUE)
    else:
        work = f"{count(totals.model_calls, 'model call')} in {count(len(found.covered.sessions), 'session')}"
        yield "Used", f"{totals.cost_text} at API prices, for {work}"
    if answer.limits.hit:
        words = "hit once" if answer.limits.hit == 1 else f"hit {answer.limits.hit:,} times"
        if answer.limits.seconds_lost:
            words += f", and agents lost {text.duration(answer.limits.seconds_lost)} in all"
        yield "Limits", Text(words, "yellow")
    elif found.unit.is_weight:
        yield "Limits", "none hit"
    if shift := next((each.change for each in found.plans if each.change), None):
        how = f"~{abs(shift.factor - 1):.0%} {'more' if shift.factor > 1 else 'less'}"
        since = text.clock(shift.since, answer.now)
        because = _PLAN_CAUSES.get(shift.cause, "which your own mix of work explains")
        yield "Plan", Text(f"1% has bought {how} since {since}, {because}", "yellow")
    yield "Pitboard", _saved(answer)
    if answer.last_change:
        yield "Last change", _last_change(answer.last_change, answer.now)


def _plan_used(answer: Answer) -> str:
    if week := answer.period.week:
        return f"{text.percent(week.percent)} of the week, which resets in {text.duration(week.resets_at - answer.now)}"
    longest_first = sorted(answer.found.plan, key=lambda use: -use.minutes)[:_METERS]
    return ", and ".join(map(_windows_used, longest_first))


def _windows_used(use: PlanUse) -> str:
    if use.points > 100:
        return f"~{use.points / 100:.1f} {use.name} windows"
    return f"{text.percent(use.points, estimated=True)} of a {use.name} window"


def _amount(found: Findings, part: float) -> str:
    """Return a part of the period's use in what the user pays with."""
    if found.unit.is_weight:
        return f"{text.percent(part * 100, estimated=True)} of your use"
    return f"{dollars(part * found.cost, estimated=True)} ({share(part)})"


def _saved(answer: Answer) -> str:
    if answer.saved is None:
        return "has rotated nothing in this period"
    amount = _amount(answer.found, answer.found.share(abs(answer.saved)))
    return f"saved {amount} by rotating" if answer.saved >= 0 else f"has lost {amount} by rotating so far"


def _last_change(last: LastChange, now: float) -> Text:
    verdict = last.comparison.verdict
    before, after = last.comparison.sides
    predicted = ""
    if last.action and last.action.saves:
        predicted = f"Predicted {change(1, 1 - last.action.saves)}. "
    words = Text(f"{text.clock(last.at, now)}: {one_line(last.text, _VALUE - 14)}\n{predicted}")
    if verdict.use and verdict.use.interval:
        low, high = (change(1, each) for each in verdict.use.interval)
        words.append(f"Measured {change(1, verdict.use.ratio)} per finished task ({low} to {high}). ", "bold")
        if verdict.rises:
            words.append(f"Harm rose: {', '.join(HARMS[key] for key in verdict.rises)}.", "yellow")
        else:
            words.append("No sign of harm.")
    elif after.completed < FEWEST_TASKS:
        words.append(f"Too early to tell: {after.completed} of {FEWEST_TASKS} tasks have finished since.")
    else:
        words.append(f"It cannot be measured, with {count(before.completed, 'finished task')} before it.")
    return words


def _where(found: Findings) -> Iterator[_Row]:
    def row(part: float, label: str, detail: str) -> _Row:
        return Text(f"{share(part):>5}", "bold"), Text.assemble(
            label, (_clipped(f": {detail}", _WIDE - len(label)), "dim")
        )

    for cause in ranked_causes(found)[:_CAUSES]:
        if cause.cost:
            yield row(cause.share, cause.label, _about(cause, found))
    models = list(found.multipliers.by_model().items())[:_MODELS]
    yield "Model", ", ".join(f"{_clipped(name, 24)} {share(found.share(cost))}" for name, cost in models if cost)
    *others, _ = suspects(found)  # The last is the age of a conversation, which the causes cover.
    culprit = max(others, key=lambda suspect: suspect.cost)
    if culprit.confirmed:
        words = f"{culprit.label.capitalize()} took {share(culprit.share)}: {culprit.evidence}"
        yield Text("    ▲", "yellow"), _clipped(words, _WIDE)
        yield "    →", _clipped(culprit.advice, _WIDE)
    else:
        heaviest = found.covered.dearest_agents()[0]
        yield "Agent", f"{_clipped(heaviest.name, 70)} took the most, {share(found.share(heaviest.spend.cost.total))}"


def _about(cause: Cause, found: Findings) -> str:
    totals = found.covered.totals
    if cause.key == "history":
        calls, context = found.causes.longest
        return f"every call re-reads it; the longest ran to {count(calls, 'call')} and {tokens(context)} tokens"
    if cause.key == "cache_rebuilds":
        return f"{len(found.caching.events):,} in all; the dearest cause: {found.caching.by_cause()[0].words}"
    if cause.key == "subagents":
        return f"the dearest type is {found.subagents.dearest()[0].name}"
    details = {
        "fixed_start": f"every call has ~{tokens(found.causes.usual_start)} tokens of prompt, tools and instructions",
        "output": f"the models wrote {tokens(totals.output)} tokens, thinking included",
        "tool_results": f"sending those of {count(totals.tool_calls, 'tool call')}",
        "new_input": "prompts, attachments and replies, each sent once",
        "handoffs": "each reads the whole conversation once more",
        "side_calls": "titles, compactions and other calls outside a conversation",
    }
    return details[cause.key]


def _actions(answer: Answer, every_action: bool, in_monitor: bool, options: str) -> list[RenderableType]:
    actions = answer.actions if every_action else answer.actions[:MOST_SHOWN]
    title = heading("What to change")
    faults = [Text(one_line(fault), "yellow") for fault in answer.faults]
    if faults and not actions:
        return [title, *faults]
    if not actions:
        return [title, Text(f"Nothing. No setting that Pitboard knows would save {WORTH_IT:.0%} of this.")]
    if cell_len(options) > _LONGEST_OPTIONS:
        options = "with the same options"
    rows: list[_Row] = []
    for number, action in enumerate(actions, 1):
        words = Text(one_line(action.text, _LINE - 4) + "\n", "bold")
        gain = "Avoids the limit" if action.saves is None else f"Saves {_amount(answer.found, action.saves)}"
        words.append(gain, "not bold green")
        how = f"press {number}" if in_monitor else f"{own_command.line('why', '--apply', action.id)} {options}".rstrip()
        words.append(f" → {how}\n", "not bold")
        words.append(action.trade, "not bold dim")
        rows.append((f"{number}.", words))
    return [title, labelled(rows), *faults]


def _footer(answer: Answer, in_monitor: bool) -> Iterator[str]:
    if notes := answer.found.notes():
        more = f" And {count(len(notes) - 1, 'more note')}." if len(notes) > 1 else ""
        yield one_line(notes[0], _LINE - len(more)) + more
    overlap = "The savings overlap. " if sum(bool(action.saves) for action in answer.actions) > 1 else ""
    undo = ""
    if answer.last_change and (action := answer.last_change.action):
        undo = ", and u to undo the last change" if in_monitor else f", and `--undo {action.id}` undoes the last change"
    evidence = "Press e for the evidence" if in_monitor else "`--all` has the evidence"
    yield f"{overlap}{evidence}{undo}."
