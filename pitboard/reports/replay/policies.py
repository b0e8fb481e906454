"""The policies that replay tries, and the config lines that apply one."""

from enum import StrEnum
from typing import NamedTuple

from pitboard.support.config import Budget, Config
from pitboard.support.text import count, tokens
from pitboard.usage.budgets import BudgetKind

# Replay looks for the best of these limits. Any other kind of budget is tried at the limit in the user's config.
_SETTINGS: dict[BudgetKind, tuple[float, ...]] = {
    BudgetKind.MODEL_CALLS: (20, 30, 40, 50, 75, 100, 150),
    BudgetKind.CONTEXT: (80_000, 100_000, 120_000, 150_000, 200_000, 300_000),
    BudgetKind.PAYBACK: (0.5, 0.75, 1.0, 1.5, 2.0),
}
_COMPACTION_WINDOWS = (200_000, 150_000, 100_000)
OWN_BUDGETS = "your budgets"


class PolicyKind(StrEnum):
    BUDGETS = "budgets"  # acted on as automatic rotation would
    INTERVAL = "interval"  # a rotation every so many calls, whatever it costs
    COMPACTION = "compaction"  # the provider's own, with no rotation
    FORESIGHT = "foresight"


class Policy(NamedTuple):
    name: str
    kind: PolicyKind
    budget: Budget | None = None
    cold_returns: bool = False  # it also rotates before a prompt to a conversation whose cache has expired
    every: int = 0
    window: int | None = None  # of the compaction; None for the provider's default
    halves_start: bool = False
    idle_from: int | None = None  # the context from which an idle conversation is cut; None for the provider's own

    def can_be_applied(self, current: Budget) -> bool:
        """Return whether config.toml is enough to apply it, without switching off a limit that the user has."""
        budget = self.budget or current
        drops_a_limit = any(getattr(current, kind) and not getattr(budget, kind) for kind in BudgetKind)
        return self.kind is PolicyKind.BUDGETS and not self.halves_start and not drops_a_limit

    def beside(self, own: "Policy") -> "Policy":
        """Return the user's own policy, with the one limit that this policy has."""
        assert self.budget and own.budget
        limits = {kind.value: getattr(self.budget, kind) for kind in BudgetKind if getattr(self.budget, kind)}
        return own._replace(name=f"{own.name} with {self.name}", budget=own.budget._replace(**limits))

    def with_cold_returns(self) -> "Policy":
        return self._replace(name=f"{self.name} + cold returns", cold_returns=True)

    def with_half_the_start(self) -> "Policy":
        return self._replace(name=f"{self.name} + half the start", halves_start=True)


COLD_RETURNS = Policy("cold returns only", PolicyKind.BUDGETS, cold_returns=True)
HALF_THE_START = Policy("half the fixed start", PolicyKind.BUDGETS, halves_start=True)
FORESIGHT = Policy("knowing the future", PolicyKind.FORESIGHT, cold_returns=True)
AS_SHIPPED = Policy("auto-compaction as shipped", PolicyKind.COMPACTION)


def compaction_at(window: int) -> Policy:
    return Policy(f"auto-compaction at {tokens(window)}", PolicyKind.COMPACTION, window=window)


LOWERED_COMPACTIONS = [compaction_at(window) for window in _COMPACTION_WINDOWS]


def every(calls: int) -> Policy:
    return Policy(f"every {count(calls, 'call')}", PolicyKind.INTERVAL, every=calls)


def own(config: Config) -> Policy:
    """Return the policy of the user's own config."""
    cold_returns = config.rotation.on_cold_return == "rotate"
    return Policy(OWN_BUDGETS, PolicyKind.BUDGETS, config.budget, cold_returns=cold_returns)


def without_limits(budget: Budget) -> Budget:
    return budget._replace(**dict.fromkeys(BudgetKind, 0))  # type: ignore[arg-type]


def families(current: Budget) -> list[list[Policy]]:
    """Return the policies to choose among for each kind of budget, each with the other budgets off."""
    off = without_limits(current)
    return [[_only(kind, limit, off) for limit in limits] for kind, limits in _SETTINGS.items()]


def _only(kind: BudgetKind, limit: float, off: Budget) -> Policy:
    """Return the policy that has this one budget."""
    if kind is BudgetKind.MODEL_CALLS:
        name = f"call budget {limit}"
    elif kind is BudgetKind.CONTEXT:
        name = f"context limit {tokens(limit)}"
    else:
        name = f"{kind.label} {limit:g}"
    return Policy(name, PolicyKind.BUDGETS, off._replace(**{kind: limit}))  # type: ignore[arg-type]


def settings(policy: Policy, current: Budget) -> dict[str, float | str]:
    """Return the config values that apply the policy, by key."""
    found: dict[str, float | str] = {}
    if budget := policy.budget:
        for kind in BudgetKind:
            if getattr(budget, kind) != getattr(current, kind):
                found[f"budget.{kind}"] = getattr(budget, kind)
        found["budget.action"] = "rotate"
    if policy.cold_returns:
        found["rotation.on_cold_return"] = "rotate"
    return found


def moves(values: dict[str, float | str], config: Config) -> dict[str, tuple[float | str, float | str]]:
    """Return the old and the new value of each setting that these values would change."""
    found = {}
    for key, value in values.items():
        table, name = key.split(".")
        if (old := getattr(getattr(config, table), name)) != value:
            found[key] = old, value
    return found


def config_lines(values: dict[str, float | str]) -> list[str]:
    """Return the values as lines of TOML. Those of one table must come together."""
    lines: list[str] = []
    for key, value in values.items():
        table, name = key.split(".")
        if f"[{table}]" not in lines:
            lines.append(f"[{table}]")
        if isinstance(value, str):
            lines.append(f'{name} = "{value}"')
        else:
            lines.append(f"{name} = {value:_}")
    return lines
