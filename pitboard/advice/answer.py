"""All that the short page of `why` says about a period."""

from functools import partial
from typing import Any, NamedTuple

from pitboard.advice import changes
from pitboard.advice.action import Action
from pitboard.advice.changes import AppliedAction
from pitboard.advice.finding import actions_for
from pitboard.advice.history import shortenings
from pitboard.advice.situation import situation_of
from pitboard.ledger.meanwhile import meanwhile
from pitboard.ledger.read import plan_history, queries
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports import receipt
from pitboard.reports.compare.comparison import Comparison, around, last_change
from pitboard.reports.plans import Plans
from pitboard.reports.threads import moment
from pitboard.reports.why.evidence import Findings, investigate
from pitboard.support import text
from pitboard.timeline.findings import limit_stops
from pitboard.timeline.summary import LostTime
from pitboard.usage.plan import SAME_RESET, PlanAccount, accounts_by_root, periods

_WEEK = 7 * 86_400
_WEEK_MINUTES = 10_080
_SHORTEST_WINDOW = 5 * 3600
_WRITING_SECONDS = 10  # from an action's record to the timeline's rows for it, at the most


class Week(NamedTuple):
    """A plan's current week, by its latest reading."""

    account: PlanAccount
    percent: float
    resets_at: float
    read_at: float


class Period(NamedTuple):
    scope: Scope
    words: str
    week: Week | None = None


class Limits(NamedTuple):
    hit: int = 0  # windows that were used up
    seconds_lost: float = 0  # summed over the agents that they stopped


class LastChange(NamedTuple):
    at: float
    text: str
    action: AppliedAction | None  # if `why` made it, and so has a prediction
    comparison: Comparison

    def as_json(self) -> dict[str, Any]:
        verdict = self.comparison.verdict
        return {
            "at": self.at,
            "text": self.text,
            "id": self.action.id if self.action else None,
            "predicted_saves": self.action.saves if self.action else None,
            "measured_saves": 1 - verdict.use.ratio if verdict.use and verdict.use.interval else None,
            "harm_rose": verdict.rises,
        }


class Answer(NamedTuple):
    now: float
    period: Period
    found: Findings
    limits: Limits
    saved: float | None  # by rotating, in the unit of the findings; None if nothing was rotated
    last_change: LastChange | None
    actions: list[Action]
    faults: list[str]  # why a tool has no actions


def usual_period(workspace: Workspace, scope: Scope) -> Period:
    """Return the plan's current week, or else seven days, or else all history: the first of them that has calls."""
    now = workspace.clock()
    choices = [Period(scope._replace(since=now - _WEEK), "The last 7 days")]
    if week := _current_week(workspace, scope.provider):
        began = week.resets_at - _WEEK
        words = f"This week of the {week.account.label} plan, since {text.clock(began, now)}"
        choices.insert(0, Period(scope._replace(since=began), words, week))
    for period in choices:
        if queries.sessions_with_calls(workspace.ledger, period.scope):
            return period
    return Period(scope, "All history, as the last 7 days had no calls")


def chosen_period(scope: Scope) -> Period:
    words = "All history" if scope.sessions is None else "One session"
    if scope.since and scope.until:
        words = f"From {moment(scope.since)} to {moment(scope.until)}"
    elif scope.since:
        words = f"Since {moment(scope.since)}"
    elif scope.until:
        words = f"Until {moment(scope.until)}"
    return Period(scope, words)


def _current_week(workspace: Workspace, provider: str | None) -> Week | None:
    """Return the week of the plan that was read last."""
    readings = plan_history.readings(workspace.ledger, accounts_by_root(workspace.config), workspace.clock())
    weeks = []
    for (account, minutes), seen in readings.items():
        if minutes == _WEEK_MINUTES and provider in (None, account.provider):
            latest = periods(seen)[-1][-1]
            weeks.append(Week(account, latest.percent, latest.resets_at, latest.at))
    return max(weeks, key=lambda week: week.read_at, default=None)


def answer_for(workspace: Workspace, period: Period) -> Answer:
    scope = period.scope
    with meanwhile(workspace, partial(shortenings, scope=scope)) as replayed:
        found = investigate(workspace, scope)
        limits = _limits(workspace, scope)
        ways = replayed()
    situation = situation_of(workspace, scope, found)
    return Answer(
        now=workspace.clock(),
        period=period,
        found=found,
        limits=limits,
        saved=_saved(workspace, scope, found),
        last_change=_last_change(workspace, scope),
        actions=actions_for(situation, ways, limits.hit),
        faults=situation.faults,
    )


def _is_within(scope: Scope, at: float, account: PlanAccount, session: str | None) -> bool:
    is_chosen = scope.sessions is None or session in scope.sessions
    return is_chosen and scope.covers(at) and scope.provider in (None, account.provider)


def _limits(workspace: Workspace, scope: Scope) -> Limits:
    """Count each window once, however many agents it stopped, and whether a refusal or a reading told of it."""
    ledger, accounts, since = workspace.ledger, accounts_by_root(workspace.config), scope.since or 0
    refusals = plan_history.refusals(ledger, accounts, since)
    refusals = [each for each in refusals if _is_within(scope, each.at, each.account, each.session)]
    resets = [(each.account, each.resets_at) for each in refusals if each.resets_at]
    for (account, _), readings in plan_history.readings(ledger, accounts, since).items():
        full = [each for each in readings if each.percent >= 100 and _is_within(scope, each.at, account, None)]
        resets += [(account, each.resets_at) for each in full]
    windows: list[tuple[PlanAccount, float]] = []
    for account, at in sorted(resets):
        if not any(owner == account and at - known <= SAME_RESET for owner, known in windows):
            windows.append((account, at))
    for refusal in refusals:
        # One that names no reset belongs to a window that ends within five hours.
        is_counted = any(owner == refusal.account and 0 <= at - refusal.at <= _SHORTEST_WINDOW for owner, at in windows)
        if not refusal.resets_at and not is_counted:
            windows.append((refusal.account, refusal.at + _SHORTEST_WINDOW))
    return Limits(len(windows), _seconds_lost(workspace, scope) if refusals else 0)


def _seconds_lost(workspace: Workspace, scope: Scope) -> float:
    """Return the timeline's figure for the limits that stopped the scope's agents."""
    since = scope.since or 0
    sessions = {row.id for row in queries.sessions(workspace.ledger) if scope.provider in (None, row.provider)}
    if scope.sessions is not None:
        sessions &= set(scope.sessions)
    stops = [each for each in limit_stops(workspace, since) if each.session in sessions and scope.covers(each.at)]
    return LostTime.of(stops, since).limits


def _saved(workspace: Workspace, scope: Scope, found: Findings) -> float | None:
    plans = Plans(workspace)
    covered = {row.id for row, _ in found.covered.sessions}
    amounts = []
    for row, entry in receipt.entries(workspace, scope.since or 0, plans.of):
        if row.id in covered and scope.covers(entry.at):
            weights = plans.of(row)
            scale = weights.scales[0].points if weights and found.unit.scale else 1
            amounts.append(entry.amount * scale)
    return sum(amounts) if amounts else None


def _last_change(workspace: Workspace, scope: Scope) -> LastChange | None:
    change = last_change(workspace, Scope(until=scope.until))
    if not change:
        return None
    action = next(iter(changes.applied(workspace.home)), None)
    if action and abs(change.at - action.at) > _WRITING_SECONDS:
        action = None
    comparison = around(workspace, Scope(change.at - 2 * _WEEK, scope.until, scope.provider), change.at, "")
    return LastChange(change.at, action.text if action else change.text, action, comparison)
