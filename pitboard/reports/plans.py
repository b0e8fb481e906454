"""How each account's plan counts, for reports, and whether that has changed."""

from collections import defaultdict
from typing import Any, NamedTuple

from pitboard.ledger import plan_weights
from pitboard.ledger.read import plan_history, queries
from pitboard.ledger.read.queries import By, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.reports.threads import moment
from pitboard.support.text import count
from pitboard.usage import plan, plan_change, weight_fit
from pitboard.usage.model_names import family
from pitboard.usage.plan import PlanAccount, accounts_by_root
from pitboard.usage.plan_change import Cause, PlanChange, WindowWork
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend
from pitboard.usage.weight_fit import Loads
from pitboard.usage.weights import PlanWeights, ReadWeight, WeightSource

_COMPARED_WINDOWS = 30
_BASES = {
    WeightSource.ASSUMED: "assumed",
    WeightSource.FITTED: "fitted to your readings",
}
_MIXES = {Cause.MODELS: "mix of models", Cause.CACHE: "mix of cache reads, cache misses and output"}


class Plans:
    """Each account's weights, fitted when they are first asked for."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._accounts = accounts_by_root(workspace.config)
        self._readings = plan_history.readings(workspace.ledger, self._accounts, 0)
        self._weights: dict[PlanAccount, PlanWeights | None] = {}
        self._prices: dict[tuple[float, float], Prices] = {}

    def account(self, session: SessionRow) -> PlanAccount:
        return PlanAccount(session.provider, self._accounts.get(session.root, ""))

    def loads(self, account: PlanAccount, since: float) -> Loads:
        workspace = self._workspace
        return Loads(plan_history.account_loads(workspace.ledger, workspace.prices, self._accounts, account, since))

    def of_account(self, account: PlanAccount) -> PlanWeights | None:
        if account not in self._weights:
            self._weights[account] = None
            workspace, periods = self._workspace, weight_fit.periods_to_fit(self._readings, account)
            if periods and workspace.is_partial:
                now = workspace.clock()
                self._weights[account] = plan_weights.without_fitting(workspace.home, workspace.config, account, now)
            elif periods:
                loads = self.loads(account, weight_fit.first_moment(periods))
                self._weights[account] = weight_fit.fit(account.provider, periods, loads, self._workspace.config.plan)
        return self._weights[account]

    def of(self, session: SessionRow) -> PlanWeights | None:
        """Return the weights of the plan that paid for the session, or None if none is known to have."""
        weights = self.of_account(self.account(session))
        if not weights or plan_weights.is_paid_by_key(self._workspace.home, session.id):
            return None
        return weights if weights.covers(session.last_at or 0) else None

    def prices(self, session: SessionRow, in_percent: bool = False) -> Prices:
        """Return the prices that give the session's calls as weight or as percent of its plan, or else in dollars."""
        weights = self.of(session)
        if not weights:
            return self._workspace.prices
        key = weights.read.value, weights.scales[0].points if in_percent else 1
        if key not in self._prices:
            self._prices[key] = self._workspace.prices.weighed(*key)
        return self._prices[key]

    def findings(self, account: PlanAccount) -> "PlanFindings | None":
        weights = self.of_account(account)
        if not weights:
            return None
        return PlanFindings(account, weights, self._change(account, weights))

    def _change(self, account: PlanAccount, weights: PlanWeights) -> PlanChange | None:
        """Return how the account's shortest window has changed lately, if it has."""
        minutes = min(minutes for owner, minutes in self._readings if owner == account)
        runs = plan.periods(self._readings[account, minutes])
        runs = [run for run in runs if run[-1].percent - run[0].percent >= plan_change.FEWEST_POINTS]
        runs = runs[-_COMPARED_WINDOWS:]
        if not runs or self._workspace.is_partial:
            return None
        windows = [work for run in runs if (work := self._work(account, run, weights))]
        return plan_change.find_change(windows, self.loads(account, runs[0][0].at), weights.read)

    def _work(self, account: PlanAccount, run: list[Reading], weights: PlanWeights) -> WindowWork | None:
        ledger = self._workspace.ledger
        scope = plan_history.scope_of_account(ledger, self._accounts, account, run[0].at, run[-1].at)
        spent = queries.spend_by(ledger, self._workspace.prices, By.MODEL, scope)
        whole = Spend.sum(spent.values())
        if not whole.can_be_weighed:
            return None
        by_model: dict[str, float] = defaultdict(float)
        for model, spend in spent.items():
            by_model[family(model)] += weights.of(spend)
        return WindowWork(run, whole.tokens, by_model)


class PlanFindings(NamedTuple):
    account: PlanAccount
    weights: PlanWeights
    change: PlanChange | None

    @property
    def counting(self) -> str:
        """Say in one sentence what this plan seems to count, and how sure that is."""
        return f"{self.account.label} plan: a cache read {weighs(self.weights.read)}."

    @property
    def change_words(self) -> str:
        change = self.change
        if not change:
            return ""
        since = f"Since {moment(change.since)} ({count(change.windows, 'window')})"
        how = f"~{abs(change.factor - 1):.0%} {'more' if change.factor > 1 else 'less'}"
        if change.cause is Cause.UNCLEAR:
            return (
                f"{since}, 1% of the {self.account.label} plan has bought {how} work than before. You changed models "
                "then too, so there is no telling whether the plan changed or weighs them otherwise."
            )
        if change.cause is Cause.PLAN:
            elsewhere = "less" if change.factor > 1 else "more"
            return (
                f"{since}, 1% of the {self.account.label} plan has bought {how} work than before, and your mix "
                f"does not explain it. The plan has changed, unless {elsewhere} of it now goes unseen."
            )
        return (
            f"{since}, 1% of the {self.account.label} plan has bought {how} in tokens than before. "
            f"Your own {_MIXES[change.cause]} explains that."
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "agent": self.account.provider,
            "account": self.account.name or "default",
            "cache_read_weight": self.weights.read._asdict(),
            "change": self.change and self.change._asdict() | {"text": self.change_words},
        }


def weighs(read: ReadWeight) -> str:
    if read.source is WeightSource.CONFIG:
        return f"counts as {read.value:.2g} of a fresh token, as your config says"
    how_sure = f"{read.low:.2g} to {read.high:.2g}; {_BASES[read.source]}"
    return f"seems to count as ~{read.value:.2g} of a fresh token ({how_sure})"
