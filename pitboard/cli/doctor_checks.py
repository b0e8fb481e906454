"""Checking each link between an agent and the board, by trying it. Only the ledger is brought up to date."""

import errno
import os
import platform
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from operator import attrgetter

import humanize

from pitboard.alerts import checks as alerts
from pitboard.cli import doctor_namesake
from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.control.rotation.methods import method_for
from pitboard.control.rotation.state import Method
from pitboard.ledger import ingest_health
from pitboard.ledger.database import IN_MEMORY, Ledger, LedgerReplaced
from pitboard.ledger.intake import ingest
from pitboard.ledger.lifecycle import backups, integrity, recovery
from pitboard.ledger.lifecycle.opening import explained, open_ledger
from pitboard.ledger.logs import sources
from pitboard.ledger.logs.reader import OUR_FAULT
from pitboard.ledger.read import queries
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.base import UNKNOWN_FORMAT
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS, able_to, in_use
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict
from pitboard.providers.versions import is_older, version_of
from pitboard.support import config as settings
from pitboard.support import news, text
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.masking import mask
from pitboard.system import SYSTEM

_TRIAL_BYTES = 8 << 20
_MODIFIED = attrgetter("mtime_ns")
_OLDEST_TMUX = "3.0"  # for send-keys -H
_RECENT_SECONDS = 86_400
_MOST_LISTED = 5
_TRIAL_LOGS = 100  # the newest, which stand in for a ledger that is yet to be made
_LOG_TAIL = 1 << 16
_FRAMES = r"Traceback \(most recent call last\):\n(?: .*\n)*"
_EARLIER_ERROR = r".*\n\n(?:During handling of|The above exception).*\n\n"
_TRACEBACK_BUT_LAST_LINE = f"{_FRAMES}(?:{_EARLIER_ERROR}{_FRAMES})*"


def examine(home: Home) -> Iterator[Verdict]:
    config = Config()
    try:
        config = settings.load(home.config_file)
        found = "is valid" if os.path.exists(home.config_file) else "does not exist, so the defaults apply"
        yield Verdict("config", OK, f"{home.config_file} {found}.")
    except PitboardError as error:
        yield Verdict("config", FAILED, str(error), "Correct the file, or move it aside to use the defaults.")
    used = in_use()
    yield from _tried("command", lambda: doctor_namesake.verdicts(home))
    yield from _tried("data folder", lambda: [_data_folder(home)])
    yield from _tried("transcripts", lambda: _transcripts(config))
    for trouble in ingest_health.stoppages(home):
        yield Verdict("history", FAILED, trouble.detail, trouble.cure)
    yield from _tried("ledger", lambda: _ledger(home, config))
    for trouble in ingest_health.unread_notes(home):
        yield Verdict("history", WARNING, trouble.detail, trouble.cure)
    yield from _tried("monitor", lambda: [_monitor(config)])
    for provider in used:
        if provider.can(Ability.SETUP):
            yield from _tried(provider.label, partial(provider.setup.checks, home, config))
    if any(provider.can(Ability.ROTATE) for provider in used):
        yield _tmux() if SYSTEM.is_posix else _without_terminals()
        yield from _tried("sessions", lambda: [_running_sessions(home, config)])
    yield from _tried("alerts", lambda: alerts.verdicts(home, config.alerts))
    if config.hosts:
        yield from _tried("hosts", lambda: _hosts(home, config))
    yield _log(home)


def _tried(check: str, run: Callable[[], Iterable[Verdict]]) -> Iterator[Verdict]:
    """Yield a check's verdicts. A check that crashes has found a fault, and the others still run."""
    try:
        yield from run()
    except Exception as error:
        message = f"It crashed on Python {platform.python_version()}: {type(error).__name__}: {error!s:.300}"
        yield Verdict(check, FAILED, message, "Install Pitboard again, in a new environment.")


def _data_folder(home: Home) -> Verdict:
    nearest = home.state
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"a trial")
    except OSError as error:
        cure = "Make it a writable folder with room to spare, or set PITBOARD_HOME to one."
        return Verdict("data folder", FAILED, f"Nothing can be written in {nearest}: {error.strerror}.", cure)
    if nearest != home.state:
        return Verdict("data folder", OK, f"{home.state} will be made when it is needed.")
    if SYSTEM.is_open_to_others(nearest):
        return Verdict("data folder", WARNING, f"Other users can look into {nearest}.", "Set its mode to 700.")
    return Verdict("data folder", OK, home.state)


def _transcripts(config: Config) -> Iterator[Verdict]:
    folders = sources.worth_naming(sources.usual_sources(config))
    found = {source.path: list(sources.walk(source)) for source in folders}
    counts = {path: len(logs) for path, logs in found.items()}
    looked = "\n".join(f"{path}: {text.count(n, 'file') if n else 'none'}" for path, n in counts.items())
    if any(counts.values()):
        yield Verdict("transcripts", OK, looked)
    else:
        variables = ", ".join(provider.home_variable for provider in PROVIDERS.values())
        cure = f"Start an agent, or say where its logs are with one of {variables}."
        yield Verdict("transcripts", WARNING, looked, cure)
    for folder, logs in found.items():
        paths = (folder, *(log.path for log in logs))
        if closed := next((path for path in paths if os.path.exists(path) and not os.access(path, os.R_OK)), None):
            status = FAILED if closed == folder else WARNING
            yield Verdict("transcripts", status, f"{closed} cannot be read.", "Give this user read access.")
    for path in sources.missing_folders(config):
        yield Verdict("transcripts", WARNING, f"The config names {path}, which holds no logs.", "Mount or remove it.")
    for fault in sources.unread_sessions(config):
        yield Verdict("transcripts", WARNING, fault.cause, fault.cure)


def _ledger(home: Home, config: Config) -> Iterator[Verdict]:
    if not os.path.exists(home.ledger) and not backups.every(home.ledger):
        yield Verdict("ledger", OK, f"{home.ledger} will be made when it is needed.")
        logs = (log for source in sources.usual_sources(config) for log in sources.walk(source))
        with closing(open_ledger(IN_MEMORY)) as ledger:
            ingest.run(ledger, ingest.changed(ledger, logs)[:_TRIAL_LOGS])
            yield from _gaps(ledger)
        return
    try:
        with suppress(LedgerReplaced):
            integrity.check(home.ledger)
        if restored := news.take(home, news.Topic.LEDGER):
            cure = "Check the disk, and any program that syncs or cleans that folder."
            yield Verdict("ledger", WARNING, restored, cure)
        with explained(home.ledger), closing(Workspace.open(home=home, config=config).refresh().ledger) as ledger:
            yield _sound_ledger(home, *integrity.check(home.ledger))
            yield from _gaps(ledger)
    except PitboardError as error:
        yield Verdict("ledger", FAILED, error.cause, error.cure)


def _sound_ledger(home: Home, calls: int, health: queries.Health) -> Verdict:
    size = humanize.naturalsize(os.path.getsize(home.ledger))
    facts = [f"{home.ledger} holds {text.count(calls, 'call')} in {size}", *health._replace(unreadable=[]).notes()]
    if found := backups.every(home.ledger):
        facts.append(f"its backup is from {text.clock(os.path.getmtime(found[0]), time.time())}")
    if damaged := recovery.set_aside_files(home):
        facts.append(f"it was restored, and the damaged file is kept for 30 days as {damaged[0]}")
    return Verdict("ledger", OK, "; ".join(facts) + ".")


def _gaps(ledger: Ledger) -> Iterator[Verdict]:
    """Yield a warning for each log that cannot be read, and each tool whose replies lack counts."""
    for path, cause in queries.health(ledger).unreadable[:_MOST_LISTED]:
        yield Verdict("transcripts", WARNING, f"{path} is not read in full: {cause}.", _cure_for_unread(cause))
    for provider, calls, sessions in queries.uncounted_calls(ledger, time.time()):
        counts = f"{text.count(calls, 'call')} in {text.count(sessions, 'session')} of the last 30 days"
        message = f"{PROVIDERS[provider].label} logged no counts for {counts}, so their figures are unknown."
        yield Verdict("counts", WARNING, message, PROVIDERS[provider].cure_for_uncounted)


def _cure_for_unread(cause: str) -> str:
    if cause == os.strerror(errno.EACCES):
        return "Give this user read access."
    if UNKNOWN_FORMAT in cause or cause == OUR_FAULT:
        return "Upgrade Pitboard, which then reads it again."
    return "Restore it from a backup if you have one. It is read again when it changes."


def _monitor(config: Config) -> Verdict:
    """Do what the monitor does as it starts, on a ledger that is thrown away."""
    from pitboard.board.snapshot import Snapshots
    from pitboard.ledger.logs.watcher import Watcher

    import_module("pitboard.tui.app")
    usual = sources.usual_sources(config)
    newest = (
        max((log for log in sources.walk(source) if log.size < _TRIAL_BYTES), key=_MODIFIED, default=None)
        for source in usual
    )
    trials = [log.source._replace(path=log.path) for log in newest if log]
    with tempfile.TemporaryDirectory(prefix="pitboard-doctor-") as folder:
        workspace = Workspace.open(home=Home(folder))
        with closing(workspace.ledger):
            workspace.sources, workspace.detached = trials, True
            Snapshots(workspace.refresh()).board(ended=-1)
    with closing(Watcher(lambda: None)) as watcher:
        watcher.watch((source.path for source in usual), sources.flat_folders(usual))
    if watcher.problem:
        return Verdict("monitor", WARNING, f"It gets {watcher.problem}.", "Raise the fs.inotify limits with sysctl.")
    return Verdict("monitor", OK, f"A trial made a ledger, read {text.count(len(trials), 'log')} and built a board.")


def _hosts(home: Home, config: Config) -> Iterator[Verdict]:
    from pitboard.network.hosts.once import verdicts

    return verdicts(home, config.hosts)


def _without_terminals() -> Verdict:
    message = "Agents are rotated in place by the plugin. Typing /clear, `pitboard run` and g are not available."
    return Verdict(SYSTEM.name, OK, " ".join([message, *map(SYSTEM.why_off, SYSTEM.untried)]))


def _tmux() -> Verdict:
    otherwise = "or start agents with `pitboard run -- claude`."
    if not shutil.which("tmux"):
        message = "Not installed. A rotation that cannot be done in place will wait for you to type /clear."
        return Verdict("tmux", WARNING, message, f"Install tmux, {otherwise}")
    version = version_of("tmux", "-V")
    if version and is_older(version, _OLDEST_TMUX):
        return Verdict("tmux", WARNING, f"{version} is too old.", f"Upgrade to {_OLDEST_TMUX} or later, {otherwise}")
    return Verdict(
        "tmux", OK, f"{version or 'Installed'}. Where a rotation needs /clear, it is typed for you in its panes."
    )


def _running_sessions(home: Home, config: Config) -> Verdict:
    everyone = (found for each in able_to(Ability.ROTATE) for root in each.homes() for found in each.running(root))
    not_started = {
        rotation.new_session for rotation in records.every(home) if rotation.owes_handoff
    }  # no hook is due yet
    alive = (found for found in everyone if found.interactive and found.process.is_running())
    running = [found for found in alive if found.session not in not_started]
    lines, all_can_wake = [f"{len(running) or 'None'} running."], True
    for found in running:
        process = processes.find(home, found.process.pid, found.session)
        way = process and method_for(home, config.rotation.method, process)
        if process and way and (way.method is Method.IN_PLACE or process.wakeable):
            by_hand = way.method is Method.NEW_SESSION and not process.can_be_cleared
            words = f"rotates {way.words}"
            if by_hand:
                words += "; you type /clear, as it is outside tmux and `pitboard run`"
        else:
            words, all_can_wake = "began without the hooks, and so cannot be woken", False
        lines.append(text.one_line(f"{os.path.basename(found.cwd)} ({text.short_id(found.session)}) {words}.", 400))
    if all_can_wake:
        return Verdict("sessions", OK, "\n".join(lines))
    cure = "After set-up, restart each that began without them with `claude --continue`."
    return Verdict("sessions", WARNING, "\n".join(lines), cure)


def _log(home: Home) -> Verdict:
    since = time.time() - _RECENT_SECONDS
    try:
        with open(home.log, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL))
            tail = file.read().decode(errors="replace") if os.path.getmtime(home.log) > since else ""
    except OSError:
        tail = ""
    earliest = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(since))
    # Of a traceback only the last line is kept, which names the fault. A crashed worker's has no time.
    tail = re.sub(_TRACEBACK_BUT_LAST_LINE, "", tail.replace("\r\n", "\n"))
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
