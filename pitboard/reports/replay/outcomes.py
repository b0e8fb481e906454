"""Every policy's outcome on the user's own history, and the one to recommend."""

from functools import cached_property
from operator import add, attrgetter
from statistics import median_low
from typing import Any, NamedTuple

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.replay import policies
from pitboard.reports.replay.conversation import Conversation, Restarts
from pitboard.reports.replay.policies import Policy, PolicyKind
from pitboard.reports.replay.simulation import Difference, Simulation
from pitboard.reports.replay.thresholds import LeastUse
from pitboard.reports.rotation_savings import Rereading, measured_rereading
from pitboard.reports.threads import Coverage, sessions_in
from pitboard.support.config import Config, RotationSettings
from pitboard.support.text import count, tokens
from pitboard.usage.payback import DIALOGUE_SHARE, LARGEST_DIALOGUE
from pitboard.usage.spend import Spend

LONG = 60  # main-thread calls
WORTH_IT = 0.02  # A smaller saving is within the error of the assumptions.
HEAVY_REREADING = 30_000  # tokens more than assumed
_BASELINE_CALLS = 50
# On a longer history, settings are chosen from a sample. That is enough, because nearby settings do about as well.
_TUNING_CALLS = 5000
_FEWEST_IN_SAMPLE = 10  # conversations


class ReplayTotal(NamedTuple):
    cache_read: int
    cost: float
    reading: float  # the part of the cost that is cache reads

    @classmethod
    def of(cls, spend: Spend) -> "ReplayTotal":
        return cls(spend.cache_read, spend.cost.total, spend.cost.cache_read)

    @property
    def cost_without_reads(self) -> float:
        return self.cost - self.reading

    def after(self, changes: list[Difference]) -> "ReplayTotal":
        _, read, reading, other = map(sum, zip(Difference(), *changes, strict=True))
        return ReplayTotal(self.cache_read + int(read), self.cost + reading + other, self.reading + reading)

    def as_json(self) -> dict[str, Any]:
        return {"cache_read": self.cache_read, "cost_usd": round(self.cost, 8)}


class PolicyOutcome(NamedTuple):
    policy: Policy
    total: ReplayTotal
    long: ReplayTotal  # the main threads of long sessions
    rotations: int
    dearer_sessions: int

    def as_json(self, is_recommended: bool) -> dict[str, Any]:
        return {
            "name": self.policy.name,
            **self.total.as_json(),
            "rotations": self.rotations,
            "dearer_sessions": self.dearer_sessions,
            "recommended": is_recommended,
            "long_sessions": self.long.as_json(),
            "kind": self.policy.kind,
            "cold_returns": self.policy.cold_returns,
            "half_start": self.policy.halves_start,
            "cost_usd_without_cache_reads": round(self.total.cost_without_reads, 8),
        }


class Replay(NamedTuple):
    covered: Coverage
    config: Config
    actual: ReplayTotal
    actual_long: ReplayTotal
    long_sessions: int
    restart: int | None  # the median
    outcomes: list[PolicyOutcome]
    recommended: PolicyOutcome | None
    cost_if_heavy_rereading: float | None  # under the recommended policy
    by_hand: list[str]  # the tools in this history that cannot be rotated while they run
    rereading: Rereading | None  # if the user's own rotations show it
    compaction_cures: dict[str, str]  # by the provider's label: what lowers its auto-compaction, with {window}

    def settings(self) -> dict[str, float | str]:
        """Return the config values that apply the recommended policy, by key."""
        if not self.recommended:
            return {}
        return policies.settings(self.recommended.policy, self.config.budget)

    def config_lines(self) -> list[str]:
        return policies.config_lines(self.settings())

    def of_kind(self, kind: PolicyKind) -> list[PolicyOutcome]:
        return [outcome for outcome in self.outcomes if outcome.policy.kind is kind]

    @property
    def rival(self) -> PolicyOutcome | None:
        """Return the outcome of the auto-compaction that does best."""
        return min(self.of_kind(PolicyKind.COMPACTION), key=lambda each: each.total.cost, default=None)

    @property
    def plain_setting(self) -> str | None:
        """Return the provider's own setting, if it saves something and about as much as rotation."""
        rival = self.rival
        margin = WORTH_IT * self.actual.cost
        to_beat = self.actual.cost - margin
        if self.recommended:
            to_beat = min(to_beat, self.recommended.total.cost + margin)
        if not rival or rival.total.cost >= to_beat:
            return None
        if not rival.policy.window:
            return f"auto-compaction left at its default in {' and '.join(self.compaction_cures)}"
        return " and ".join(cure.format(window=rival.policy.window) for cure in self.compaction_cures.values())

    @property
    def reread_tokens(self) -> int:
        return self.rereading.tokens if self.rereading else self.config.rotation.reread_tokens

    def assumptions(self) -> list[str]:
        assume = self.config.rotation
        size = f" (the median is {tokens(self.restart)} tokens)" if self.restart else ""
        source = "rotation.reread_tokens"
        if self.rereading:
            source = f"the mean over {count(self.rereading.rotations, 'rotation')} of yours"
        rivals = [
            f"{each.label} compacts {tokens(each.auto_compaction.reserve)} below its window, with a summary of "
            f"{tokens(each.auto_compaction.summary_tokens)} tokens, and then restarts and re-reads as a rotation does."
            for each in PROVIDERS.values()
            if each.auto_compaction and each.label in self.compaction_cures
        ]
        return [
            "The agent makes the same calls and does the same work. Compactions and pauses stay where they were.",
            f"A handoff is one more call, which reads the conversation and writes {tokens(assume.handoff_tokens)} "
            "tokens (rotation.handoff_tokens). On a cold return it is extracted, with no call.",
            f"The agent then reads {tokens(self.reread_tokens)} tokens again ({source}).",
            f"A restart is fully cold. It holds those two and the first call of a fresh session{size}.",
            f"A rotation also keeps the dialogue: {DIALOGUE_SHARE:.1%} of what the conversation grew by, and "
            f"at most {tokens(LARGEST_DIALOGUE)} tokens.",
            "Budgets rotate only where a handoff would pay, as automatic rotation does. Subagents are unchanged.",
            *rivals,
        ]

    def as_json(self) -> dict[str, Any]:
        recommended = None
        if self.recommended:
            recommended = {
                "name": self.recommended.policy.name,
                "config": "\n".join(self.config_lines()) + "\n",
                "cost_usd_if_heavy_rereading": self.cost_if_heavy_rereading,
            }
        return {
            "actual": {
                **self.actual.as_json(),
                "long_sessions": {"sessions": self.long_sessions, **self.actual_long.as_json()},
                "cost_usd_without_cache_reads": round(self.actual.cost_without_reads, 8),
            },
            "policies": [each.as_json(is_recommended=each is self.recommended) for each in self.outcomes],
            "recommended": recommended,
            "assumptions": {
                "handoff_tokens": self.config.rotation.handoff_tokens,
                "reread_tokens": self.reread_tokens,
                "reread_measured_over": self.rereading.rotations if self.rereading else 0,
                "median_restart_tokens": self.restart,
                "text": self.assumptions(),
            },
            "as_good_as_rotation": self.plain_setting,
            **self.covered.as_json(),
        }


class Trial:
    """Policies, run over all the conversations. `surprise` is as for `Simulation`."""

    def __init__(self, conversations: list[Conversation], covered: Coverage, config: Config, surprise: int) -> None:
        self._conversations = conversations
        self._config = config
        self._surprise = surprise
        self.actual = ReplayTotal.of(covered.totals)
        long = (each.thread.spend() for each in conversations if each.length >= LONG)
        self.actual_long = ReplayTotal.of(Spend.sum(long))
        # This holds the best that any rotations have done so far for each conversation.
        self._best = [Difference()] * len(conversations)

    def of(self, policy: Policy) -> PolicyOutcome:
        simulation = Simulation(policy, self._config, self._surprise)
        if policy.halves_start:
            changes = [Difference(*map(add, alone, simulation.run(each))) for each, alone in self._halved]
        else:
            changes = [simulation.run(each) for each in self._conversations]
            if policy.kind is not PolicyKind.COMPACTION:
                self._best = [min(pair, key=attrgetter("cost")) for pair in zip(self._best, changes, strict=True)]
        return self._outcome(policy, changes)

    def foresight(self) -> PolicyOutcome:
        """Return the outcome of rotations that know the future.

        Their plan is made with simpler prices than it is charged, so they may take that of any policy tried so far.
        """
        self.of(policies.FORESIGHT)
        return self._outcome(policies.FORESIGHT, self._best)

    def best_settings(self) -> list[Policy]:
        """Return the cheapest setting of each kind of budget. Of equals, return the loosest."""
        calls = sum(each.length for each in self._conversations)
        stride = max(1, min(calls // _TUNING_CALLS, len(self._conversations) // _FEWEST_IN_SAMPLE))
        sample = sorted(self._conversations, key=lambda each: -each.length)[stride // 2 :: stride]

        def cost_change(policy: Policy) -> float:
            simulation = Simulation(policy, self._config, self._surprise)
            return sum(simulation.run(each).cost for each in sample)

        return [min(reversed(family), key=cost_change) for family in policies.families(self._config.budget)]

    def cost_if_heavy_rereading(self, policy: Policy) -> float:
        simulation = Simulation(policy, self._config, self._surprise + HEAVY_REREADING)
        return self.actual.cost + sum(simulation.run(each).cost for each in self._conversations)

    @cached_property
    def _halved(self) -> list[tuple[Conversation, Difference]]:
        """Return each conversation with half its fixed start, and what that alone changes."""
        pairs = []
        for whole in self._conversations:
            half = whole.with_half_the_start()
            old, new = whole.thread, half.thread
            alone = Difference(
                cache_read=sum(new.calls.cache_read[new.first :]) - sum(old.calls.cache_read[old.first :]),
                reading=sum(new.reading) - sum(old.reading),
                other=sum(new.sending) + sum(new.answering) - sum(old.sending) - sum(old.answering),
            )
            pairs.append((half, alone))
        return pairs

    def _outcome(self, policy: Policy, changes: list[Difference]) -> PolicyOutcome:
        of_long = [change for each, change in zip(self._conversations, changes, strict=True) if each.length >= LONG]
        return PolicyOutcome(
            policy=policy,
            total=self.actual.after(changes),
            long=self.actual_long.after(of_long),
            rotations=sum(change.rotations for change in changes),
            dearer_sessions=sum(change.cost > 0 for change in changes),
        )


def conversations_in(workspace: Workspace, scope: Scope) -> tuple[Coverage, list[Conversation]]:
    """Return what the scope covers, and the main thread of each of its sessions."""
    covered = Coverage(workspace)
    restarts = Restarts(workspace)
    needs_tools = LeastUse.to_reach(workspace.config.budget, 1).needs_tools
    conversations = []
    for session, threads in sessions_in(workspace, scope, tools=needs_tools):
        covered.add(session, threads)
        conversations += [Conversation(thread, restarts.of(session)) for thread in threads if not thread.name]
    return covered, conversations


def replay(workspace: Workspace, scope: Scope, fixed_calls: list[int]) -> Replay:
    """Try every policy on the scope's history. Each of `fixed_calls` adds a rotation every so many calls."""
    config = workspace.config
    rereading = None
    with workspace.one_view():
        covered, conversations = conversations_in(workspace, scope)
        # A figure that the user has set in the config holds, whatever was measured.
        if config.rotation.reread_tokens == RotationSettings().reread_tokens:
            rereading = measured_rereading(workspace)
    surprise = rereading.tokens - config.rotation.reread_tokens if rereading else 0
    used = {row.provider for row, _ in covered.sessions}
    providers = [each for name, each in PROVIDERS.items() if name in used]
    cures = {each.label: each.auto_compaction.setting for each in providers if each.auto_compaction}
    trial = Trial(conversations, covered, config, surprise)

    intervals = [policies.every(calls) for calls in sorted({_BASELINE_CALLS, *fixed_calls})]
    outcomes = [trial.of(policy) for policy in (*intervals, policies.own(config), *trial.best_settings())]
    if any(each.cold_returns for each in conversations):
        best_budgets = _cheapest(outcomes).policy
        outcomes.append(trial.of(policies.COLD_RETURNS))
        if not best_budgets.cold_returns:
            outcomes.append(trial.of(best_budgets.with_cold_returns()))
    best = _cheapest(outcomes)
    recommended = best if best.total.cost < trial.actual.cost * (1 - WORTH_IT) else None
    if cures:
        outcomes += [trial.of(policy) for policy in policies.COMPACTIONS]
    outcomes.append(trial.of(policies.HALF_THE_START))
    if recommended:
        outcomes.append(trial.of(best.policy.with_half_the_start()))
    outcomes.append(trial.foresight())

    restarts = [each.restart.size + surprise for each in conversations]
    return Replay(
        covered=covered,
        config=config,
        actual=trial.actual,
        actual_long=trial.actual_long,
        long_sessions=sum(each.length >= LONG for each in conversations),
        restart=median_low(restarts) if restarts else None,
        outcomes=outcomes,
        recommended=recommended,
        cost_if_heavy_rereading=trial.cost_if_heavy_rereading(best.policy) if recommended else None,
        by_hand=[each.label for each in providers if not each.can(Ability.ROTATE)],
        rereading=rereading,
        compaction_cures=cures,
    )


def _cheapest(outcomes: list[PolicyOutcome]) -> PolicyOutcome:
    """Return the cheapest outcome whose policy can be applied."""
    return min((each for each in outcomes if each.policy.can_be_applied), key=lambda each: each.total.cost)
