"""A history to measure on, and commands run against it in a clean environment."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

PITBOARD = (sys.executable, "-P", "-m", "pitboard")
_TOTALS = {
    "model_calls": "calls",
    "tool_calls": "tool_calls",
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}


class Figure(NamedTuple):
    measure: str
    value: float
    unit: str
    must: float | None = None
    aim: float | None = None
    detail: str = ""

    @property
    def missed(self) -> bool:
        return self.must is not None and self.value > self.must

    def __str__(self) -> str:
        verdict = "" if self.must is None else "MISSED" if self.missed else "met"
        verdict = "aim met" if self.aim is not None and self.value <= self.aim else verdict
        return f"{self.measure:<46}{self.value:>8.2f} {self.unit:<12}{verdict:<9}{self.detail}"


class Run(NamedTuple):
    seconds: float
    output: bytes


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.history, self.home = folder, folder / "history", folder / "pitboard"
        self.live = folder / "live"  # a second Claude Code folder, so that the history stays as it was generated
        self.env = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "HOME": str(folder),
            "CLAUDE_CONFIG_DIR": str(self.history),
            "PITBOARD_HOME": str(self.home),
        }

    @property
    def truth(self) -> dict[str, Any]:
        return dict(json.loads((self.history / "truth.json").read_text()))

    def forget(self) -> None:
        for folder in (self.home, self.live):
            shutil.rmtree(folder, ignore_errors=True)

    def run(self, command: Sequence[str], input: bytes = b"", **env: str) -> Run:
        began = time.perf_counter()
        done = subprocess.run(
            command, input=input, stdout=subprocess.PIPE, env=self.env | env, cwd=self.folder, check=True
        )
        return Run(time.perf_counter() - began, done.stdout)

    def report(self) -> Run:
        """Fails unless the totals are the generator's, to the token."""
        run = self.run([*PITBOARD, "report", "--json"])
        totals, truth = json.loads(run.output)["totals"], self.truth
        if wrong := [ours for ours, theirs in _TOTALS.items() if totals[ours] != truth[theirs]]:
            raise SystemExit(f"The report is wrong in {', '.join(wrong)}.")
        return run


def medians(rounds: int, **measures: Callable[[], float]) -> dict[str, float]:
    """The measures take turns, so that a slow spell of the machine falls on all alike."""
    results = [[measure() for measure in measures.values()] for _ in range(rounds)]
    return dict(zip(measures, map(median, zip(*results, strict=True)), strict=True))
