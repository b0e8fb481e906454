"""The monitor under a heavy flow of calls, and the cost of refreshing a very long session."""

import random
import shutil
import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.bench import PITBOARD, Bench, Figure
from benchmarks.monitor import Terminal, live_agent
from tests.logs import Transcript, use

_SECONDS = 15
_ALREADY_SECONDS = 900  # the flow has been going on this long, so that there is a past to be tempted to read again
_LONG_SESSION = 10_000  # calls
_CALLS_BETWEEN_COMPACTIONS = 500


def _work(log: Transcript, at: float, read: int = 30_000) -> None:
    log.call(tool := use("Bash", command="make"), read=read, at=at)
    log.result(tool, "ok " * 100, at=at)


def _monitor(bench: Bench, logs: list[Transcript], rate: int) -> Terminal:
    now = time.time()
    for number in range(_ALREADY_SECONDS * rate):
        _work(logs[number % len(logs)], now - _ALREADY_SECONDS + number / rate)
    bench.run([*PITBOARD, "ingest"], CLAUDE_CONFIG_DIR=f"{bench.history},{bench.live}")
    terminal = Terminal(bench, PITBOARD)
    terminal.read(60, until="Task")
    terminal.read(3)
    return terminal


def _share_of_a_core(terminal: Terminal, logs: list[Transcript], rate: int) -> float:
    dice, began, before = random.Random(1), time.monotonic(), terminal.cpu_seconds
    for number in range(_SECONDS * rate):
        _work(dice.choice(logs), time.time(), dice.randrange(30_000, 60_000))
        terminal.read(began + (number + 1) / rate - time.monotonic())
    return (terminal.cpu_seconds - before) / (time.monotonic() - began) * 100


def _subagents(bench: Bench) -> Iterator[Figure]:
    parent = live_agent(bench, 0)
    logs = [parent.subagent(f"a{number}", "Explore", f"Look at part {number}") for number in range(300)]
    with closing(_monitor(bench, logs, 10)) as terminal:
        yield Figure("300 subagents at 10 calls a second", _share_of_a_core(terminal, logs, 10), "% of a core", 15, 5)
        terminal.press("\r")
        terminal.read(3)
        yield Figure("The same, with their session open", _share_of_a_core(terminal, logs, 10), "% of a core", 25, 10)


def _sessions(bench: Bench) -> Iterator[Figure]:
    logs = [live_agent(bench, number) for number in range(200)]
    with closing(_monitor(bench, logs, 40)) as terminal:
        yield Figure("200 sessions at 40 calls a second", _share_of_a_core(terminal, logs, 40), "% of a core", 30, 15)


def _long_session(bench: Bench) -> Iterator[Figure]:
    """All the processor time that one more call costs the monitor, from reading the line to drawing it."""
    log, now = Transcript(bench.live, cwd="/home/dev/long", at=time.time() - _LONG_SESSION - 10), time.time()
    for number in range(_LONG_SESSION):
        if number % 25 == 0:
            log.prompt(f"Task {number}", at=now - _LONG_SESSION + number)
        if number and number % _CALLS_BETWEEN_COMPACTIONS == 0:
            log.compact()
        _work(log, now - _LONG_SESSION + number, 30_000 + number % _CALLS_BETWEEN_COMPACTIONS * 300)
    log.register()
    with closing(_monitor(bench, [log], 0)) as terminal:
        terminal.press("\r")
        terminal.read(5)
        before, rounds = terminal.cpu_seconds, 10
        for number in range(rounds):
            _work(log, time.time(), 181_000 + number * 1000)
            terminal.read(1)
        seconds = (terminal.cpu_seconds - before) / rounds
    yield Figure(f"Refreshing the view of a {_LONG_SESSION:,}-call session", seconds, "s", 0.1, 1 / 60)


def measure(bench: Bench) -> Iterator[Figure]:
    """Each starts from the history alone, so that the calls of one do not weigh on the next."""
    pristine = bench.folder / "pristine"
    shutil.copytree(bench.home, pristine, dirs_exist_ok=True)
    for part in (_subagents, _sessions, _long_session):
        bench.forget()
        shutil.copytree(pristine, bench.home)
        yield from part(bench)
    shutil.rmtree(pristine)
