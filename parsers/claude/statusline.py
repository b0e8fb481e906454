"""What Claude Code hands its status line."""

from pitboard.parsers.base import Json, epoch_seconds, mapping, moment, number, objects, string
from pitboard.parsers.events import LONGEST_METER_NAME, OtherReading, Reading, Session

WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10_080}
CACHE_LIFETIMES = {"5m": 300, "1h": 3600}


def readings(payload: Json, now: float) -> list[Reading]:
    found = []
    for name, minutes in WINDOW_MINUTES.items():
        window = mapping(mapping(payload.get("rate_limits")).get(name))
        percent, resets_at = number(window.get("used_percentage")), epoch_seconds(window.get("resets_at"))
        if percent is not None and percent <= 1000 and resets_at:
            found.append(Reading(minutes, resets_at, min(percent, 100), now))
    return found


def other_reading(kind: str, percent: float, resets_at: float | None, at: float) -> OtherReading:
    """Name a meter that is not for the whole plan: `seven_day_opus` is the weekly one called Opus."""
    minutes = 0
    for window, length in WINDOW_MINUTES.items():
        if kind.startswith(window):
            kind, minutes = kind.removeprefix(window), length
    name = "extra usage" if kind in ("overage", "extra_usage") else kind.strip("_").replace("_", " ")
    return OtherReading(
        name[:1].upper() + name[1:LONGEST_METER_NAME], minutes, resets_at or None, min(percent, 1000), at
    )


def other_readings(payload: Json, now: float) -> list[OtherReading]:
    found = []
    for key, value in mapping(payload.get("rate_limits")).items():
        for window in objects(value) or [mapping(value)]:
            percent = number(window.get("used_percentage", window.get("utilization")))
            resets_at = epoch_seconds(window.get("resets_at")) or moment(window.get("resets_at"), 0)
            if key not in WINDOW_MINUTES and percent is not None:
                found.append(other_reading(string(window.get("display_name")) or key, percent, resets_at, now))
    return found


def session(payload: Json) -> Session:
    """Read a session from the status line's payload, or from a hook's, which uses the same keys."""
    window = number(mapping(payload.get("context_window")).get("context_window_size"))
    return Session(
        id=string(payload.get("session_id")),
        window=int(window) if window else None,
        effort=string(mapping(payload.get("effort")).get("level")) or None,
        cache_ttl=CACHE_LIFETIMES.get(string(mapping(payload.get("prompt_cache")).get("ttl"))),
    )
