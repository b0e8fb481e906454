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
        _verdict(found),
        *_rivals(found),
        heading(f"{count(len(covered.sessions), 'session')}, {covered.period}"),
        FittedTable(_COLUMNS, [actual, *(_row(found, outcome) for outcome in found.outcomes)], wrap=True),
        note(_KEY),
        *_recommendation(found, how_to_apply),
        heading("Assumptions"),
        labelled([("·", line) for line in found.assumptions()]),
    ]
    if notes := covered.notes():
        parts.append(note("\n" + "\n".join(notes)))
    return Group(*parts)


def _row(found: Replay, outcome: PolicyOutcome) -> list[Cell]:
    actual, total = found.actual, outcome.total
    cells = [outcome.policy.name, f"{outcome.rotations:,}"]
    cells += [tokens(total.cache_read), change(actual.cache_read, total.cache_read)]
    if actual.cost:
        cells += [dollars(total.cost, estimated=True), change(actual.cost, total.cost)]
    else:
        cells += ["unpriced", ""]
    cells.append(f"{outcome.dearer_sessions:,}")
    style = ""
    if outcome is found.recommended:
        style = "bold green"
    elif total.cost > actual.cost:
        style = "yellow"
    return [Text(cell, style) for cell in cells]


def _verdict(found: Replay) -> Text:
    actual, best = found.actual, found.recommended
    if best:
        saved = dollars(actual.cost - best.total.cost, estimated=True)
        headline = f"Rotating would have saved {saved} of {dollars(actual.cost)}."
        detail = _saving_detail(found, best)
    elif actual.cost:
        headline = "Rotating would not have paid."
        detail = f"No budget saves {WORTH_IT:.0%} of the cost of this history."
    else:
        headline = "These calls have no price,"
        detail = "so there is no telling whether rotating would have paid."
    return Text.assemble((headline, "bold"), " ", " ".join([detail, *_dearer_policies(found)]))


def _saving_detail(found: Replay, best: PolicyOutcome) -> str:
    actual = found.actual
    detail = f"With {best.policy.name}, cached input changes by {change(actual.cache_read, best.total.cache_read)}"
    detail += f" and cost by {change(actual.cost, best.total.cost)}, at API prices."
    if 0 < found.long_sessions < len(found.covered.sessions):
        long = found.actual_long
        detail += f" In the {count(found.long_sessions, 'conversation')} of {LONG} calls or more: "
        detail += f"{change(long.cache_read, best.long.cache_read)} and {change(long.cost, best.long.cost)}."
    own = next(each for each in found.outcomes if each.policy.name == OWN_BUDGETS)
    if own is not best and own.total.cost - best.total.cost < WORTH_IT * actual.cost:
        detail += " Your own budgets do nearly as well."
    return detail


def _dearer_policies(found: Replay) -> Iterator[str]:
    """Yield a sentence for each interval or budget that would have cost more than not rotating."""
    actual = found.actual
    for outcome in found.outcomes:
        policy, cost = outcome.policy, outcome.total.cost
        if cost > actual.cost and (policy.every or policy.budget) and not policy.halves_start:
            when = policy.name if policy.every else f"at {policy.name}"
            extra = dollars(cost - actual.cost, estimated=True)
            yield f"Rotating {when} would have cost more: {extra} ({change(actual.cost, cost)})."


def _rivals(found: Replay) -> Iterator[RenderableType]:
    """Yield what the provider's own compaction, a smaller fixed start and foresight would reach."""
    actual, rival = found.actual, found.rival
    if not actual.cost:
        return
    lines: list[Cell] = []
    if rival and found.plain_setting:
        how = "does as well as rotation" if found.recommended else "would have paid"
        figure = change(actual.cost, rival.total.cost)
        words = f"A plain setting {how} for you: {found.plain_setting} changes the cost by {figure}."
        lines.append(Text(words, "bold"))
    elif rival and found.recommended:
        figure = change(actual.cost, rival.total.cost)
        lines.append(f"Without Pitboard, the best is {rival.policy.name}, which changes the cost by {figure}.")
    halved = min((each for each in found.outcomes if each.policy.halves_start), key=lambda each: each.total.cost)
    as_well = " as well" if halved.rotations else ""
    lines.append(
        f"With half the fixed start{as_well}, the cost changes by "
        f"{change(actual.cost, halved.total.cost)}. `pitboard audit` shows what is loaded and never used."
    )
    if found.recommended:
        (foresight,) = found.of_kind(PolicyKind.FORESIGHT)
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
    without_reads = change(actual.cost_without_reads, best.total.cost_without_reads)
    cautions = [
        "Dollar savings are not plan savings: how a plan weighs cached input is not published. If yours counts none of "
        f"it, this policy changes your usage by {without_reads}. `pitboard compare` measures it afterwards.",
        f"If the agent re-reads {tokens(HEAVY_REREADING)} tokens more after each handoff, the cost changes by "
        f"{change(actual.cost, found.cost_if_heavy_rereading)}.",
        *(f"{tool} cannot be rotated automatically; its part needs a handoff by hand." for tool in found.by_hand),
    ]
    yield labelled([("·", line) for line in cautions])
