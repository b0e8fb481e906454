"""Reports beside ccusage's."""

import json
import math
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import psutil

from benchmarks.bench import PITBOARD, Bench, Figure, medians
from benchmarks.corpus import iso
from pitboard.ledger.partial import is_partial
from pitboard.support.home import Home

CCUSAGE = "ccusage@20.0.24"
_ROUNDS = 7
_WEEK = 7 * 86_400


def install_ccusage(folder: Path) -> list[str]:
    program = folder / "node_modules" / ".bin" / "ccusage"
    if not program.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, CCUSAGE], check=True)
    return [str(program), "claude", "daily", "--offline", "--json"]


def _wait_for_background(bench: Bench) -> None:
    """Wait until the scan that a command has left to the background is over, so that it slows no other measure."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "ingest" in process.cmdline() and process.environ().get("PITBOARD_HOME") == str(bench.home):
                while process.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.05)


def measure(bench: Bench, ccusage: list[str]) -> Iterator[Figure]:
    # This is `--since 7d` as of the history's end, so that a history which is kept has the same week in every run.
    week = [
        *PITBOARD,
        "report",
        "--json",
        "--since",
        iso(datetime.fromisoformat(bench.truth["end"]).timestamp() - _WEEK),
    ]

    def peer() -> float:
        run = bench.run(ccusage)
        # On real logs it counts a few repeated lines twice.
        if not math.isclose(
            json.loads(run.output)["totals"]["outputTokens"], bench.truth["output_tokens"], rel_tol=0.01
        ):
            raise SystemExit("ccusage did not read the whole history.")
        return run.seconds

    def first_week() -> float:
        bench.forget()
        run = bench.run(week)
        _wait_for_background(bench)
        if is_partial(Home(str(bench.home))):
            raise SystemExit("The background did not read the rest of the history.")
        bench.report()
        first, later = (json.loads(each.output)["totals"] for each in (run, bench.run(week)))
        if not all(math.isclose(first[name], later[name]) for name in later):
            raise SystemExit("The first report on a week is not that of the full ledger.")
        return run.seconds

    def first() -> float:
        bench.forget()
        seconds = bench.report().seconds
        _wait_for_background(bench)
        return seconds

    def analysis(arguments: tuple[str, ...]) -> float:
        return bench.run([*PITBOARD, *arguments, "--json"]).seconds

    measures: list[tuple[str, Callable[[], float], float, float | None]] = [
        ("First report --since 7d", first_week, 0.8, 0.5),
        ("First full report", first, 1.7, 0.8),
        ("Later report", lambda: bench.report().seconds, 0.15, 0.08),
        ("Later replay", partial(analysis, ("replay",)), 1, 0.5),
        ("why --since all", partial(analysis, ("why", "--since", "all")), 1, None),
    ]
    projects = json.loads(bench.run([*PITBOARD, "report", "--json", "--by", "project"]).output)["rows"]
    if len(projects) > 1:
        compare = ("compare", "--projects", projects[0]["key"], projects[1]["key"])
        measures.append(("compare --projects", partial(analysis, compare), 1, None))
    _wait_for_background(bench)
    times = medians(_ROUNDS, peer=peer, **{name: timed for name, timed, _, _ in measures})
    for name, _, must, aim in measures:
        detail = f"{times[name]:.2f} s against {times['peer']:.2f} s"
        yield Figure(name, times[name] / times["peer"], "× ccusage", must, aim, detail)
