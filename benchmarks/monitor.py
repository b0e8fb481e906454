"""The monitor as a process on a terminal, judged by the bytes that it writes there."""

import os
import random
import select
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

import psutil
from ptyprocess import PtyProcess

from benchmarks.bench import PITBOARD, Bench, Figure, medians
from tests.logs import Transcript, use

_SESSIONS = 20
_IDLE_SECONDS = 120
_DAY_OF_CALLS = 24 * 60 * _SESSIONS  # a call a minute from each
_BARE_APP = """
from textual.app import App
from textual.widgets import Static

class Bare(App):
    def compose(self):
        yield Static("Task")

Bare().run()
"""


class Terminal:
    def __init__(self, bench: Bench, command: Sequence[str]) -> None:
        env = bench.env | {"CLAUDE_CONFIG_DIR": f"{bench.history},{bench.live}"}
        self._child = PtyProcess.spawn(list(command), cwd=bench.folder, env=env, dimensions=(50, 160))
        self.process = psutil.Process(self._child.pid)

    def read(self, seconds: float, until: str | None = None) -> None:
        deadline, seen = time.monotonic() + seconds, b""
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._child.fd], [], [], left)[0]:
                seen = seen[-100:] + os.read(self._child.fd, 1 << 16)
                if until and until.encode() in seen:
                    return
        if until:
            raise SystemExit(f"The screen never showed {until!r}.")

    def press(self, keys: str) -> None:
        self._child.write(keys.encode())

    @property
    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    @property
    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:4]))

    def close(self) -> None:
        self._child.close(force=True)


def _start_time() -> dict[str, str]:
    """As Claude Code's registry gives it on Linux."""
    if sys.platform != "linux":
        return {}
    return {"procStart": Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]}


def live_agent(bench: Bench, number: int) -> Transcript:
    log = Transcript(bench.live, cwd=f"/home/dev/p{number}")
    log.prompt(f"Task {number}", at=time.time())
    log.call(at=time.time())
    log.register(**_start_time())
    return log


def _start(bench: Bench) -> Figure:
    def seconds(command: Sequence[str]) -> float:
        began = time.perf_counter()
        with closing(Terminal(bench, command)) as terminal:
            terminal.read(60, until="Task")
            return time.perf_counter() - began

    times = medians(11, bare=lambda: seconds([sys.executable, "-c", _BARE_APP]), ours=lambda: seconds(PITBOARD))
    detail = f"{times['ours']:.2f} s against {times['bare']:.2f} s"
    return Figure("Monitor start to real data", times["ours"] / times["bare"], "× bare app", 1.5, 1.2, detail)


def _latency(terminal: Terminal, agents: list[Transcript]) -> Figure:
    dice, delays = random.Random(1), []
    for thousands in range(700, 900):  # a context size that nothing else on the screen shows
        terminal.read(dice.uniform(0.05, 0.3))
        began = time.perf_counter()
        dice.choice(agents).call(input=0, write=0, read=thousands * 1000, at=time.time())
        terminal.read(30, until=f"{thousands}k")
        delays.append(time.perf_counter() - began)
    detail = f"median {median(delays):.3f} s"
    return Figure("Appended call to screen, 95th percentile", quantiles(delays, n=20)[-1], "s", 0.3, 0.1, detail)


def _idle(terminal: Terminal) -> Iterator[Figure]:
    terminal.read(10)
    before = terminal.cpu_seconds
    terminal.read(_IDLE_SECONDS)
    yield Figure("Idle CPU", (terminal.cpu_seconds - before) / _IDLE_SECONDS * 100, "% of a core", 1, 0.3)
    yield Figure("Resident memory", terminal.megabytes, "MB", 100, 50)


def _day(bench: Bench, terminal: Terminal, agents: list[Transcript]) -> Figure:
    """Each agent gives way to a new session every 60 calls."""
    sizes = []
    for call in range(_DAY_OF_CALLS):
        turn, number = divmod(call, _SESSIONS)
        if turn % 60 == 59:
            agents[number].register().unlink()
            agents[number] = live_agent(bench, number)
        agents[number].call(tool := use("Bash", command=f"make {call}"), read=20_000 + call % 9000, at=time.time())
        agents[number].result(tool, "ok " * 300, at=time.time())
        if not number:
            terminal.read(0.1)
        if (call + 1) % (_DAY_OF_CALLS // 4) == 0:
            sizes.append(terminal.megabytes)
    detail = ", ".join(f"{size:.0f}" for size in sizes) + " MB by quarter"
    return Figure(f"Memory over a day of {_DAY_OF_CALLS:,} calls", sizes[-1] / sizes[0], "× first", 1.1, None, detail)


def measure(bench: Bench, day: bool) -> Iterator[Figure]:
    shutil.rmtree(bench.live, ignore_errors=True)
    agents = [live_agent(bench, number) for number in range(_SESSIONS)]
    bench.run([*PITBOARD, "ingest"], CLAUDE_CONFIG_DIR=f"{bench.history},{bench.live}")
    yield _start(bench)
    with closing(Terminal(bench, PITBOARD)) as terminal:
        terminal.read(60, until="Task")
        terminal.read(5)
        yield _latency(terminal, agents)
        yield from _idle(terminal)
        if day:
            yield _day(bench, terminal, agents)
