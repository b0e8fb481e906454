"""How loudly to say that a budget is near: by what a handoff would save, and not by the count alone."""

from enum import StrEnum

from pitboard.support import text
from pitboard.usage.budgets import HORIZON, BudgetStatus

NEARLY_SPENT = 90  # percent of a plan's window


class Severity(StrEnum):
    NONE = "none"
    NOTICE = "notice"  # a budget is near or spent, but a handoff would save little
    WARNING = "warning"
    CRITICAL = "critical"


def worth(status: BudgetStatus) -> float | None:
    """Dollars that a handoff would save over the horizon, less its own cost. None if that is unknown."""
    return status.payback.saving * status.horizon - status.payback.cost if status.payback else None


def severity(status: BudgetStatus, real_money: float) -> Severity:
    if not status.warnings:
        return Severity.NONE
    saved = worth(status)
    if saved is None:
        return Severity.WARNING if status.spent else Severity.NOTICE
    if status.spent and saved >= real_money:
        return Severity.CRITICAL
    return Severity.WARNING if saved >= real_money * 0.75 else Severity.NOTICE


def saving_words(status: BudgetStatus) -> str:
    saved = worth(status)
    if saved is None:
        return ""
    if saved < 0.01 and status.horizon < HORIZON:
        return f"it compacts by itself in ~{text.count(max(1, status.horizon), 'call')}"
    if saved < 0.01:
        return "a handoff would not pay"
    return f"a handoff saves {text.dollars(saved, True)} in {text.count(status.horizon, 'call')}"


def alert_words(status: BudgetStatus) -> str:
    words = f"{status.warnings[0].words}, and {saving_words(status)}."
    return words[0].upper() + words[1:]
