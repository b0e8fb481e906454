"""Every policy's outcome on the user's own history, and the one to recommend."""

from statistics import median_low
from typing import Any, NamedTuple

from pitboard.ledger.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.coverage import Coverage
from pitboard.reports.rates import RateCard
from pitboard.reports.replay import policies
from pitboard.reports.replay.conversation import Conversation
from pitboard.reports.replay.policies import Policy
from pitboard.reports.replay.restarts import Restarts
from pitboard.reports.replay.simulation import Difference, simulate
from pitboard.reports.threads import sessions_in
from pitboard.support.config import Config
from pitboard.support.text import tokens
from pitboard.usage.spend import Spend

LONG = 60  # main-thread calls
WORTH_IT = 0.02  # a smaller saving is within the error of the assumptions
HEAVY_REREADING = 30_000  # tokens more than assumed
OWN_BUDGETS = "your budgets"
_BASELINE_CALLS = 50
_TUNING_CALLS = 5000  # settings are chosen on a sample of a longer history; the best is a broad one


class ReplayTotal(NamedTuple):
    cache_read: int
    cost: float
    reading: float  # the part of the cost that is cache reads

    @classmethod
    def of(cls, spend: Spend) -> "ReplayTotal":
        return cls(spend.cache_read, spend.cost.total, spend.cost.cache_read)

    def after(self, changes: list[Difference]) -> "ReplayTotal":
        _, read, reading, other = map(sum, zip(Difference(), *changes, strict=True))
        return ReplayTotal(self.cache_read + int(read), self.cost + reading + other, self.reading + reading)

    def as_json(self) -> dict[str, Any]:
        return {"cache_read": self.cache_read, "cost_usd": round(self.cost, 8)}


class Outcome(NamedTuple):
    policy: Policy
    total: ReplayTotal
    long: ReplayTotal  # the main threads of long sessions
    rotations: int
    dearer_sessions: int


class Replay(NamedTuple):
    covered: Coverage
    config: Config
    actual: ReplayTotal
    actual_long: ReplayTotal
    long_sessions: int
    restart: int | None  # the median
    outcomes: list[Outcome]
    recommended: Outcome | None
    cost_if_heavy_rereading: float | None  # under the recommended policy
    by_hand: list[str]  # the tools in this history that cannot be rotated while they run

    def config_lines(self) -> list[str]:
        budget = self.recommended and self.recommended.policy.budget
        return policies.config_lines(budget, self.config.budget) if budget else []

    def assumptions(self) -> list[str]:
        assume = self.config.rotation
        size = f" (the median is {tokens(self.restart)} tokens)" if self.restart else ""
        return [
            "The agent makes the same calls and does the same work. Compactions and pauses stay where they were.",
            f"A handoff is one more call, which reads the conversation and writes {tokens(assume.handoff_tokens)} "
            "tokens (rotation.handoff_tokens).",
            f"The agent then reads {tokens(assume.reread_tokens)} tokens again (rotation.reread_tokens).",
            f"A restart is fully cold. It holds those two and the first call of a fresh session{size}.",
            "Budgets rotate only where a handoff would pay, as automatic rotation does. Subagents are unchanged.",
        ]

    def as_json(self) -> dict[str, Any]:
        rows = [
            {"name": o.policy.name, **o.total.as_json(), "rotations": o.rotations, "dearer_sessions": o.dearer_sessions}
            | {"recommended": o is self.recommended, "long_sessions": o.long.as_json()}
            | {"cost_usd_without_cache_reads": round(o.total.cost - o.total.reading, 8)}
            for o in self.outcomes
        ]
        actual = self.actual.as_json() | {
            "long_sessions": {"sessions": self.long_sessions, **self.actual_long.as_json()},
            "cost_usd_without_cache_reads": round(self.actual.cost - self.actual.reading, 8),
        }
        recommended = self.recommended and {
            "name": self.recommended.policy.name,
            "config": "\n".join(self.config_lines()) + "\n",
            "cost_usd_if_heavy_rereading": self.cost_if_heavy_rereading,
        }
        assume = self.config.rotation
        figures = {"handoff_tokens": assume.handoff_tokens, "reread_tokens": assume.reread_tokens}
        assumptions = figures | {"median_restart_tokens": self.restart, "text": self.assumptions()}
        found = {"actual": actual, "policies": rows, "recommended": recommended, "assumptions": assumptions}
        return found | self.covered.as_json()


def replay(workspace: Workspace, scope: Scope, fixed_calls: list[int]) -> Replay:
    config, card = workspace.config, RateCard(workspace.prices)
    with workspace.one_view():
        covered, restarts, conversations = Coverage(workspace), Restarts(workspace), []
        for session, threads in sessions_in(workspace, scope, tools=bool(config.budget.tool_calls)):
            covered.add(session, threads)
            conversations += [Conversation(thread, restarts.of(session), card) for thread in threads if not thread.name]
    long = [each.thread.spend() for each in conversations if each.length >= LONG]
    actual, actual_long = ReplayTotal.of(covered.totals), ReplayTotal.of(Spend.sum(long))

    def outcome(policy: Policy) -> Outcome:
        changes = [simulate(each, policy, config) for each in conversations]
        of_long = [change for each, change in zip(conversations, changes, strict=True) if each.length >= LONG]
        rotations, dearer = sum(change.rotations for change in changes), sum(change.cost > 0 for change in changes)
        return Outcome(policy, actual.after(changes), actual_long.after(of_long), rotations, dearer)

    tried = [*map(policies.every, sorted({_BASELINE_CALLS, *fixed_calls})), Policy(OWN_BUDGETS, config.budget)]
    outcomes = [outcome(policy) for policy in (*tried, *_best_settings(conversations, config))]
    best = min((each for each in outcomes if each.policy.budget), key=lambda each: each.total.cost)
    recommended = best if best.total.cost < actual.cost * (1 - WORTH_IT) else None
    if_heavy = (simulate(each, best.policy, config, HEAVY_REREADING).cost for each in conversations)
    heavy = actual.cost + sum(if_heavy) if recommended else None
    restart = median_low(each.restart.size for each in conversations) if conversations else None
    tools = {session.provider for session, _ in covered.sessions}
    by_hand = [each.label for name, each in PROVIDERS.items() if name in tools and not each.can(Ability.ROTATE)]
    return Replay(covered, config, actual, actual_long, len(long), restart, outcomes, recommended, heavy, by_hand)


def _best_settings(conversations: list[Conversation], config: Config) -> list[Policy]:
    """The cheapest setting of each kind of budget; of equals, the loosest."""
    step = min(sum(each.length for each in conversations) // _TUNING_CALLS, len(conversations) // 10) or 1
    sample = sorted(conversations, key=lambda each: -each.length)[step // 2 :: step]
    return [
        min(reversed(family), key=lambda policy: sum(simulate(each, policy, config).cost for each in sample))
        for family in policies.families(config.budget)
    ]
