"""The rotation policies that are tried."""

from typing import NamedTuple

from pitboard.support.config import Budget
from pitboard.support.text import count, tokens
from pitboard.usage.budgets import BudgetName

_SETTINGS: dict[BudgetName, tuple[float, ...]] = {
    BudgetName.MODEL_CALLS: (20, 30, 40, 50, 75, 100, 150),
    BudgetName.CONTEXT: (80_000, 100_000, 120_000, 150_000, 200_000, 300_000),
    BudgetName.PAYBACK: (0.5, 0.75, 1.0, 1.5, 2.0),
}


class Policy(NamedTuple):
    """Either budgets, acted on as automatic rotation would, or a rotation every so many calls whatever it costs."""

    name: str
    budget: Budget | None = None
    every: int = 0


def every(calls: int) -> Policy:
    return Policy(f"every {count(calls, 'call')}", every=calls)


def families(current: Budget) -> list[list[Policy]]:
    """For each kind of budget, its settings, each with the other budgets off."""
    off = current._replace(**dict.fromkeys(BudgetName, 0))  # type: ignore[arg-type]
    return [
        [Policy(_name(key, value), off._replace(**{key: value})) for value in values]  # type: ignore[arg-type]
        for key, values in _SETTINGS.items()
    ]


def _name(key: str, value: float) -> str:
    if key == BudgetName.MODEL_CALLS:
        return f"call budget {value}"
    return f"context limit {tokens(value)}" if key == BudgetName.CONTEXT else f"payback {value:g}"


def config_lines(budget: Budget, current: Budget) -> list[str]:
    """Every limit that is on here, in the user's config or by default, so that no other one fires first."""
    keys = [key.value for key in BudgetName if any(getattr(each, key) for each in (budget, current, Budget()))]
    keys += ["warn_at"] * (budget.warn_at != Budget().warn_at)
    return ["[budget]", *(f"{key} = {getattr(budget, key):_}" for key in keys), 'action = "rotate"']
