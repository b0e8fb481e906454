"""What Claude Code hands its status line."""

from pitboard.parsers.base import Json, epoch_seconds, mapping, number, string
from pitboard.parsers.events import Reading, Session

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


def session(payload: Json) -> Session:
    """Also fits a hook's payload, which uses the same keys."""
    window = number(mapping(payload.get("context_window")).get("context_window_size"))
    return Session(
        id=string(payload.get("session_id")),
        window=int(window) if window else None,
        effort=string(mapping(payload.get("effort")).get("level")) or None,
        cache_ttl=CACHE_LIFETIMES.get(string(mapping(payload.get("prompt_cache")).get("ttl"))),
    )
