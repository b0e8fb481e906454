"""Replay's outcomes, for the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.reports.layout import Cell, Column, FittedTable, change, heading, labelled, note
from pitboard.reports.plans import weighs
from pitboard.reports.replay.outcomes import WORTH_IT, Replay
from pitboard.reports.replay.policies import PolicyKind
from pitboard.reports.replay.trial import HEAVY_REREADING, LONG, PolicyOutcome, ReplayTotal
from pitboard.reports.threads import NOTHING
from pitboard.support import own_command
from pitboard.support.text import count, dollars, tokens
from pitboard.usage.weights import PlanWeights

_COLUMNS = (
    Column("policy"),
    Column("rotations", 2),
    Column("Δ plan", 7),
    Column("reads free", 5),
    Column("at list", 4),
    Column("cost", 1),
    Column("Δ cost", 6),
    Column("Δ cached", 0),
    Column("dearer", 3),
)
_KEY = (
    "Changes are against each tool as it ships today. Δ plan is the expected change in a plan's use. Where there is "
    "room, the table also has that change with reads free and at their list price, and the sessions made dearer. Each "
    "kind of budget is at its best setting. A cold return is a prompt after the cache has expired."
)


def replay_page(found: Replay, how_to_apply: str = "`pitboard replay --apply` makes this change.") -> RenderableType:
    covered = found.covered
    if not covered.sessions:
        return Group(*map(note, [NOTHING, *covered.health.notes()]))
    parts = [
        _verdict(found),
        *_rivals(found),
        heading(
            f"{count(len(covered.sessions), 'session')}, {covered.period}, {covered.totals.cost_text} as it happened"
        ),
        FittedTable(_COLUMNS, [_row(found, outcome) for outcome in found.outcomes], wrap=True),
        note(_KEY),
        *_recommendation(found, how_to_apply),
        heading("Assumptions"),
        labelled([("·", line) for line in (*_weights(found), *found.assumptions())]),
    ]
    if notes := covered.notes():
        parts.append(note("\n" + "\n".join(notes)))
    return Group(*parts)


def _weights(found: Replay) -> list[str]:
    if found.history.plans:
        return [
            f"On the {owner.label} plan, a cache read {weighs(plan.read)}."
            for owner, plan in found.history.plans.items()
        ]
    dearest, _ = found.covered.dearest()[0]
    assumed = PlanWeights.unfitted(dearest.provider, found.config.plan)
    return [
        f"There are no plan readings, so the advice goes by dollars. On a plan, a cache read {weighs(assumed.read)}, "
        "and budgets then go by that."
    ]


def _row(found: Replay, outcome: PolicyOutcome) -> list[Cell]:
    trial, total = found.trial, outcome.total
    shipped = trial.shipped.total
    cells = [outcome.policy.name, f"{outcome.rotations:,}"]
    if on_plan := found.plan_change(outcome):
        cells += [change(1, 1 + each) for each in on_plan]
        cells += [dollars(total.cost, estimated=True), change(shipped.cost, total.cost)]
    else:
        cells += ["", "", "", "unpriced", ""]
    cells += [change(shipped.cache_read, total.cache_read), f"{outcome.dearer_sessions:,}"]
    style = ""
    if outcome is found.recommended:
        style = "bold green"
    elif trial.use(outcome) > trial.use(trial.shipped):
        style = "yellow"
    return [Text(cell, style) for cell in cells]


def _measure(found: Replay) -> str:
    return "the plan's use" if found.trial.by_weight else "the cost"


def _change(found: Replay, outcome: PolicyOutcome) -> str:
    """Return the change in what the user pays with."""
    return change(found.trial.use(found.trial.shipped), found.trial.use(outcome))


def _verdict(found: Replay) -> Text:
    trial = found.trial
    if not trial.actual.cost:
        headline = "These calls have no price,"
        detail = "so there is no telling whether rotating would have paid."
    elif found.recommended:
        headline = f"Rotating would have changed {_measure(found)} by {_change(found, found.best)}."
        detail = _saving_detail(found, found.best)
    elif trial.use(found.current) < (1 - WORTH_IT) * trial.use(trial.shipped):
        headline = f"Keep your settings: they change {_measure(found)} by {_change(found, found.current)}."
        detail = "No others do clearly better."
    else:
        headline = "Rotating would not have paid."
        detail = f"No budget saves {WORTH_IT:.0%} of {_measure(found)} in this history."
    return Text.assemble((headline, "bold"), " ", " ".join([detail, *_dearer_policies(found)]))


def _saving_detail(found: Replay, best: PolicyOutcome) -> str:
    shipped = found.trial.shipped
    detail = f"That is with {best.policy.name}, against the tool as it ships."
    if found.trial.by_weight:
        detail += f" The cost at API prices changes by {change(shipped.total.cost, best.total.cost)}."
    else:
        detail += f" On a plan, its use would change by {change(shipped.on_plan.weight, best.on_plan.weight)}."
    if 0 < found.long_sessions < len(found.covered.sessions):
        detail += f" In the {count(found.long_sessions, 'conversation')} of {LONG} calls or more: "
        detail += f"{change(shipped.long_on_plan.weight, best.long_on_plan.weight)} on a plan"
        detail += f" and {change(shipped.long.cost, best.long.cost)} in cost."
    return detail


def _dearer_policies(found: Replay) -> Iterator[str]:
    """Yield a sentence for each interval or budget that would have done worse than not rotating."""
    trial = found.trial
    for outcome in found.outcomes:
        policy = outcome.policy
        is_dearer = trial.use(outcome) > trial.use(trial.shipped)
        if is_dearer and (policy.every or policy.budget) and not policy.halves_start:
            when = policy.name if policy.every else f"at {policy.name}"
            yield f"Rotating {when} would have raised {_measure(found)} ({_change(found, outcome)})."


def _rivals(found: Replay) -> Iterator[RenderableType]:
    """Yield what the provider's own compaction, a smaller fixed start and foresight would reach."""
    rival, measure = found.rival, _measure(found)
    if not found.trial.actual.cost:
        return
    lines: list[Cell] = []
    if rival and found.plain_setting:
        how = "does as well as rotation" if found.recommended else "would have paid"
        words = f"A plain setting {how} for you: {found.plain_setting} changes {measure} by {_change(found, rival)}."
        lines.append(Text(words, "bold"))
    elif rival and found.recommended:
        lines.append(
            f"Without Pitboard, the best is {rival.policy.name}, which changes {measure} by {_change(found, rival)}."
        )
    halved = min((each for each in found.outcomes if each.policy.halves_start), key=found.trial.use)
    as_well = " as well" if halved.rotations else ""
    lines.append(
        f"With half the fixed start{as_well}, {measure} changes by {_change(found, halved)}. "
        f"`{own_command.line('audit')}` shows what is loaded and never used."
    )
    if found.recommended:
        (foresight,) = found.of_kind(PolicyKind.FORESIGHT)
        lines.append(f"Rotations that knew the future would reach {_change(found, foresight)}.")
    yield labelled([("·", line) for line in lines])


def _recommendation(found: Replay, how_to_apply: str) -> Iterator[RenderableType]:
    if not found.if_heavy_rereading:
        return
    yield heading("Recommended for config.toml")
    yield Text("\n".join(found.config_lines()))
    moves = ", ".join(f"{key} from {old} to {new}" for key, (old, new) in found.moves().items())
    yield note(f"This moves {moves}. {how_to_apply}".strip())
    yield heading("How far to trust it")
    cautions = [
        f"If the agent re-reads {tokens(HEAVY_REREADING)} tokens more after each handoff, {_measure(found)} changes by "
        f"{_against_shipped(found, found.if_heavy_rereading)}. The board's receipt shows what rotating really saves.",
        *(f"{tool} cannot be rotated automatically; its part needs a handoff by hand." for tool in found.by_hand),
    ]
    yield labelled([("·", line) for line in cautions])


def _against_shipped(found: Replay, total: ReplayTotal) -> str:
    shipped = found.trial.shipped.total
    if found.trial.by_weight:
        return change(shipped.weight, total.weight)
    return change(shipped.cost, total.cost)
