"""Policies, run over all the conversations of a history, and what each adds up to."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.reports.plans import Plans
from pitboard.reports.replay import policies
from pitboard.reports.replay.conversation import Conversation, Restarts
from pitboard.reports.replay.policies import Policy, PolicyKind
from pitboard.reports.replay.running import Runner
from pitboard.reports.replay.simulation import Difference, Simulation
from pitboard.reports.replay.thresholds import LeastUse
from pitboard.reports.threads import Coverage, sessions_in
from pitboard.support.config import Config
from pitboard.usage.plan import PlanAccount
from pitboard.usage.spend import Spend
from pitboard.usage.weights import PlanWeights

LONG = 60  # main-thread calls
HEAVY_REREADING = 30_000  # tokens more than assumed
# On a longer history, settings are chosen from a sample. That is enough, because nearby settings do about as well.
_TUNING_CALLS = 5000
_FEWEST_IN_SAMPLE = 10  # conversations


class ReplayTotal(NamedTuple):
    cache_read: int = 0
    cost: float = 0
    reading: float = 0  # the part of the cost that is cache reads
    fresh: float = 0  # the weight on a plan, if reads are free
    weight: float = 0  # the same, under the read weight that is expected

    @classmethod
    def of(cls, spend: Spend, plan: PlanWeights) -> "ReplayTotal":
        return cls(spend.cache_read, spend.cost.total, spend.cost.cache_read, spend.fresh, plan.of(spend))

    @classmethod
    def sum(cls, parts: list["ReplayTotal"]) -> "ReplayTotal":
        return cls._make(map(sum, zip(cls(), *parts, strict=True)))

    @property
    def cost_without_reads(self) -> float:
        return self.cost - self.reading

    def after(self, changes: list[Difference]) -> "ReplayTotal":
        change = Difference._make(map(sum, zip(Difference(), *filter(any, changes), strict=True)))
        return ReplayTotal(
            cache_read=self.cache_read + change.cache_read,
            cost=self.cost + change.cost,
            reading=self.reading + change.reading,
            fresh=self.fresh + change.fresh,
            weight=self.weight + change.weight,
        )

    def as_json(self) -> dict[str, Any]:
        return {"cache_read": self.cache_read, "cost_usd": round(self.cost, 8)}


class PlanUseChange(NamedTuple):
    """The change in a plan's use. −0.1 is a tenth less."""

    expected: float
    reads_free: float
    reads_at_list: float

    @classmethod
    def between(cls, before: ReplayTotal, after: ReplayTotal) -> "PlanUseChange | None":
        if not before.fresh:
            return None
        return cls(
            expected=after.weight / before.weight - 1,
            reads_free=after.fresh / before.fresh - 1,
            reads_at_list=(after.fresh + after.reading) / (before.fresh + before.reading) - 1,
        )


class PolicyOutcome(NamedTuple):
    policy: Policy
    total: ReplayTotal
    long: ReplayTotal  # the main threads of long sessions
    rotations: int
    dearer_sessions: int  # than with the provider as it ships
    # Where no plan is known, budgets go by dollars. This gives `total` and `long` as they would be had there been one.
    # That takes another run, which is made only if it is asked for.
    with_a_plan: Callable[[], tuple[ReplayTotal, ReplayTotal]]

    @property
    def on_plan(self) -> ReplayTotal:
        return self.with_a_plan()[0]

    @property
    def long_on_plan(self) -> ReplayTotal:
        return self.with_a_plan()[1]


class History(NamedTuple):
    covered: Coverage
    conversations: list[Conversation]  # the main thread of each session
    actual: ReplayTotal
    plans: dict[PlanAccount, PlanWeights]  # of the accounts that have readings, the most used first
    by_weight: bool  # whether plans paid for most of it


def history_in(workspace: Workspace, scope: Scope) -> History:
    covered = Coverage(workspace, scope)
    restarts = Restarts(workspace)
    plans = Plans(workspace)
    plan_of = {row.id: own for row, _ in covered.sessions if (own := plans.of(row))}  # of those that a plan paid for

    @cache
    def assumed(provider: str) -> PlanWeights:
        return PlanWeights.unfitted(provider, workspace.config.plan)

    def weights(session: SessionRow) -> PlanWeights:
        return plan_of.get(session.id) or assumed(session.provider)

    needs_tools = LeastUse.to_reach(workspace.config.budget, 1).needs_tools
    conversations = [
        Conversation(main, restarts.of(session), weights(session), has_plan=session.id in plan_of)
        for session, (main,) in sessions_in(workspace, scope, tools=needs_tools, only_main=True)
    ]
    totals = [ReplayTotal.of(spend, weights(row)) for row, spend in covered.sessions]
    known = {plans.account(row): plan_of[row.id] for row, _ in covered.dearest() if row.id in plan_of}
    on_plans = sum(spend.cost.total for row, spend in covered.sessions if row.id in plan_of)
    return History(covered, conversations, ReplayTotal.sum(totals), known, on_plans > covered.totals.cost.total / 2)


class _Tried(NamedTuple):
    """What a policy changes in each conversation."""

    policy: Policy
    changes: list[Difference]
    on_plan: Callable[[], list[Difference]]


class Trial:
    """Runs policies over one history. `surprise` is as for `Simulation`."""

    def __init__(self, history: History, config: Config, surprise: int = 0, long: int = LONG) -> None:
        self._conversations = history.conversations
        self.runner = Runner(history.conversations)
        self._config = config
        self._surprise = surprise
        self._long_ones = [index for index, each in enumerate(history.conversations) if each.length >= long]
        self.by_weight = history.by_weight
        self.actual = history.actual
        long_ones = [history.conversations[index] for index in self._long_ones]
        self.actual_long = ReplayTotal.sum([ReplayTotal.of(each.thread.spend(), each.plan) for each in long_ones])
        simulation = Simulation(policies.AS_SHIPPED, config, surprise)
        self._shipped = self.runner.run(simulation)
        self.shipped = self._outcome(policies.AS_SHIPPED, self._shipped, lambda: self._shipped)
        self._tried: list[_Tried] = []

    def use(self, outcome: PolicyOutcome) -> float:
        """Return the outcome in what this history's user pays with."""
        return outcome.on_plan.weight if self.by_weight else outcome.total.cost

    def of(self, policy: Policy) -> PolicyOutcome:
        changes = self.runner.run(Simulation(policy, self._config, self._surprise))
        goes_by_unit = policy.budget or policy.cold_returns

        @cache
        def on_plan() -> list[Difference]:
            if goes_by_unit and not all(each.has_plan for each in self._conversations):
                return self.runner.run(Simulation(policy, self._config, self._surprise, on_a_plan=True))
            return changes

        self._tried.append(_Tried(policy, changes, on_plan))
        return self._outcome(policy, changes, on_plan)

    def foresight(self) -> PolicyOutcome:
        """Return the outcome of rotations that know the future.

        Their plan is made with simpler prices than it is charged, so they may take that of any policy tried so far.
        """
        self.of(policies.FORESIGHT)
        best = best_on_plan = self._shipped
        for policy, changes, run_on_plan in self._tried:
            on_plan = run_on_plan()  # Every outcome is then complete, while the runner still has its helper.
            if policy.kind is not PolicyKind.COMPACTION and not policy.halves_start:
                best = list(map(_better, self._conversations, best, changes))
                best_on_plan = list(map(_lighter, best_on_plan, on_plan))
        return self._outcome(policies.FORESIGHT, best, lambda: best_on_plan)

    def best_settings(self) -> list[Policy]:
        """Return the best setting of each kind of budget. Of equals, return the loosest."""
        calls = sum(each.length for each in self._conversations)
        stride = max(1, min(calls // _TUNING_CALLS, len(self._conversations) // _FEWEST_IN_SAMPLE))
        sample = self.runner.longest_first[stride // 2 :: stride]

        def change(policy: Policy) -> float:
            simulation = Simulation(policy, self._config, self._surprise, on_a_plan=self.by_weight)
            changes = self.runner.run_some(simulation, sample).values()
            return sum(each.weight if self.by_weight else each.cost for each in changes)

        return [min(reversed(family), key=change) for family in policies.families(self._config.budget)]

    def with_heavy_rereading(self, policy: Policy) -> ReplayTotal:
        return self.actual.after(self.runner.run(Simulation(policy, self._config, self._surprise + HEAVY_REREADING)))

    def _totals(self, changes: list[Difference]) -> tuple[ReplayTotal, ReplayTotal]:
        """Return the totals after these changes: that of all sessions, and that of the long ones."""
        return self.actual.after(changes), self.actual_long.after([changes[index] for index in self._long_ones])

    def _outcome(
        self, policy: Policy, changes: list[Difference], on_plan: Callable[[], list[Difference]]
    ) -> PolicyOutcome:
        total, long = self._totals(changes)
        every = zip(self._conversations, changes, self._shipped, strict=True)
        compared = [(each, change, shipped) for each, change, shipped in every if change != shipped]
        return PolicyOutcome(
            policy=policy,
            total=total,
            long=long,
            rotations=sum(change.rotations for change in changes),
            dearer_sessions=sum(_paid(each, change) > _paid(each, shipped) for each, change, shipped in compared),
            with_a_plan=cache(lambda: self._totals(on_plan())),
        )


def _paid(conversation: Conversation, change: Difference) -> float:
    return change.weight if conversation.has_plan else change.cost


def _lighter(first: Difference, second: Difference) -> Difference:
    return second if second.weight < first.weight else first


def _better(conversation: Conversation, first: Difference, second: Difference) -> Difference:
    return second if _paid(conversation, second) < _paid(conversation, first) else first
