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
from pitboard.reports.replay.simulation import Difference, simulate
from pitboard.reports.rotation_savings import Rereading, measured_rereading
from pitboard.reports.threads import Coverage, sessions_in
from pitboard.support.config import Config, RotationSettings
from pitboard.support.text import count, tokens
from pitboard.usage.spend import Spend

LONG = 60  # main-thread calls
WORTH_IT = 0.02  # a smaller saving is within the error of the assumptions
HEAVY_REREADING = 30_000  # tokens more than assumed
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


class PolicyOutcome(NamedTuple):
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
    outcomes: list[PolicyOutcome]
    recommended: PolicyOutcome | None
    cost_if_heavy_rereading: float | None  # under the recommended policy
    by_hand: list[str]  # the tools in this history that cannot be rotated while they run
    rereading: Rereading | None  # if the user's own rotations show it
    compaction_cures: dict[str, str]  # by the provider's label: what lowers its auto-compaction, with {window}

    def settings(self) -> dict[str, float | str]:
        return policies.settings(self.recommended.policy, self.config.budget) if self.recommended else {}

    def config_lines(self) -> list[str]:
        return policies.config_lines(self.settings())

    def of_kind(self, kind: PolicyKind) -> list[PolicyOutcome]:
        return [outcome for outcome in self.outcomes if outcome.policy.kind is kind]

    @property
    def rival(self) -> PolicyOutcome | None:
        """The auto-compaction that does best."""
        return min(self.of_kind(PolicyKind.COMPACTION), key=lambda each: each.total.cost, default=None)

    @property
    def plain_setting(self) -> str | None:
        """The provider's own setting, if it saves something and about as much as rotation."""
        rival, margin = self.rival, WORTH_IT * self.actual.cost
        to_beat = self.recommended.total.cost + margin if self.recommended else self.actual.cost
        if not rival or rival.total.cost >= min(to_beat, self.actual.cost - margin):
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
        source = f"the mean over {count(self.rereading.rotations, 'rotation')} of yours" if self.rereading else ""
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
            f"The agent then reads {tokens(self.reread_tokens)} tokens again ({source or 'rotation.reread_tokens'}).",
            f"A restart is fully cold. It holds those two and the first call of a fresh session{size}.",
            "Budgets rotate only where a handoff would pay, as automatic rotation does. Subagents are unchanged.",
            *rivals,
        ]

    def as_json(self) -> dict[str, Any]:
        rows = [
            {"name": o.policy.name, **o.total.as_json(), "rotations": o.rotations, "dearer_sessions": o.dearer_sessions}
            | {"recommended": o is self.recommended, "long_sessions": o.long.as_json()}
            | {"kind": o.policy.kind, "cold_returns": o.policy.cold_returns, "half_start": o.policy.halves_start}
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
        figures = {"handoff_tokens": assume.handoff_tokens, "reread_tokens": self.reread_tokens}
        figures["reread_measured_over"] = self.rereading.rotations if self.rereading else 0
        assumptions = figures | {"median_restart_tokens": self.restart, "text": self.assumptions()}
        found = {"actual": actual, "policies": rows, "recommended": recommended, "assumptions": assumptions}
        return found | {"as_good_as_rotation": self.plain_setting} | self.covered.as_json()


def conversations_in(workspace: Workspace, scope: Scope) -> tuple[Coverage, list[Conversation]]:
    covered, restarts = Coverage(workspace), Restarts(workspace)
    conversations = []
    for session, threads in sessions_in(workspace, scope, tools=bool(workspace.config.budget.tool_calls)):
        covered.add(session, threads)
        conversations += [Conversation(thread, restarts.of(session)) for thread in threads if not thread.name]
    return covered, conversations


def replay(workspace: Workspace, scope: Scope, fixed_calls: list[int]) -> Replay:
    config = workspace.config
    with workspace.one_view():
        covered, conversations = conversations_in(workspace, scope)
        # A figure in the config is the user's own word, and holds.
        is_assumed = config.rotation.reread_tokens == RotationSettings().reread_tokens
        rereading = measured_rereading(workspace) if is_assumed else None
    surprise = rereading.tokens - config.rotation.reread_tokens if rereading else 0
    trial = Trial(conversations, covered, config, surprise)
    providers = [each for name, each in PROVIDERS.items() if name in {row.provider for row, _ in covered.sessions}]
    cures = {each.label: each.auto_compaction.setting for each in providers if each.auto_compaction}
    intervals = map(policies.every, sorted({_BASELINE_CALLS, *fixed_calls}))
    tried = [*intervals, policies.own(config), *_best_settings(conversations, config, surprise)]
    outcomes = list(map(trial.of, tried))

    def cheapest() -> PolicyOutcome:
        return min((each for each in outcomes if each.policy.can_be_applied), key=lambda each: each.total.cost)

    if any(each.cold_returns for each in conversations):
        budgets = cheapest().policy
        together = [] if budgets.cold_returns else [budgets.with_cold_returns()]
        outcomes += map(trial.of, [policies.COLD_RETURNS, *together])
    best = cheapest()
    recommended = best if best.total.cost < trial.actual.cost * (1 - WORTH_IT) else None
    outcomes += map(trial.of, policies.COMPACTIONS if cures else ())
    outcomes += map(trial.of, [policies.HALF_THE_START, *[best.policy.with_half_the_start()] * bool(recommended)])
    outcomes.append(trial.foresight())
    if_heavy = (simulate(each, best.policy, config, surprise + HEAVY_REREADING).cost for each in conversations)
    return Replay(
        covered=covered,
        config=config,
        actual=trial.actual,
        actual_long=trial.actual_long,
        long_sessions=sum(each.length >= LONG for each in conversations),
        restart=median_low(each.restart.size for each in conversations) + surprise if conversations else None,
        outcomes=outcomes,
        recommended=recommended,
        cost_if_heavy_rereading=trial.actual.cost + sum(if_heavy) if recommended else None,
        by_hand=[each.label for each in providers if not each.can(Ability.ROTATE)],
        rereading=rereading,
        compaction_cures=cures,
    )


class Trial:
    """Runs policies over all the conversations."""

    def __init__(self, conversations: list[Conversation], covered: Coverage, config: Config, surprise: int) -> None:
        self._conversations, self._config, self._surprise = conversations, config, surprise
        self.actual = ReplayTotal.of(covered.totals)
        long = (each.thread.spend() for each in conversations if each.length >= LONG)
        self.actual_long = ReplayTotal.of(Spend.sum(long))
        self._best = [Difference()] * len(conversations)  # that any rotations have done for each

    @cached_property
    def _halved(self) -> list[tuple[Conversation, Difference]]:
        """Each with half its fixed start, and what that alone changes."""
        pairs = []
        for whole in self._conversations:
            old, new = whole.thread, (half := whole.with_half_the_start()).thread
            read = sum(new.calls.cache_read[new.first :]) - sum(old.calls.cache_read[old.first :])
            other = sum(new.sending) + sum(new.answering) - sum(old.sending) - sum(old.answering)
            pairs.append((half, Difference(0, read, sum(new.reading) - sum(old.reading), other)))
        return pairs

    def of(self, policy: Policy) -> PolicyOutcome:
        if policy.halves_start:
            changes = [Difference(*map(add, alone, self._run(each, policy))) for each, alone in self._halved]
        else:
            changes = [self._run(each, policy) for each in self._conversations]
            if policy.kind is not PolicyKind.COMPACTION:
                self._best = [min(pair, key=attrgetter("cost")) for pair in zip(self._best, changes, strict=True)]
        return self._outcome(policy, changes)

    def foresight(self) -> PolicyOutcome:
        """Its plan is made with simpler prices than it is then charged, so it may also pick any other policy's."""
        self.of(policies.FORESIGHT)
        return self._outcome(policies.FORESIGHT, self._best)

    def _run(self, conversation: Conversation, policy: Policy) -> Difference:
        return simulate(conversation, policy, self._config, self._surprise)

    def _outcome(self, policy: Policy, changes: list[Difference]) -> PolicyOutcome:
        of_long = [change for each, change in zip(self._conversations, changes, strict=True) if each.length >= LONG]
        rotations, dearer = sum(change.rotations for change in changes), sum(change.cost > 0 for change in changes)
        return PolicyOutcome(policy, self.actual.after(changes), self.actual_long.after(of_long), rotations, dearer)


def _best_settings(conversations: list[Conversation], config: Config, surprise: int) -> list[Policy]:
    """The cheapest setting of each kind of budget; of equals, the loosest."""
    step = min(sum(each.length for each in conversations) // _TUNING_CALLS, len(conversations) // 10) or 1
    sample = sorted(conversations, key=lambda each: -each.length)[step // 2 :: step]
    return [
        min(reversed(family), key=lambda policy: sum(simulate(each, policy, config, surprise).cost for each in sample))
        for family in policies.families(config.budget)
    ]
