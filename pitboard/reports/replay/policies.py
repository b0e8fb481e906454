"""The policies that are tried."""

from enum import StrEnum
from typing import NamedTuple

from pitboard.support.config import Budget, Config
from pitboard.support.text import count, tokens
from pitboard.usage.budgets import BudgetName

_SETTINGS: dict[BudgetName, tuple[float, ...]] = {
    BudgetName.MODEL_CALLS: (20, 30, 40, 50, 75, 100, 150),
    BudgetName.CONTEXT: (80_000, 100_000, 120_000, 150_000, 200_000, 300_000),
    BudgetName.PAYBACK: (0.5, 0.75, 1.0, 1.5, 2.0),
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

    @property
    def can_be_applied(self) -> bool:
        """By changing config.toml alone."""
        return self.kind is PolicyKind.BUDGETS and not self.halves_start

    def with_cold_returns(self) -> "Policy":
        return self._replace(name=f"{self.name} + cold returns", cold_returns=True)

    def with_half_the_start(self) -> "Policy":
        return self._replace(name=f"{self.name} + half the start", halves_start=True)


COLD_RETURNS = Policy("cold returns only", PolicyKind.BUDGETS, cold_returns=True)
HALF_THE_START = Policy("half the fixed start", PolicyKind.BUDGETS, halves_start=True)
FORESIGHT = Policy("knowing the future", PolicyKind.FORESIGHT, cold_returns=True)
COMPACTIONS = (
    Policy("auto-compaction as shipped", PolicyKind.COMPACTION),
    *(Policy(f"auto-compaction at {tokens(size)}", PolicyKind.COMPACTION, window=size) for size in _COMPACTION_WINDOWS),
)


def every(calls: int) -> Policy:
    return Policy(f"every {count(calls, 'call')}", PolicyKind.INTERVAL, every=calls)


def own(config: Config) -> Policy:
    return Policy(OWN_BUDGETS, PolicyKind.BUDGETS, config.budget, config.rotation.on_cold_return == "rotate")


def without_limits(budget: Budget) -> Budget:
    return budget._replace(**dict.fromkeys(BudgetName, 0))  # type: ignore[arg-type]


def families(current: Budget) -> list[list[Policy]]:
    """For each kind of budget, its settings, each with the other budgets off."""
    off = without_limits(current)
    return [
        [Policy(_name(key, value), PolicyKind.BUDGETS, off._replace(**{key: value})) for value in values]  # type: ignore[arg-type]
        for key, values in _SETTINGS.items()
    ]


def _name(key: str, value: float) -> str:
    if key == BudgetName.MODEL_CALLS:
        return f"call budget {value}"
    return f"context limit {tokens(value)}" if key == BudgetName.CONTEXT else f"payback {value:g}"


def settings(policy: Policy, current: Budget) -> dict[str, float | str]:
    """By key. It names every limit that is on here, in the user's config or by default, so that none fires first."""
    found: dict[str, float | str] = {}
    if budget := policy.budget:
        keys = [key.value for key in BudgetName if any(getattr(each, key) for each in (budget, current, Budget()))]
        keys += ["warn_at"] * (budget.warn_at != Budget().warn_at)
        found = {f"budget.{key}": getattr(budget, key) for key in keys} | {"budget.action": "rotate"}
    if policy.cold_returns:
        found["rotation.on_cold_return"] = "rotate"
    return found


def config_lines(values: dict[str, float | str]) -> list[str]:
    lines: list[str] = []
    for key, value in values.items():
        table, name = key.split(".")
        lines += [f"[{table}]"] * (f"[{table}]" not in lines)
        lines.append(f'{name} = "{value}"' if isinstance(value, str) else f"{name} = {value:_}")
    return lines
