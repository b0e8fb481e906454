"""Every scenario under every brake, and what they add up to."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Figure
from benchmarks.pacing import work
from benchmarks.pacing.simulation import AGENTS, Brake, Outcome, Scenario, Simulation, plan_size_for
from pitboard.support.priority import Priority

_DEMANDS = (0.5, 1, 2, 3)
_READ_WEIGHTS = (0, 0.011, 0.1, 1)
_PLANS = ((8, 3), (40, 1))  # windows in a week, and weeks to run: first the week is the tighter, then the five hours
_ALWAYS = (Brake.NONE, Brake.EXACT, Brake.LINE, Brake.PITBOARD)
_AT_DOUBLE_DEMAND = (Brake.PACE, Brake.RESERVE, Brake.ROTATING)


class Run(NamedTuple):
    scenario: Scenario
    brake: Brake
    outcome: Outcome
    used: float  # as a part of what could be
    of_no_brake: float  # the same, counting the reserve as usable
    work: float  # against no brake

    @property
    def rebuilt(self) -> float:
        return self.outcome.rebuilt / self.outcome.total

    @property
    def evenness(self) -> float:
        """The least that a normal agent got, as a part of the most."""
        got = [self.outcome.used[name] for name, priority in AGENTS.items() if priority is Priority.NORMAL]
        return min(got) / max(got)


def _runs(scripts: Sequence[work.Script], scenario: Scenario) -> list[Run]:
    size = plan_size_for(scripts, scenario)
    brakes = _ALWAYS + (_AT_DOUBLE_DEMAND if scenario.demand == 2 else ())
    outcomes = {brake: Simulation(scripts, scenario, brake, size).run() for brake in brakes}
    free, exact, runs = outcomes[Brake.NONE], outcomes.pop(Brake.EXACT), []
    for brake, outcome in outcomes.items():
        whole = outcome.total / free.total
        used = whole if brake in (Brake.NONE, Brake.PACE) else outcome.below_reserve / exact.below_reserve
        runs.append(Run(scenario, brake, outcome, used, whole, outcome.work / free.work))
    return runs


def simulate(sessions: Path | None = None, seed: int = 1, in_dollars: bool = False) -> list[Run]:
    scripts = work.from_logs(sessions) if sessions else work.generated()
    scenarios = [Scenario(d, w, *plan, seed, in_dollars) for d in _DEMANDS for w in _READ_WEIGHTS for plan in _PLANS]
    with ProcessPoolExecutor(2) as pool:
        return [run for runs in pool.map(partial(_runs, scripts), scenarios) for run in runs]


def of(runs: Sequence[Run]) -> Iterator[Figure]:
    """The worst over all scenarios."""
    ours = [run for run in runs if run.brake is Brake.PITBOARD]
    calls = sum(run.outcome.person_calls for run in ours)
    refused = sum(run.outcome.person_refused for run in ours)
    yield Figure("pacing: high priority refused", refused, "calls", 0, detail=f"of {calls:,}")
    yield Figure("pacing: usable allowance left unused", 100 - 100 * min(run.used for run in ours), "%", 10)
    yield Figure("pacing: rebuilds caused by holds", 100 * max(run.rebuilt for run in ours), "% of spend", 2)
    held = sum(run.outcome.paced for run in ours if run.scenario.demand == 0.5)
    yield Figure("pacing: holds by pace at half demand", held, "holds", 0)


def table(runs: Sequence[Run]) -> str:
    lines = [
        "| Demand | Brake | Person refused | Usable used | Of no brake's use | Rebuilds | Holds by pace"
        " | Holds until a reset | Work done | Evenness | Low's part |",
        "|---" * 11 + "|",
    ]
    for demand in _DEMANDS:
        for brake in Brake:
            if rows := [run for run in runs if (run.scenario.demand, run.brake) == (demand, brake)]:
                cells = (
                    f"{demand}×",
                    brake,
                    sum(run.outcome.person_refused for run in rows),
                    f"{min(run.used for run in rows):.0%}",
                    f"{min(run.of_no_brake for run in rows):.0%}",
                    f"{max(run.rebuilt for run in rows):.1%}",
                    f"{sum(run.outcome.paced for run in rows):,}",
                    f"{sum(run.outcome.stopped for run in rows):,}",
                    f"{min(run.work for run in rows):.0%} to {max(run.work for run in rows):.0%}",
                    f"{min(run.evenness for run in rows):.0%}",
                    f"{max(run.outcome.used['low'] / run.outcome.total for run in rows):.0%}",
                )
                lines.append("| " + " | ".join(map(str, cells)) + " |")
    return "\n".join(lines)
