"""What set-up costs an agent, in the real Claude Code CLI against a mock API."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from statistics import mean, median
from typing import NamedTuple

import psutil

from benchmarks.bench import Figure
from pitboard.control import tasks
from pitboard.ledger import plan_weights
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.usage.plan import PlanAccount
from tests.e2e.in_place import Host
from tests.e2e.test_pacing import Meter
from tests.plans import use_windows
from tests.rig.driver import Rig, wait
from tests.rig.mock_api import Reply, Request, say, tool

_ROUNDS, _CALLS = 9, 20


class _Cost(NamedTuple):
    start: float  # seconds to the first request
    round: float  # the median of the seconds between two calls
    mean_round: float
    megabytes: float  # of the CLI and its bridge


def _session(rig: Rig, has_bridge: bool, counts_task: bool = False) -> _Cost:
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
    bridges = []
    for child in cli.children(recursive=True):
        with suppress(psutil.Error):
            if "bridge" in child.cmdline():
                bridges.append(child)
    if bool(bridges) != has_bridge:
        raise SystemExit("The plugin was not in the state that this arm measures.")
    if counts_task:
        _require_counted_task(Home(str(rig.home)), host.heard[-1]["session_id"])
    size = sum(process.memory_info().rss for process in (cli, *bridges)) / 1e6
    host.process.stdin.close()
    host.process.wait()
    rounds = [later - earlier for earlier, later in pairwise(times)]
    return _Cost(times[0] - began, median(rounds), mean(rounds), size)


def _require_counted_task(home: Home, session: str) -> None:
    weights = plan_weights.of_session(home, Config(), PlanAccount("claude", ""), session, time.time())
    if not weights or not weights.scales or not tasks.load(home, session):
        raise SystemExit("The task budget did not count calls against a known scale.")


def _with_plugin(rig: Rig, is_enabled: bool) -> _Cost:
    rig.edit_settings(enabledPlugins={"pitboard@skills-dir": is_enabled})
    return _session(rig, has_bridge=is_enabled)


def _give_a_plan(rig: Rig) -> None:
    """Subscribe, with two earlier windows from which Pitboard fits the plan's scale."""
    Meter(rig, percent=10, resets_in=4 * 3600)
    use_windows(rig.config, time.time() - 3600, read_weight=0.1, home=Home(str(rig.home)))
    rig.pitboard("ingest")


def _against_bare(name: str, bare: list[_Cost], ours: list[_Cost]) -> Iterator[Figure]:
    without, cost = (_Cost(*map(median, zip(*arm, strict=True))) for arm in (bare, ours))
    detail = f"{cost.round * 1000:.0f} ms against {without.round * 1000:.0f} ms"
    detail += f"; the means are {cost.mean_round * 1000:.0f} and {without.mean_round * 1000:.0f} ms"
    yield Figure(f"A round of one tool, {name}", cost.round / without.round, "× none", 2.5, 1.5, detail)
    yield Figure("  set-up adds to a start", cost.start - without.start, "s", detail=f"of {without.start:.2f} s")
    added = cost.megabytes - without.megabytes
    yield Figure("  set-up adds to memory", added, "MB", detail=f"of {without.megabytes:.0f} MB")


def measure() -> Iterator[Figure]:
    with Rig() as bare, Rig() as bare_on_plan, Rig() as rig, Rig() as on_plan:
        Meter(bare_on_plan, percent=10, resets_in=4 * 3600)
        for each in (rig, on_plan):
            each.pitboard("setup", "--yes")
        _give_a_plan(on_plan)
        arms = {
            "bare": lambda: _session(bare, has_bridge=False),
            "hooks": lambda: _with_plugin(rig, False),
            "plugin": lambda: _with_plugin(rig, True),
            "bare on a plan": lambda: _session(bare_on_plan, has_bridge=False),
            "on a plan": lambda: _session(on_plan, has_bridge=True, counts_task=True),
        }
        rounds = [{name: arm() for name, arm in arms.items()} for _ in range(1 + _ROUNDS)]
        for each in (rig, on_plan):
            if os.path.getsize(each.home / "pitboard.log"):
                raise SystemExit(f"The plugin failed: {(each.home / 'pitboard.log').read_text()}")
    costs = {name: [each[name] for each in rounds[1:]] for name in arms}  # The first round fills the caches.
    yield from _against_bare("with no plan", costs["bare"], costs["plugin"])
    yield from _against_bare("on a plan", costs["bare on a plan"], costs["on a plan"])
    bare_round, hooks_round = (median(cost.round for cost in costs[name]) for name in ("bare", "hooks"))
    yield Figure("A round, with hooks alone", hooks_round / bare_round, "× none", detail=f"{hooks_round * 1000:.0f} ms")
    measures = (
        ("a start", "start", 1, "s", 0.2),
        ("a call", "round", 1000, "ms", 20),
        ("memory", "megabytes", 1, "MB", 40),
    )
    for name, field, scale, unit, bound in measures:
        pairs = zip(costs["hooks"], costs["plugin"], strict=True)
        added = median(getattr(on, field) - getattr(off, field) for off, on in pairs)
        yield Figure(f"Beside hooks, the plugin adds to {name}", added * scale, unit, bound)
