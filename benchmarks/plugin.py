"""What the plugin adds to the real Claude Code CLI, against a mock API. The hooks are on in both arms."""

import os
import time
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

import psutil

from benchmarks.bench import Figure
from tests.e2e.in_place import Host
from tests.rig.driver import Rig, wait
from tests.rig.mock_api import Reply, Request, say, tool

_ROUNDS, _CALLS = 9, 20


def _session(rig: Rig, plugin: bool) -> tuple[float, float, float]:
    """Seconds to the first request, seconds between two calls, and megabytes."""
    rig.edit_settings(enabledPlugins={"pitboard@skills-dir": plugin})
    times: list[float] = []

    def respond(_: Request) -> Reply:
        times.append(time.perf_counter())
        return say(tool("CronList") if len(times) <= _CALLS else "done")

    rig.mock.respond = respond
    began, host = time.perf_counter(), Host(rig)
    host.submit("go")
    wait(lambda: any(message["type"] == "result" for message in host.heard))
    time.sleep(1)
    cli = psutil.Process(host.process.pid)
    bridges = [child for child in cli.children(recursive=True) if "bridge" in child.cmdline()]
    if bool(bridges) != plugin:
        raise SystemExit("The plugin was not in the state that this arm measures.")
    size = sum(process.memory_info().rss for process in (cli, *bridges)) / 1e6
    host.process.stdin.close()
    host.process.wait()
    return times[0] - began, median(later - earlier for earlier, later in pairwise(times)), size


def measure() -> Iterator[Figure]:
    with Rig() as rig:
        rig.pitboard("setup", "--yes")
        _session(rig, True)  # fills the caches
        rounds = [(_session(rig, False), _session(rig, True)) for _ in range(_ROUNDS)]
        if os.path.getsize(rig.home / "pitboard.log"):
            raise SystemExit(f"The plugin failed: {(rig.home / 'pitboard.log').read_text()}")
    measures = (("a start", 1, "s", 0.2), ("a call", 1000, "ms", 20), ("memory", 1, "MB", 40))
    for n, (name, scale, unit, bound) in enumerate(measures):
        without, added = median(off[n] for off, _ in rounds), median(on[n] - off[n] for off, on in rounds)
        detail = f"{1 + added / without:.2f}× the {without * scale:.3g} {unit} without it"
        yield Figure(f"the plugin adds to {name}", added * scale, unit, bound, detail=detail)
