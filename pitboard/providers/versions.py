"""The versions of a tool that share its settings: the one on PATH, and those that lately wrote its logs."""

import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from pitboard.parsers.base import Json, Malformed, load, moment
from pitboard.providers.verdicts import output_of

RECENT_SECONDS = 14 * 86_400
ON_PATH = "on PATH"
IN_LOGS = "in the last two weeks' logs"
_NUMBER = r"\d{1,9}(?:\.\d{1,9})+"
_IN_A_LINE = re.compile(rf'version": ?"({_NUMBER})'.encode())


class SeenVersion(NamedTuple):
    number: str
    where: str  # such as ON_PATH


def order(version: str) -> list[int]:
    """Return a key that sorts versions from the oldest to the newest."""
    return [int(part) for part in version.split(".")]


def is_older(version: str, other: str) -> bool:
    return order(version) < order(other)


def number_in(words: str) -> str:
    """Return the first version number in the words, or ""."""
    found = re.search(_NUMBER, words)
    return found[0] if found else ""


def version_of(program: str, flag: str = "--version") -> str:
    """Return the version that a program prints, or "" if it prints none."""
    return number_in(output_of(program, flag) or "")


def in_use(program: str, logs: Iterable[str], version_in: Callable[[Json], str]) -> list[SeenVersion]:
    """Return the versions on PATH and in recent logs, the oldest first. `version_in` reads one record."""
    since = time.time() - RECENT_SECONDS
    logged: set[str] = set()
    for path in logs:
        with suppress(OSError):
            if os.path.isfile(path) and os.path.getmtime(path) >= since:
                _add_logged(logged, path, since, version_in)
    seen = [SeenVersion(number, IN_LOGS) for number in logged]
    if on_path := version_of(program):
        seen.insert(0, SeenVersion(on_path, ON_PATH))
    return sorted(seen, key=lambda version: order(version.number))


def _add_logged(logged: set[str], path: str, since: float, version_in: Callable[[Json], str]) -> None:
    with open(path, "rb") as file:
        for line in file:
            # Decoding every line would take several times as long as looking for a new number in it.
            if all(number.decode() in logged for number in _IN_A_LINE.findall(line)):
                continue
            with suppress(Malformed):
                record = load(line)
                number = number_in(version_in(record))
                # A session that was resumed still begins with the lines of the version that started it.
                if number and moment(record.get("timestamp"), since) >= since:
                    logged.add(number)
