"""Replay's outcomes, for the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.reports.layout import Cell, Column, FittedTable, change, heading, labelled, note
from pitboard.reports.replay.outcomes import HEAVY_REREADING, LONG, WORTH_IT, PolicyOutcome, Replay
from pitboard.reports.replay.policies import OWN_BUDGETS, PolicyKind
from pitboard.reports.threads import NOTHING
from pitboard.support.text import count, dollars, tokens

_COLUMNS = (
    Column("policy"),
    Column("rotations", 2),
    Column("cached input", 0),
    Column("Δ cached", 4),
    Column("cost", 3),
    Column("Δ cost", 5),
    Column("dearer", 1),
)
_KEY = (
    "Each kind of budget is at its cheapest setting. A cold return is a prompt after the cache has expired. "
    "Dearer counts the sessions that would have cost more."
)


def replay_page(found: Replay, how_to_apply: str = "`pitboard replay --apply` makes this change.") -> RenderableType:
    covered = found.covered
    if not covered.sessions:
        return Group(*map(note, [NOTHING, *covered.health.notes()]))
    actual = ["as it happened", "", tokens(found.actual.cache_read), "", covered.totals.cost_text, "", ""]
    parts = [
        *_verdict(found),
        *_rivals(found),
        heading(f"{count(len(covered.sessions), 'session')}, {covered.period}"),
        FittedTable(_COLUMNS, [actual, *(_row(found, outcome) for outcome in found.outcomes)], wrap=True),
        note(_KEY),
        *_recommendation(found, how_to_apply),
        heading("Assumptions"),
        labelled([("·", line) for line in found.assumptions()]),
    ]
    return Group(*parts, *([note("\n" + "\n".join(covered.notes()))] if covered.notes() else []))


def _row(found: Replay, outcome: PolicyOutcome) -> list[Cell]:
    actual, total = found.actual, outcome.total
    cells = (
        *(outcome.policy.name, f"{outcome.rotations:,}"),
        *(tokens(total.cache_read), change(actual.cache_read, total.cache_read)),
        *((dollars(total.cost, True), change(actual.cost, total.cost)) if actual.cost else ("unpriced", "")),
        f"{outcome.dearer_sessions:,}",
    )
    style = "bold green" if outcome is found.recommended else "yellow" if total.cost > actual.cost else ""
    return [Text(cell, style) for cell in cells]


def _verdict(found: Replay) -> Iterator[Text]:
    actual, best = found.actual, found.recommended
    dearer = [
        f"Rotating {each.policy.name if each.policy.every else 'at ' + each.policy.name} would have cost more: "
        f"{dollars(each.total.cost - actual.cost, True)} ({change(actual.cost, each.total.cost)})."
        for each in found.outcomes
        if each.total.cost > actual.cost and (each.policy.every or each.policy.budget) and not each.policy.halves_start
    ]
    if best:
        headline = (
            f"Rotating would have saved {dollars(actual.cost - best.total.cost, True)} of {dollars(actual.cost)}."
        )
        detail = f"With {best.policy.name}, cached input changes by {change(actual.cache_read, best.total.cache_read)}"
        detail += f" and cost by {change(actual.cost, best.total.cost)}, at API prices."
        if 0 < found.long_sessions < len(found.covered.sessions):
            long = found.actual_long
            detail += f" In the {count(found.long_sessions, 'conversation')} of {LONG} calls or more: "
            detail += f"{change(long.cache_read, best.long.cache_read)} and {change(long.cost, best.long.cost)}."
        own = next(each for each in found.outcomes if each.policy.name == OWN_BUDGETS)
        if own is not best and own.total.cost - best.total.cost < WORTH_IT * actual.cost:
            detail += " Your own budgets do nearly as well."
    elif actual.cost:
        headline, detail = (
            "Rotating would not have paid.",
            f"No budget saves {WORTH_IT:.0%} of the cost of this history.",
        )
    else:
        headline, detail = "These calls have no price,", "so there is no telling whether rotating would have paid."
    yield Text.assemble((headline, "bold"), " ", " ".join([detail, *dearer]))


def _rivals(found: Replay) -> Iterator[RenderableType]:
    actual, rival, (foresight,) = found.actual, found.rival, found.of_kind(PolicyKind.FORESIGHT)
    if not actual.cost:
        return
    lines: list[Cell] = []
    if rival and found.plain_setting:
        how = "does as well as rotation" if found.recommended else "would have paid"
        figure = change(actual.cost, rival.total.cost)
        lines.append(
            Text(f"A plain setting {how} for you: {found.plain_setting} changes the cost by {figure}.", "bold")
        )
    elif rival and found.recommended:
        figure = change(actual.cost, rival.total.cost)
        lines.append(f"Without Pitboard, the best is {rival.policy.name}, which changes the cost by {figure}.")
    halved = min((each for each in found.outcomes if each.policy.halves_start), key=lambda each: each.total.cost)
    lines.append(
        f"With half the fixed start{' as well' * bool(halved.rotations)}, the cost changes by "
        f"{change(actual.cost, halved.total.cost)}. `pitboard audit` shows what is loaded and never used."
    )
    if found.recommended:
        lines.append(f"Rotations that knew the future would reach {change(actual.cost, foresight.total.cost)}.")
    yield labelled([("·", line) for line in lines])


def _recommendation(found: Replay, how_to_apply: str) -> Iterator[RenderableType]:
    actual, best = found.actual, found.recommended
    if not best or found.cost_if_heavy_rereading is None:
        return
    yield heading("Recommended for config.toml")
    yield Text("\n".join(found.config_lines()))
    if how_to_apply:
        yield note(how_to_apply)
    yield heading("How far to trust it")
    without_reads = change(actual.cost - actual.reading, best.total.cost - best.total.reading)
    cautions = [
        "Dollar savings are not plan savings: how a plan weighs cached input is not published. If yours counts none of "
        f"it, this policy changes your usage by {without_reads}. `pitboard compare` measures it afterwards.",
        f"If the agent re-reads {tokens(HEAVY_REREADING)} tokens more after each handoff, the cost changes by "
        f"{change(actual.cost, found.cost_if_heavy_rereading)}.",
        *(f"{tool} cannot be rotated automatically; its part needs a handoff by hand." for tool in found.by_hand),
    ]
    yield labelled([("·", line) for line in cautions])
