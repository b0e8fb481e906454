"""Reports beside ccusage's."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import PITBOARD, Bench, Figure, medians

CCUSAGE = "ccusage@20.0.24"
_ANALYSES = (("why", "--since", "all"), ("replay",), ("compare", "--projects", "api", "web"))


def install_ccusage(folder: Path) -> list[str]:
    program = folder / "node_modules" / ".bin" / "ccusage"
    if not program.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, CCUSAGE], check=True)
    return [str(program), "claude", "daily", "--offline", "--json"]


def measure(bench: Bench, ccusage: list[str]) -> Iterator[Figure]:
    def peer() -> float:
        run = bench.run(ccusage)
        if json.loads(run.output)["totals"]["outputTokens"] != bench.truth["output_tokens"]:
            raise SystemExit("ccusage did not read the whole history.")
        return run.seconds

    def first() -> float:
        bench.forget()
        return bench.report().seconds

    def analysis(arguments: tuple[str, ...]) -> float:
        return bench.run([*PITBOARD, *arguments, "--json"]).seconds

    analyses = {" ".join(arguments): partial(analysis, arguments) for arguments in _ANALYSES}
    times = medians(7, peer=peer, first=first, later=lambda: bench.report().seconds, **analyses)
    targets = [("first", "First full report", 1.2, 0.8), ("later", "Later report", 0.15, 0.1)]
    for key, name, must, aim in [*targets, *((name, name, 1, None) for name in analyses)]:
        detail = f"{times[key]:.2f} s against {times['peer']:.2f} s"
        yield Figure(name, times[key] / times["peer"], "× ccusage", must, aim, detail)
