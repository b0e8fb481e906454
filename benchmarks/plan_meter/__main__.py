"""Try the weights, the fit and automatic rotation under a simulated meter. Exits 1 if a figure misses its bound."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.bench import Figure
from benchmarks.plan_meter import meter
from benchmarks.plan_meter.long_conversations import stitched
from benchmarks.plan_meter.meter import Script, Window
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.replay import policies
from pitboard.reports.replay.conversation import Conversation
from pitboard.reports.replay.simulation import Simulation
from pitboard.reports.replay.trial import history_in
from pitboard.reports.threads import sessions_in
from pitboard.support.config import Config, Plan
from pitboard.support.home import Home
from pitboard.usage.plan_change import Cause, find_change
from pitboard.usage.weights import PlanWeights, ReadWeight, weight

READ_WEIGHTS = (0, 0.004, 0.011, 0.024, 0.1, 1)
_FITTED_AFTER = 3  # windows
_SHARE_SECONDS = 1800  # as on the board
_STEADY_WINDOWS = 30
_BEFORE_SHRINKING = 12
_SMALLEST_SAVING = 0.02  # Below this, a part of the saving says nothing.
_FEWEST_CALLS = 5


def share_errors(window: Window, weights: PlanWeights, read_weight: float) -> Iterator[float]:
    """Yield how many points each agent's share is off, in each half hour of the window."""
    for half_hour in {call.at // _SHARE_SECONDS for call in window.calls}:
        calls = [call for call in window.calls if call.at // _SHARE_SECONDS == half_hour]
        shown, true = sum(map(weights.of, calls)), sum(weight(call, read_weight) for call in calls)
        for agent in {call.agent for call in calls}:
            own = [call for call in calls if call.agent == agent]
            yield 100 * abs(sum(map(weights.of, own)) / shown - sum(weight(call, read_weight) for call in own) / true)


def rotation_change(conversations: Sequence[Conversation], believed: ReadWeight, read_weight: float) -> float:
    """Return the change in the plan's true use under the default budgets, against Claude Code as shipped."""
    config = Config()
    shipped = rotated = 0.0
    for each in conversations:
        each.plan = PlanWeights(believed)
        actual = weight(each.thread.spend(), read_weight)
        shipped += actual + weight(Simulation(policies.AS_SHIPPED, config).run(each), read_weight)
        rotated += actual + weight(Simulation(policies.own(config), config, on_a_plan=True).run(each), read_weight)
    return rotated / shipped - 1


def reports_a_change(seen: Sequence[Window]) -> bool:
    weights = meter.fitted(seen)
    change = find_change([window.work(weights) for window in seen], meter.loads_of(seen), weights.read)
    return bool(change and change.cause is Cause.PLAN)


def windows_until_reported(scripts: Sequence[Script], read_weight: float, seed: int) -> float:
    seen = list(islice(meter.windows(scripts, read_weight, seed, _BEFORE_SHRINKING), _BEFORE_SHRINKING + 10))
    return next((later for later in range(1, 11) if reports_a_change(seen[: _BEFORE_SHRINKING + later])), float("inf"))


def spread(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def figures(scripts: Sequence[Script], real: Sequence[Conversation], seeds: range) -> Iterator[Figure]:
    """Print a row for each true weight, with the median and the range over the seeds, and yield the worst figures."""
    assumed = ReadWeight.assumed("claude")
    long = {seed: stitched(real, seed) for seed in seeds}
    print(
        "| True weight | Fitted | Shares within 7 points | Real, first day | Real, fitted | Long, first day"
        " | Long, fitted | Long, weights known | Windows to report | False reports |\n" + "|---" * 10 + "|"
    )
    off, rises, missed, delays, false_reports = [], [], [], [], 0
    for true in READ_WEIGHTS:
        known = ReadWeight.from_config(Plan(cache_read_weight=true))
        assert known
        steady = {seed: list(islice(meter.windows(scripts, true, seed), _STEADY_WINDOWS)) for seed in seeds}
        fits = {seed: meter.fitted(steady[seed][:_FITTED_AFTER]) for seed in seeds}
        errors = [list(share_errors(steady[seed][_FITTED_AFTER], fits[seed], true)) for seed in seeds]
        within = [sum(error <= 7 for error in each) / len(each) for each in errors]
        real_first = rotation_change(real, assumed, true)
        real_fitted = [rotation_change(real, fits[seed].read, true) for seed in seeds]
        first = [rotation_change(long[seed], assumed, true) for seed in seeds]
        later = [rotation_change(long[seed], fits[seed].read, true) for seed in seeds]
        ideal = [rotation_change(long[seed], known, true) for seed in seeds]
        delay = [windows_until_reported(scripts, true, seed) for seed in seeds]
        wrong = sum(reports_a_change(each[:end]) for each in steady.values() for end in range(1, len(each) + 1))
        cells = [true, spread([each.read.value for each in fits.values()], ".2g"), spread(within, ".0%")]
        cells += [f"{real_first:+.1%}", *(spread(each, "+.1%") for each in (real_fitted, first, later, ideal))]
        print("| " + " | ".join(map(str, [*cells, spread(delay, ".0f"), wrong])) + " |", flush=True)
        off.append(sum(error > 7 for each in errors for error in each) / sum(map(len, errors)))
        rises += [real_first, *real_fitted, *first, *later]
        if -sum(ideal) / len(ideal) >= _SMALLEST_SAVING:
            missed.append(1 - sum(later) / sum(ideal))
        delays += delay
        false_reports += wrong
    windows = len(READ_WEIGHTS) * len(seeds) * _STEADY_WINDOWS
    yield Figure("plan: shares off by over 7 points", 100 * max(off), "%", 10)
    yield Figure("plan: worst rise from automatic rotation", 100 * max(rises), "%", 2)
    yield Figure("plan: saving missed once fitted", 100 * max(missed), "%", 20)
    yield Figure("plan: windows to report a shrunken plan", max(delays), "windows", 5)
    yield Figure("plan: false reports", 100 * false_reports / windows, "in 100", 1, detail=f"of {windows:,} windows")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plan_meter", description=__doc__)
    parser.add_argument("sessions", help="a folder of Claude Code's logs")
    parser.add_argument("--first-seed", type=int, default=1, help="ten seeds are run, from this one on")
    args = parser.parse_args()
    with TemporaryDirectory() as home:
        workspace = Workspace.open([args.sessions], Home(home), Config()).refresh()
        workspace.prices = workspace.prices.of_todays_models()
        scripts = [meter.script_of(threads) for _, threads in sessions_in(workspace, Scope(), tools=False)]
        scripts = [script for script in scripts if len(script) >= _FEWEST_CALLS]
        real = history_in(workspace, Scope()).conversations
        found = list(figures(scripts, real, range(args.first_seed, args.first_seed + 10)))
    print("", *found, sep="\n")
    return any(figure.missed for figure in found)


if __name__ == "__main__":
    sys.exit(main())
