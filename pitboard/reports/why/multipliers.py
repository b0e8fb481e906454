"""What makes the same work dearer or quicker to drain a plan: the model, the effort, and agents side by side."""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby, pairwise
from operator import sub
from typing import NamedTuple

from pitboard.providers.registry import model_label
from pitboard.reports.threads import Thread
from pitboard.usage.model_names import family

NO_EFFORT = "not logged"
_PAUSE = 300  # an agent that makes no call for longer has stopped working


class Setting(NamedTuple):
    model: str
    effort: str
    fast: bool


class Peak(NamedTuple):
    agents: int
    at: float | None


class Multipliers:
    def __init__(self) -> None:
        self._costs: dict[tuple[str, str, bool], float] = defaultdict(float)
        self._spells: list[tuple[float, float, bool]] = []  # of unbroken work, and whether a subagent's

    def add(self, thread: Thread) -> None:
        calls = thread.calls
        settings = list(zip(calls.model, calls.effort, calls.fast, strict=True))
        done = thread.first
        for setting, run in groupby(settings[done:]):
            began, done = done, done + len(list(run))
            self._costs[setting] += sum(thread.costs[began:done])
        if not thread.is_side:
            times = calls.at[thread.first :]
            pauses = [index for index, wait in enumerate(map(sub, times[1:], times), 1) if wait > _PAUSE]
            for began, ended in pairwise([0, *pauses, len(times)]):
                self._spells.append((times[began], times[ended - 1], thread.is_subagent))

    def _by(self, key: Callable[[Setting], str]) -> dict[str, float]:
        costs: dict[str, float] = defaultdict(float)
        for setting, cost in self._costs.items():
            costs[key(Setting(*setting))] += cost
        return dict(sorted(costs.items(), key=lambda item: -item[1]))

    def by_model(self) -> dict[str, float]:
        return self._by(lambda setting: model_label(setting.model))

    def by_effort(self) -> dict[str, float]:
        return self._by(lambda setting: setting.effort or NO_EFFORT)

    def opus_cost(self) -> float:
        return self._by(lambda setting: family(setting.model)).get("opus", 0)

    def fast_cost(self) -> float:
        return sum(cost for setting, cost in self._costs.items() if Setting(*setting).fast)

    def peak(self, with_subagents: bool) -> Peak:
        spells = [
            (start, end) for start, end, is_subagent in self._spells if start and (with_subagents or not is_subagent)
        ]
        working, peak = 0, Peak(0, None)
        for at, ends in sorted(edge for start, end in spells for edge in ((start, False), (end, True))):
            working += -1 if ends else 1
            if working > peak.agents:
                peak = Peak(working, at)
        return peak
