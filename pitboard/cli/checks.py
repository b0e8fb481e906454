"""Checking each link between an agent and the board. Nothing is created or mended."""

import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing

import humanize

from pitboard.control.rotation import seats
from pitboard.ledger import queries, sources
from pitboard.ledger.database import explained, open_ledger
from pitboard.providers.claude import checks
from pitboard.providers.registry import DEFAULT, PROVIDERS
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict, output_of
from pitboard.support import config as settings
from pitboard.support import text
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.masking import mask

TESTED_CLAUDE_CODE = "2.1.358"
_OLDEST_TMUX = "3.0"  # for send-keys -H
_RECENT_SECONDS = 86_400
_LOG_TAIL = 1 << 16


def examine(home: Home) -> Iterator[Verdict]:
    config = Config()
    try:
        config = settings.load(home.config_file)
        found = "is valid" if os.path.exists(home.config_file) else "does not exist, so the defaults apply"
        yield Verdict("config", OK, f"{home.config_file} {found}.")
    except PitboardError as error:
        yield Verdict("config", FAILED, str(error), "Correct the file, or move it aside to use the defaults.")
    yield _data_folder(home)
    yield from _transcripts(config)
    yield _ledger(home)
    yield _claude_code()
    yield from checks.verdicts(home, config)
    yield _tmux()
    yield _running_sessions(home)
    yield _log(home)


def _data_folder(home: Home) -> Verdict:
    nearest = home.state
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK | os.X_OK):
        cure = "Make it a writable folder, or set PITBOARD_HOME to one."
        return Verdict("data folder", FAILED, f"Nothing can be written in {nearest}.", cure)
    if nearest != home.state:
        return Verdict("data folder", OK, f"{home.state} will be made when it is needed.")
    if os.stat(nearest).st_mode & 0o077:
        return Verdict("data folder", WARNING, f"Other users can look into {nearest}.", "Set its mode to 700.")
    return Verdict("data folder", OK, home.state)


def _transcripts(config: Config) -> Iterator[Verdict]:
    counts = {source.path: sum(1 for _ in sources.walk(source)) for source in sources.usual_sources(config)}
    looked = "\n".join(f"{path}: {text.count(n, 'file') if n else 'none'}" for path, n in counts.items())
    if any(counts.values()):
        yield Verdict("transcripts", OK, looked)
    else:
        variables = " or ".join(agent.home_variable for agent in PROVIDERS.values())
        yield Verdict("transcripts", WARNING, looked, f"Start an agent, or set {variables} to where its logs are.")
    for path in counts:
        if os.path.exists(path) and not os.access(path, os.R_OK):
            yield Verdict("transcripts", FAILED, f"{path} cannot be read.", "Give this user read access.")
    for path in sources.missing_folders(config):
        yield Verdict("transcripts", WARNING, f"The config names {path}, which holds no logs.", "Mount or remove it.")


def _ledger(home: Home) -> Verdict:
    if not os.path.exists(home.ledger):
        return Verdict("ledger", OK, f"{home.ledger} will be made when it is needed.")
    try:
        with explained(home.ledger), closing(open_ledger(home.ledger)) as ledger:
            if (result := ledger.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                message = f"{home.ledger} is damaged: {text.one_line(result)}"
                return Verdict("ledger", FAILED, message, "Move it aside; a new one is built from the transcripts.")
            (calls,) = ledger.execute("SELECT count(*) FROM calls").fetchone()
            health = queries.health(ledger)
            ledger.execute("PRAGMA busy_timeout = 3000")
            ledger.execute("BEGIN IMMEDIATE")  # rolled back by closing
    except (PitboardError, sqlite3.Error) as error:
        fault, _, cure = str(error).partition(". ")
        return Verdict("ledger", FAILED, fault + ".", cure or "Move it aside; a new one is built from the transcripts.")
    size = humanize.naturalsize(os.path.getsize(home.ledger))
    message = "; ".join([f"{home.ledger} holds {text.count(calls, 'call')} in {size}", *health.notes()]) + "."
    if health.unreadable:
        return Verdict("ledger", WARNING, message, "Give this user read access.")
    return Verdict("ledger", OK, message)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _version(program: str, flag: str) -> str:
    found = re.search(r"\d+(?:\.\d+)+", output_of(program, flag) or "")
    return found[0] if found else ""


def _claude_code() -> Verdict:
    if not shutil.which("claude"):
        cure = "Put it on PATH to use `pitboard run` and `pitboard resume`."
        return Verdict("Claude Code", WARNING, "`claude` is not on PATH, so its version is unknown.", cure)
    if not (version := _version("claude", "--version")):
        return Verdict("Claude Code", WARNING, "`claude --version` gave no version.", "Install it again.")
    if _numbers(version) < _numbers(TESTED_CLAUDE_CODE):
        message = f"{version} is older than {TESTED_CLAUDE_CODE}, and may lack hooks that rotation needs."
        return Verdict("Claude Code", WARNING, message, "Run `claude update`.")
    tested = "the tested version" if version == TESTED_CLAUDE_CODE else f"newer than the tested {TESTED_CLAUDE_CODE}"
    return Verdict("Claude Code", OK, f"{version}, {tested}.")


def _tmux() -> Verdict:
    otherwise = "or start agents with `pitboard run -- claude`."
    if not shutil.which("tmux"):
        message = "Not installed, so a rotation will wait for you to type /clear."
        return Verdict("tmux", WARNING, message, f"Install tmux, {otherwise}")
    version = _version("tmux", "-V")
    if version and _numbers(version) < _numbers(_OLDEST_TMUX):
        return Verdict("tmux", WARNING, f"{version} is too old.", f"Upgrade to {_OLDEST_TMUX} or later, {otherwise}")
    return Verdict("tmux", OK, f"{version or 'Installed'}. Agents in its panes are cleared for you.")


def _running_sessions(home: Home) -> Verdict:
    everyone = (found for root in DEFAULT.homes() for found in DEFAULT.running(root))
    running = [found for found in everyone if found.interactive and found.process.is_running()]
    seated = {found: seats.load(home, found.process.pid) for found in running}
    if early := [found for found, seat in seated.items() if not seat or not seat.wakeable]:
        names = ", ".join(f"{os.path.basename(found.cwd)} ({found.session[:8]})" for found in early)
        cure = "After set-up, restart each with `claude --continue`."
        return Verdict("sessions", WARNING, f"Began without the hooks, and so cannot be woken: {names}.", cure)
    by_hand = sum(bool(seat and not seat.can_be_cleared) for seat in seated.values())
    detail = f"; {by_hand} outside tmux and `pitboard run`, where you type /clear" if by_hand else ""
    return Verdict("sessions", OK, f"{len(running) or 'None'} running{detail}.")


def _log(home: Home) -> Verdict:
    since = time.time() - _RECENT_SECONDS
    try:
        with open(home.log, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL))
            tail = file.read().decode(errors="replace") if os.path.getmtime(home.log) > since else ""
    except OSError:
        tail = ""
    earliest = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(since))
    # A crashed worker's traceback has no time, and its last line names the fault.
    lines = re.findall(r"(?m)^(?:(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) |(?=[\w.]+(?:Error|Exception)\b))(.+)", tail)
    last_old = max((n for n, (at, _) in enumerate(lines) if at and at < earliest), default=-1)
    faults = lines[last_old + 1 :]
    if not faults:
        return Verdict("log", OK, "No fault in the last day.")
    latest: dict[str, str] = {}
    for at, fault in reversed(faults):
        latest.setdefault(fault, at[11:16])
    shown = [text.one_line(mask(f"{at} {fault}"), 300) for fault, at in list(latest.items())[:3]]
    message = "\n".join([f"{text.count(len(faults), 'fault')} in the last day, the latest first:", *shown])
    return Verdict("log", WARNING, message, f"Mend what they name; {home.log} has them all, and may be deleted.")
