"""A monitor with ten hosts behind a real sshd on loopback."""

import json
import os
import random
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median, quantiles

import psutil

from benchmarks.bench import PITBOARD, Bench, Figure
from benchmarks.monitor import Terminal
from tests.network.histories import reading
from tests.network.sshd import Machine, sshd

_HOSTS = 10
_IDLE_SECONDS = 60
_SESSIONS_A_HOST, _CALLS_A_SESSION = 20, 100
_WEEK, _WINDOW = 7 * 86_400, 5 * 3600


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _write_week(machine: Machine, number: int, now: float) -> None:
    """Codex's calls, since each brings a reading. All hosts draw on one plan, so one meter is fitted to them all."""
    for session in range(_SESSIONS_A_HOST):
        began = now - 1500 - number * 60 - session * _WEEK / _SESSIONS_A_HOST
        (log := machine.rollout(at=began)).prompt("Task")
        for at in range(int(began), int(began) + _CALLS_A_SESSION * 10, 10):
            left = (int(now) + 3600 - at) % _WINDOW
            reading(log, round(60 * (1 - left / _WINDOW)), at + left, at)
        log.add("event_msg", type="task_complete")


def measure(bench: Bench) -> Iterator[Figure]:
    shutil.rmtree(folder := bench.folder / "hosts", ignore_errors=True)
    folder.mkdir(parents=True)
    laptop, machines = Bench(folder / "laptop"), [Machine(folder / f"host{n}") for n in range(_HOSTS)]
    now = time.time()
    for number, machine in enumerate(machines):
        _write_week(machine, number, now)
    logs = [machine.transcript(cwd=f"/srv/p{n}", at=time.time()) for machine in machines for n in range(2)]
    for log in logs:
        log.prompt("Task"), log.call(at=time.time()), log.register()
    laptop.home.mkdir(parents=True)
    (laptop.home / "config.toml").write_text("".join(machine.config for machine in machines))
    with sshd(folder) as server:
        laptop.env["PATH"] = f"{server.bin}{os.pathsep}{laptop.env['PATH']}"
        with closing(Terminal(laptop, PITBOARD)) as terminal:
            terminal.read(120, until=f"{len(logs)} working")
            terminal.read(10)
            if len(json.loads(laptop.run([*PITBOARD, "status", "--json"]).output)["plan"]) != 1:
                raise SystemExit("The hosts do not share one meter.")
            dice, delays = random.Random(1), []
            for thousands in range(100, 160):
                terminal.read(dice.uniform(0.1, 0.4))
                began = time.perf_counter()
                dice.choice(logs).call(input=0, write=0, read=thousands * 1000, at=time.time())
                terminal.read(30, until=f"{thousands}k")
                delays.append(time.perf_counter() - began)
            detail = f"median {median(delays):.3f} s"
            yield Figure("Call on one of ten hosts to screen, 95th", quantiles(delays, n=20)[-1], "s", 1, 0.3, detail)
            terminal.read(15)
            here, there = [terminal.process, *terminal.process.children()], server.remote_ends()
            before = _cpu_seconds(here), _cpu_seconds(there)
            terminal.read(_IDLE_SECONDS)
            ours, theirs = (
                (_cpu_seconds(each) - was) / _IDLE_SECONDS * 100
                for each, was in zip((here, there), before, strict=True)
            )
            yield Figure(
                "Idle CPU with ten hosts, with their ssh", ours, "% of a core", 2, 1, f"{terminal.megabytes:.0f} MB"
            )
            size = median(process.memory_info().rss for process in there) / 1e6
            yield Figure("Idle CPU of the end on a host", theirs / len(there), "% of a core", 1, 0.3, f"{size:.0f} MB")
