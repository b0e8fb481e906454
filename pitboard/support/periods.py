"""Moments as people type them, and calendar periods in the local zone."""

import re
from datetime import date, datetime, time, timedelta

from pitboard.support.errors import UsageError

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_EXAMPLES = "30m, 8h, 7d, today, monday, week, month, 2026-12-01 or 2026-12-01T14:00"
# Every zone's offset is a multiple of this, so no such slice of time straddles a local midnight.
SLICE_SECONDS = 900


def parse_moment(text: str, now: float, end_of_day: bool = False) -> float:
    word = text.strip().lower()
    if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([mhdw])", word):
        return now - float(ago[1]) * _UNITS[ago[2]]
    if word in ("all", "now"):
        return now if word == "now" else 0
    try:
        if named := _named_day(word, date.fromtimestamp(now)):
            day = named
            if end_of_day and word in ("week", "month"):
                return now
        elif len(word) <= 10:
            day = date.fromisoformat(word)
        else:
            return datetime.fromisoformat(text.strip()).timestamp()
        return datetime.combine(day + timedelta(days=end_of_day), time()).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time.", f"Use {_EXAMPLES}.") from None


def _named_day(word: str, today: date) -> date | None:
    """Return the latest day of that name, or the first day of this week or month."""
    if word == "today":
        return today
    if word == "yesterday":
        return today - timedelta(days=1)
    if word == "week":
        return today - timedelta(days=today.weekday())
    if word == "month":
        return today.replace(day=1)
    for number, name in enumerate(_WEEKDAYS):
        if word in (name, name[:3]):
            return today - timedelta(days=(today.weekday() - number) % 7)
    return None


def period_of(day: date, length: str) -> str:
    """Return the day, month or week (named by its Monday) that a day falls in."""
    if length == "week":
        day -= timedelta(days=day.weekday())
    return day.isoformat()[: 7 if length == "month" else 10]
