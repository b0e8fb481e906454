"""Words and figures for people: every view formats through here."""

import re
import time

# Control characters and bidirectional overrides, which could drive or reorder the terminal.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
UNKNOWN = "?"
CHARACTERS_PER_TOKEN = 2.7  # technical text and tool output, for Claude 4.7 and later


def plain(text: str) -> str:
    """Someone else's text, made safe to print. Line breaks and tabs stay."""
    return _UNSAFE.sub("�", text.replace("\r\n", "\n"))


def escaped_in_json(encoded: str) -> str:
    """Make JSON text safe to print, with escapes that a program reads back as the same characters."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def one_line(text: str, limit: int = 200) -> str:
    line = plain(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def short_paths(text: str, cwd: str | None) -> str:
    if not cwd or len(cwd) <= 1:
        return text
    return text.replace(as_prefix(cwd), "")


def as_prefix(folder: str) -> str:
    """Return what the paths inside a folder start with. The log that names it may be from any system."""
    separator = "\\" if "\\" in folder and not folder.startswith("/") else "/"
    return folder.rstrip(separator) + separator


def short_id(session: str) -> str:
    """Enough to name a session. A version 7 UUID, and an id such as `ses_d4e5d2845…`, start with the time."""
    return one_line(session[: 13 if session[13:15] == "-7" or session[3:4] == "_" else 8])


def cause(rotated_for: str) -> str:
    return {"key": "on request", "task_end": "task finished"}.get(rotated_for, one_line(rotated_for).replace("_", " "))


def tokens(count: float | None) -> str:
    """Format a count of tokens as 184k, 1.2M or 1M."""
    if count is None:
        return UNKNOWN
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(count) >= size * 0.9995:
            scaled = count / size
            return (f"{scaled:.1f}".removesuffix(".0") if abs(scaled) < 9.95 else f"{scaled:.0f}") + unit
    return f"{count:.0f}"


def tilde(is_estimate: bool) -> str:
    """Return the mark that stands before an estimate."""
    return "~" if is_estimate else ""


def dollars(amount: float | None, estimated: bool = False) -> str:
    if amount is None:
        return "unpriced"
    return "<$0.01" if 0 < amount < 0.005 else f"{tilde(estimated)}${amount:,.2f}"


def percent(value: float, estimated: bool = False) -> str:
    """Return a number of percent. A tiny one is not rounded down to nothing."""
    if 0 < value < 0.05:
        return "<0.1%"
    places = 1 if 0 < value < 0.95 else 0
    return f"{tilde(estimated)}{value:.{places}f}%"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    """Coarse on purpose: text that seldom changes is seldom redrawn."""
    minutes = int(seconds // 60)
    if minutes < 1:
        return "<1 min"
    if minutes < 90:
        return f"{minutes} min"
    if minutes < 600:
        return f"{minutes / 60:.1f}".removesuffix(".0") + " h"
    return f"{round(minutes / 60)} h" if minutes < 48 * 60 else f"{round(minutes / 1440)} days"


def window(minutes: int) -> str:
    """Name a plan's window, as in 5h or 7d."""
    if minutes % 1440 == 0:
        return f"{minutes // 1440}d"
    return f"{minutes // 60}h" if minutes % 60 == 0 else f"{minutes}m"


def clock(moment: float, now: float) -> str:
    """Local time, with the day when that is not obvious."""
    distance = abs(moment - now)
    if distance < 12 * 3600:
        pattern = "%H:%M"
    elif distance < 6 * 86_400:
        pattern = "%a %H:%M"
    else:
        pattern = "%d %b %H:%M"
    return time.strftime(pattern, time.localtime(moment))


def limit_of(minutes: int) -> str:
    """Name a plan window's limit as `limit_name` does."""
    return {300: "5-hour limit", 10_080: "weekly limit"}.get(minutes, f"{window(minutes)} limit")


def limit_name(window: str) -> str:
    """Put a provider's name for a limit into words: seven_day_opus is the "weekly Opus limit"."""
    for start, length in (("five_hour", "5-hour"), ("seven_day", "weekly")):
        if window.startswith(start):
            return one_line(f"{length} {window.removeprefix(start).replace('_', ' ').title()} limit", 60)
    return one_line(f"{window.replace('_', ' ')} limit", 60)
