"""Moments as people type them, and calendar periods in the local zone."""

import re
from datetime import date, datetime, time, timedelta

from pitboard.support.errors import UsageError

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
# Every zone's offset is a multiple of this, so no such slice of time straddles a local midnight.
SLICE_SECONDS = 900


def parse_moment(text: str, now: float, end_of_day: bool = False) -> float:
    word = text.strip().lower()
    if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([mhdw])", word):
        return now - float(ago[1]) * _UNITS[ago[2]]
    if word in ("all", "now"):
        return now if word == "now" else 0
    try:
        if word in ("today", "yesterday"):
            day = date.fromtimestamp(now) - timedelta(days=word == "yesterday")
        elif len(word) <= 10:
            day = date.fromisoformat(word)
        else:
            return datetime.fromisoformat(text.strip()).timestamp()
        return datetime.combine(day + timedelta(days=end_of_day), time()).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time. Use 30m, 8h, 7d, today, 2026-12-01 or 2026-12-01T14:00.") from None


def period_of(moment: float, length: str) -> str:
    """The local day, month or week (named by its Monday) that a moment falls in."""
    day = date.fromtimestamp(moment)
    if length == "week":
        day -= timedelta(days=day.weekday())
    return day.isoformat()[: 7 if length == "month" else 10]
