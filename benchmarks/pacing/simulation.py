"""One person and four unattended agents on one plan, call by call."""

import heapq
import random
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from math import floor, inf
from typing import NamedTuple

from benchmarks.pacing.work import Script, Task, Turn
from pitboard.control.pacing import decision, model
from pitboard.control.pacing.decision import Caller, HoldReason, Wait, WarmCache
from pitboard.parsers.events import Call, Reading
from pitboard.providers.hooks import Pending
from pitboard.support.config import Plan, RotationSettings
from pitboard.support.priority import Priority
from pitboard.usage import weight_fit
from pitboard.usage.payback import payback, restart_size
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Price, Rates
from pitboard.usage.weight_fit import Loads, TimedLoad
from pitboard.usage.weights import ReadWeight

HOUR, DAY, WEEK = 3600, 86_400, 604_800
FIVE_HOURS, SEVEN_DAYS = 300, 10_080
RESERVE = 0.2
PERSON = "person"
AGENTS = {"a": Priority.NORMAL, "b": Priority.NORMAL, "c": Priority.NORMAL, "low": Priority.LOW}
_PRICE = Price(4, 20, 0.2, 5, 8).rates()  # Opus 5.5
_CALLS_A_WINDOW = 800  # calls of average weight that fill the 5-hour window
_LATEST_READING = 60
_RECHECK_SECONDS = 240
_REFIT_SECONDS = 12 * HOUR
_ACCOUNT = PlanAccount("claude")
_ROTATION = RotationSettings()
_RESTART = restart_size(None, _ROTATION)

Process = Generator[float, None, None]  # yields the times at which it goes on


class Brake(StrEnum):
    NONE = "no brake"
    LINE = "one pace line"
    PITBOARD = "pace and reserve"
    PACE = "pace alone"
    RESERVE = "reserve alone"
    ROTATING = "pace, reserve and rotation"
    EXACT = "exact stop"  # at the reserve, by the true meter: the most that a reserve lets anyone use


_PLANS = {
    Brake.PITBOARD: Plan(pace=True, reserve=RESERVE),
    Brake.ROTATING: Plan(pace=True, reserve=RESERVE),
    Brake.PACE: Plan(pace=True),
    Brake.RESERVE: Plan(reserve=RESERVE),
}


class Scenario(NamedTuple):
    demand: float  # as a multiple of what the tighter window allows
    read_weight: float  # of a cached token on the meter, as a part of an uncached one
    week_in_windows: float  # how many full 5-hour windows fill the week
    weeks: float
    seed: int = 1
    in_dollars: bool = False  # Pacing counts API prices, and neither weighs nor fits.


@dataclass
class Outcome:
    used: Counter[str] = field(default_factory=Counter)  # weight on the meter, by agent
    below_reserve: float = 0  # the part of that which was spent before either window reached its reserve
    work: float = 0  # the weight that the finished calls have when nothing disturbs them
    rebuilt: float = 0  # weight of rebuilding caches that expired only because of a hold
    person_calls: int = 0
    person_refused: int = 0
    paced: int = 0  # holds by pace
    stopped: int = 0  # holds until a reset

    @property
    def total(self) -> float:
        return sum(self.used.values())


@dataclass
class _Window:
    minutes: int
    size: float
    resets_at: float = 0
    used: float = 0
    by_person: float = 0

    def roll(self, now: float) -> None:
        """Five hours start with their first call, and weeks follow each other."""
        if now >= self.resets_at:
            start = now if self.minutes == FIVE_HOURS else now // WEEK * WEEK
            self.resets_at, self.used, self.by_person = start + self.minutes * 60, 0, 0


@dataclass
class _Thread:
    agent: str
    parent: "_Thread | None" = None
    cached: int = 0
    called_at: float = -inf
    dropped: int = 0  # tokens of the script's context that rotations have removed
    calls: int = 0
    held: float = 0  # seconds since its last call

    @property
    def lifetime(self) -> int:
        return 300 if self.parent else HOUR

    def cache(self, rates: Rates) -> WarmCache:
        rebuild = self.cached * (rates.write(not self.parent) - rates.read)
        return WarmCache(self.called_at, self.lifetime, rebuild)


class Simulation:
    def __init__(self, scripts: Sequence[Script], scenario: Scenario, brake: Brake, plan_size: float) -> None:
        """`plan_size` comes from `plan_size_for`."""
        self.scripts, self.scenario, self.brake, self.plan = scripts, scenario, brake, _PLANS.get(brake)
        self.now, self.outcome, self.account = 0.0, Outcome(), model.AccountUse()
        weights = [self._task_weight(task, before) for script in scripts for task, before in _with_contexts(script)]
        calls = sum(1 + sum(map(len, turn.subagents)) for script in scripts for task in script for turn in task)
        size = sum(weights) / calls * _CALLS_A_WINDOW
        self._sizes = (size, size * scenario.week_in_windows)
        self.allowed = min(self._sizes[0] / (5 * HOUR), self._sizes[1] / WEEK)  # a second
        self.windows = [_Window(FIVE_HOURS, size * plan_size), _Window(SEVEN_DAYS, self._sizes[1] * plan_size)]
        self._unlogged: Counter[str] = Counter()  # dollars that pacing learns of only at the agent's next hold point
        self.rates = _PRICE if scenario.in_dollars else _PRICE.weighed(ReadWeight.assumed("claude").value)
        self._loads: list[TimedLoad] = []
        self._history: dict[tuple[PlanAccount, int], list[Reading]] = defaultdict(list)
        self._seen: dict[int, Reading] = {}
        self._readings: deque[tuple[float, list[Reading]]] = deque()
        self._queue: list[tuple[float, int, Process]] = []
        self._order, self._delays = count(), random.Random(scenario.seed)

    def run(self) -> Outcome:
        for process in (self._person(), self._elsewhere(), self._fitting(), *map(self._agent, AGENTS)):
            self._start(process)
        while self._queue[0][0] < self.scenario.weeks * WEEK:
            self.now, _, process = heapq.heappop(self._queue)
            if (later := next(process, None)) is not None:
                heapq.heappush(self._queue, (max(later, self.now), next(self._order), process))
        return self.outcome

    def _start(self, process: Process) -> None:
        heapq.heappush(self._queue, (self.now, next(self._order), process))

    def _weight(self, read: int, written: int, output: int) -> float:
        return self.scenario.read_weight * read + written + 5 * output

    def _task_weight(self, task: Task, before: int) -> float:
        weight = 0.0
        for turn in task:
            read, before = min(before, turn.context), turn.context
            weight += self._weight(read, turn.context - read, turn.output)
            weight += sum(self._task_weight(each, 0) for each in turn.subagents)
        return weight

    def _tasks(self, agent: str, rate: float) -> Iterator[tuple[_Thread, Task, float]]:
        """Each with the seconds until the next is due, which keep its demand at that rate. The same for every brake."""
        draw, pause = random.Random(f"{self.scenario.seed} {agent}"), 0.0
        while True:
            thread = _Thread(agent)
            for task, before in _with_contexts(draw.choice(self.scripts)):
                pause = self._task_weight(task, before if pause < HOUR else 0) / rate
                yield thread, task, pause

    def _agent(self, name: str) -> Process:
        """Tasks arrive at the rate of its demand, and queue up while it waits."""
        rate = (self.scenario.demand - 0.15) * self.allowed / len(AGENTS)
        due = random.Random(f"{self.scenario.seed} {name} start").uniform(0, HOUR)
        for thread, task, pause in self._tasks(name, rate):
            yield due
            yield from self._do(thread, task)
            due += pause

    def _person(self) -> Process:
        """Works from 9 to 18 on weekdays, and in each window wants up to the whole reserve."""
        rate = RESERVE * min(self._sizes[0] / (5 * HOUR), self._sizes[1] / (45 * HOUR))
        due = 0.0
        for thread, task, pause in self._tasks(PERSON, rate):
            while not (9 * HOUR <= due % DAY < 18 * HOUR and due % WEEK < 5 * DAY):
                due += 600
            yield due
            yield from self._do(thread, task)
            due = max(self.now + 60, due + pause)

    def _elsewhere(self) -> Process:
        """A twentieth of the plan goes on the web, in half-hour spells that no local log shows."""
        draw = random.Random(f"{self.scenario.seed} elsewhere")
        while True:
            yield self.now + draw.uniform(2, 7) * HOUR
            for _ in range(10):
                yield self.now + 180
                if not self._beyond(1 - RESERVE):  # nothing can keep it out of the reserve, so that is not tested
                    self._spend("elsewhere", 0.05 * self.allowed * 5 * HOUR / 10)

    def _fitting(self) -> Process:
        """Fit the weights as an ingest would, though far less often."""
        while self.plan and not self.scenario.in_dollars:
            yield self.now + (HOUR if self.now < DAY else _REFIT_SECONDS)
            if periods := weight_fit.periods_to_fit(self._history, _ACCOUNT):
                first = weight_fit.first_moment(periods)
                self._loads = [load for load in self._loads if load.at >= first]
                weights = weight_fit.fit("claude", periods, Loads(self._loads), self.plan)
                self.rates = _PRICE.weighed(weights.read.value)
                self.account = self.account.with_scales(weights.scales)

    def _do(self, thread: _Thread, task: Task) -> Process:
        before = thread.cached + thread.dropped
        for turn in task:
            yield from self._wait(thread, Pending.CALL)
            yield from self._call(thread, turn)
            read, before = min(before, turn.context), turn.context
            self.outcome.work += self._weight(read, turn.context - read, turn.output)
            yield self.now + turn.gap
            if turn.subagents:
                yield from self._wait(thread, Pending.LAUNCH)
                yield from self._run_subagents(thread, turn.subagents)

    def _run_subagents(self, parent: _Thread, tasks: Sequence[Task]) -> Process:
        running, began = set(range(len(tasks))), self.now

        def subagent(index: int) -> Process:
            yield from self._do(_Thread(parent.agent, parent), tasks[index])
            running.remove(index)

        for index in range(len(tasks)):
            self._start(subagent(index))
        while running:
            yield self.now + 20
        if self.brake is not Brake.NONE:  # their holds age the parent's cache too
            parent.held += max(0, self.now - began - 20 - max(sum(turn.gap for turn in task) for task in tasks))

    def _call(self, thread: _Thread, turn: Turn) -> Process:
        context = max(turn.context - thread.dropped, min(turn.context, _RESTART))
        while True:
            idle, kept = self.now - thread.called_at, min(thread.cached, context)
            read = kept if idle < thread.lifetime else 0
            weight = self._weight(read, context - read, turn.output)
            if thread.agent == PERSON and (spent := self._beyond_persons_demand(weight)):
                yield spent
            elif full := self._beyond(1):
                self.outcome.person_refused += thread.agent == PERSON
                yield full + 60
            else:
                break
        if not read and idle - thread.held < thread.lifetime:
            self.outcome.rebuilt += max(0, weight - self._weight(kept, context - kept, turn.output))
        thread.cached, thread.called_at, thread.held, thread.calls = context, self.now, 0, thread.calls + 1
        self.outcome.person_calls += thread.agent == PERSON
        self._bill(thread, read, context - read, turn.output)

    def _bill(self, thread: _Thread, read: int, written: int, output: int) -> None:
        self._spend(thread.agent, self._weight(read, written, output))
        seen = [Reading(w.minutes, w.resets_at, min(100, floor(100 * w.used / w.size)), 0) for w in self.windows]
        self._readings.append((self.now + self._delays.uniform(0, _LATEST_READING), seen))
        if self.plan:
            call = Call.of_tokens("", 0, output, read, written, 0 if thread.parent else written)
            self._unlogged[thread.agent] += self.rates.cost(call).total
            self._loads.append(TimedLoad(self.now, *_PRICE.load(call)))

    def _spend(self, who: str, weight: float) -> None:
        self.outcome.used[who] += weight
        self.outcome.below_reserve += 0 if self._beyond(1 - RESERVE) else weight
        for window in self.windows:
            window.roll(self.now)
            window.used += weight
            window.by_person += weight * (who == PERSON)

    def _beyond(self, part: float) -> float:
        """The latest reset of the windows that are at least this full, or 0."""
        return max((w.resets_at for w in self.windows if w.resets_at > self.now and w.used >= part * w.size), default=0)

    def _beyond_persons_demand(self, weight: float) -> float:
        current = (window for window in self.windows if window.resets_at > self.now and window.by_person)
        return max((w.resets_at for w in current if w.by_person + weight > RESERVE * w.size), default=0)

    def _take_readings(self) -> None:
        while self._readings and self._readings[0][0] <= self.now:
            at, readings = self._readings.popleft()
            for seen in readings:
                last = self._seen.get(seen.minutes)
                reading = self._seen[seen.minutes] = seen._replace(at=at)
                if not last or last.percent != reading.percent:
                    self._history[_ACCOUNT, seen.minutes].append(reading)
                if self.plan:
                    self.account = self.account.after_reading(reading)

    def _wait(self, thread: _Thread, pending: Pending) -> Process:
        began = self.now
        if self.plan:
            main = thread.parent or thread
            caller = Caller(
                thread.agent, pending, self.now, thread is not main, thread.cache(self.rates), main.cache(self.rates)
            )
            yield from self._wait_as_decided(thread, caller, self.plan)
            self.account = decision.after_passing(
                self.account, caller._replace(cache=thread.cache(self.rates)), self.now
            )
        elif pending is Pending.CALL and thread.agent != PERSON and self.brake is not Brake.NONE:
            while (until := self._beyond(1 - RESERVE) if self.brake is Brake.EXACT else self._line()) > self.now:
                self.outcome.paced += self.brake is Brake.LINE and self.now == began
                yield until
        thread.held += self.now - began

    def _line(self) -> float:
        """When a straight line from 5% to the reserve reaches the meters."""
        self._take_readings()
        top = 100 * (1 - RESERVE)
        return max(
            (r.resets_at - r.minutes * 60 * max(0, (top - r.percent - 1) / (top - 5)) for r in self._seen.values()),
            default=0,
        )

    def _wait_as_decided(self, thread: _Thread, caller: Caller, plan: Plan) -> Process:
        self._take_readings()
        priority, usd = AGENTS.get(thread.agent, Priority.HIGH), self._unlogged.pop(thread.agent, 0)
        self.account = model.after_spending(self.account, thread.agent, priority, usd, plan, self.now)
        held: Wait | None = None
        while True:
            self._take_readings()
            if not (wait := decision.decide(self.account, caller, plan, self.now)):
                return
            if held and wait.continues(held):
                wait = wait._replace(until=min(wait.until, held.until))
            elif self.brake is Brake.ROTATING and decision.rotates_first(wait, caller) and self._rotate(thread):
                if wait.reason is HoldReason.PACE:
                    return
            elif wait.reason is HoldReason.PACE:
                self.outcome.paced += 1
            else:
                self.outcome.stopped += 1
            if wait.until <= self.now:
                return
            held, self.account = wait, decision.after_waiting(self.account, caller, wait, self.now)
            yield min(wait.until, self.now + _RECHECK_SECONDS) + 0.01

    def _rotate(self, thread: _Thread) -> bool:
        calls = payback(self.rates, self.rates, thread.cached, _RESTART, True, _ROTATION.handoff_tokens).calls
        if thread.calls < 3 or calls is None or calls > 50 or self.now - thread.called_at >= thread.lifetime:
            return False
        self._bill(thread, thread.cached, 0, _ROTATION.handoff_tokens)
        thread.dropped += thread.cached - _RESTART
        thread.cached = thread.calls = 0
        return True


def plan_size_for(scripts: Sequence[Script], scenario: Scenario) -> float:
    """The factor on the plan at which the demand is exactly as stated, with the rebuilds that follow idle hours."""
    unlimited = Simulation(scripts, scenario, Brake.NONE, plan_size=1e6)
    return unlimited.run().total / (scenario.demand * unlimited.allowed * scenario.weeks * WEEK)


def _with_contexts(script: Script) -> Iterator[tuple[Task, int]]:
    """Each task, with the context that it starts from."""
    return zip(script, [0, *(task[-1].context for task in script)], strict=False)
