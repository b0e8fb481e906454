"""Every policy's outcome on the user's own history, and the one to recommend."""

from statistics import median_low
from typing import Any, NamedTuple

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.reports.replay import policies
from pitboard.reports.replay.policies import PolicyKind
from pitboard.reports.replay.trial import LONG, History, PlanUseChange, PolicyOutcome, ReplayTotal, Trial, history_in
from pitboard.reports.rotation_savings import Rereading, measured_rereading
from pitboard.reports.threads import Coverage
from pitboard.support.config import Config, RotationSettings
from pitboard.support.text import count, tokens
from pitboard.usage.payback import DIALOGUE_SHARE, LARGEST_DIALOGUE

WORTH_IT = 0.02  # A smaller saving is within the error of the assumptions.
_BASELINE_CALLS = 50


class Replay(NamedTuple):
    history: History
    trial: Trial
    config: Config
    restart: int | None  # the median
    outcomes: list[PolicyOutcome]
    current: PolicyOutcome  # of the config as it is
    best: PolicyOutcome  # of those that a change to the config can apply
    if_heavy_rereading: ReplayTotal | None  # under the best policy, if that is recommended
    by_hand: list[str]  # the tools in this history that cannot be rotated while they run
    rereading: Rereading | None  # if the user's own rotations show it
    compaction_cures: dict[str, str]  # by the provider's label: what lowers its auto-compaction, with {window}

    @property
    def covered(self) -> Coverage:
        return self.history.covered

    @property
    def long_sessions(self) -> int:
        return sum(each.length >= LONG for each in self.history.conversations)

    @property
    def recommended(self) -> PolicyOutcome | None:
        return self.best if self.if_heavy_rereading else None

    def settings(self) -> dict[str, float | str]:
        """Return the config values that apply the recommended policy, by key."""
        if not self.recommended:
            return {}
        return policies.settings(self.recommended.policy, self.config.budget)

    @property
    def saves(self) -> float:
        """Return the part of the use that the best policy would save, against the config as it is."""
        use = self.trial.use
        return (use(self.current) - use(self.best)) / (use(self.trial.shipped) or 1)

    def config_lines(self) -> list[str]:
        return policies.config_lines(self.settings())

    def moves(self) -> dict[str, tuple[float | str, float | str]]:
        return policies.moves(self.settings(), self.config)

    def of_kind(self, kind: PolicyKind) -> list[PolicyOutcome]:
        return [outcome for outcome in self.outcomes if outcome.policy.kind is kind]

    def plan_change(self, outcome: PolicyOutcome) -> PlanUseChange | None:
        return PlanUseChange.between(self.trial.shipped.on_plan, outcome.on_plan)

    @property
    def rival(self) -> PolicyOutcome | None:
        """Return the outcome of the lowered auto-compaction that does best."""
        lowered = [each for each in self.of_kind(PolicyKind.COMPACTION) if each.policy.window]
        return min(lowered, key=self.trial.use, default=None)

    @property
    def plain_setting(self) -> str | None:
        """Return the provider's own setting, if it saves something and about as much as rotation."""
        rival, use = self.rival, self.trial.use
        margin = WORTH_IT * use(self.trial.shipped)
        if not rival or use(rival) >= min(use(self.trial.shipped) - margin, use(self.best) + margin):
            return None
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
            f"{tokens(each.auto_compaction.summary_tokens)} tokens, and then restarts and re-reads as a rotation does. "
            f"It also compacts from {tokens(each.auto_compaction.idle_from)} just before a one-hour cache expires. "
            "It does so under every policy, and every change is measured against it."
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
            "Budgets rotate only where rotating would pay, as automatic rotation does. Subagents are unchanged.",
            *rivals,
        ]

    def as_json(self) -> dict[str, Any]:
        recommended = None
        if self.if_heavy_rereading:
            recommended = {
                "name": self.best.policy.name,
                "config": "\n".join(self.config_lines()) + "\n",
                "cost_usd_if_heavy_rereading": self.if_heavy_rereading.cost,
                "moves": [{"key": key, "from": old, "to": new} for key, (old, new) in self.moves().items()],
            }
        return {
            "actual": {
                **self.trial.actual.as_json(),
                "long_sessions": {"sessions": self.long_sessions, **self.trial.actual_long.as_json()},
                "cost_usd_without_cache_reads": round(self.trial.actual.cost_without_reads, 8),
            },
            "policies": [self._policy_json(each) for each in self.outcomes],
            "recommended": recommended,
            "judged_by": "plan" if self.trial.by_weight else "cost",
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

    def _policy_json(self, outcome: PolicyOutcome) -> dict[str, Any]:
        change = self.plan_change(outcome)
        return {
            "name": outcome.policy.name,
            **outcome.total.as_json(),
            "plan_change": change and change._asdict(),
            "rotations": outcome.rotations,
            "dearer_sessions": outcome.dearer_sessions,
            "recommended": outcome is self.recommended,
            "long_sessions": outcome.long.as_json(),
            "kind": outcome.policy.kind,
            "cold_returns": outcome.policy.cold_returns,
            "half_start": outcome.policy.halves_start,
            "cost_usd_without_cache_reads": round(outcome.total.cost_without_reads, 8),
        }


def replay(workspace: Workspace, scope: Scope, fixed_calls: list[int], only_choices: bool = False) -> Replay:
    """Try every policy on the scope's history. Each of `fixed_calls` adds a rotation every so many calls.

    With `only_choices` it leaves out the policies that nobody could choose, which take most of the time.
    """
    config = workspace.config
    rereading = None
    with workspace.one_view():
        history = history_in(workspace, scope)
        # A figure that the user has set in the config holds, whatever was measured.
        if config.rotation.reread_tokens == RotationSettings().reread_tokens:
            rereading = measured_rereading(workspace)
    surprise = rereading.tokens - config.rotation.reread_tokens if rereading else 0
    trial = Trial(history, config, surprise)
    with trial.runner.on_two_cores():
        found = _try_choices(history, trial, config, rereading, surprise, only_choices)
        if only_choices:
            return found
        intervals = [trial.of(policies.every(calls)) for calls in sorted({_BASELINE_CALLS, *fixed_calls})]
        yardsticks = [trial.of(policies.HALF_THE_START)]
        if found.recommended:
            yardsticks.append(trial.of(found.best.policy.with_half_the_start()))
        yardsticks.append(trial.foresight())
    return found._replace(outcomes=[*intervals, *found.outcomes, *yardsticks])


def _try_choices(
    history: History, trial: Trial, config: Config, rereading: Rereading | None, surprise: int, only_choices: bool
) -> Replay:
    used = {row.provider for row, _ in history.covered.sessions}
    providers = [each for name, each in PROVIDERS.items() if name in used]
    cures = {each.label: each.auto_compaction.setting for each in providers if each.auto_compaction}

    own = trial.of(policies.own(config))
    alone = trial.best_settings()
    shown = [policy for policy in alone if policy.can_be_applied(config.budget) or not only_choices]
    outcomes = [own, *map(trial.of, shown)]
    tuned = [trial.of(policy.beside(own.policy)) for policy in alone]
    if (best_tuned := _best(trial, [own, *tuned], config)) in tuned and best_tuned.policy.budget != config.budget:
        outcomes.append(best_tuned)
    current = own if config.budget.action == "rotate" else trial.shipped
    if any(each.cold_returns for each in history.conversations):
        best_budgets = _best(trial, outcomes, config).policy
        outcomes.append(trial.of(policies.COLD_RETURNS))
        if current is not own and own.policy.cold_returns:
            current = outcomes[-1]
        if not best_budgets.cold_returns:
            outcomes.append(trial.of(best_budgets.with_cold_returns()))
    best = _best(trial, outcomes, config)
    is_clearly_better = trial.use(best) < trial.use(current) - WORTH_IT * trial.use(trial.shipped)
    if cures:
        outcomes += [trial.shipped, *map(trial.of, policies.LOWERED_COMPACTIONS)]

    restarts = [each.restart.size + surprise for each in history.conversations]
    return Replay(
        history=history,
        trial=trial,
        config=config,
        restart=median_low(restarts) if restarts else None,
        outcomes=outcomes,
        current=current,
        best=best,
        if_heavy_rereading=trial.with_heavy_rereading(best.policy) if is_clearly_better else None,
        by_hand=[each.label for each in providers if not each.can(Ability.ROTATE)],
        rereading=rereading,
        compaction_cures=cures,
    )


def _best(trial: Trial, outcomes: list[PolicyOutcome], config: Config) -> PolicyOutcome:
    """Return the best outcome that can be applied and does the plan no harm.

    It begins with the one that changes least, and takes another only if that is clearly better.
    """
    harmless = trial.shipped.on_plan.weight * (1 + WORTH_IT)
    margin = WORTH_IT * trial.use(trial.shipped)

    def changes(outcome: PolicyOutcome) -> int:
        return len(policies.moves(policies.settings(outcome.policy, config.budget), config))

    best = None
    for outcome in sorted((each for each in outcomes if each.policy.can_be_applied(config.budget)), key=changes):
        is_better = best is None or trial.use(outcome) < trial.use(best) - margin
        if is_better and outcome.on_plan.weight <= harmless:
            best = outcome
    return best or trial.shipped
