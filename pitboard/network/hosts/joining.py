"""This machine's board with the other hosts' joined to it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise

from pitboard.board.meters import BURN_SECONDS, Meters, burn_hours
from pitboard.board.model import ENDED, AgentView, Board, Burn, HostView, Limit, OtherMeter
from pitboard.board.snapshot import Snapshots, plan_share, total_burn
from pitboard.board.waiting import GONE_SECONDS
from pitboard.ledger import host_calls
from pitboard.ledger.host_calls import HostCost, own_roots
from pitboard.ledger.read import queries
from pitboard.ledger.read.changes import RunningSpend
from pitboard.ledger.read.plan_history import UNPRICED
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.connection import HostState
from pitboard.parsers.events import Reading
from pitboard.terminals.address import TerminalAddress
from pitboard.usage import plan
from pitboard.usage.plan import READING_LAG, PlanAccount, PlanMeter

Readings = dict[tuple[PlanAccount, int], list[Reading]]
_REST = 100  # times as long as fitting took, before new calls are a reason to fit again


class SharedMeters(Meters):
    """Fits each meter to the readings and the calls of every machine."""

    def __init__(self, workspace: Workspace, spend: RunningSpend) -> None:
        super().__init__(workspace, spend)
        self._hosts: Mapping[str, HostState] = {}
        self._names: dict[tuple[str, PlanAccount], PlanAccount] = {}
        self._theirs: Readings = {}
        self._basis: object = None
        self._fitted_to: object = None
        self._known_costs: dict[tuple[PlanAccount, float], list[HostCost]] = {}
        self._rest_until = 0.0
        self.dollars_per_hour: dict[PlanAccount, float] = {}
        self._parts: dict[tuple[PlanAccount, int], tuple[object, tuple[tuple[str, float], ...]]] = {}

    def take(self, hosts: Mapping[str, HostState], now: float) -> None:
        """Accounts of one name are one, unless their windows reset at different times."""
        self._hosts, self._names, self._theirs = hosts, {}, defaultdict(list)
        if not hosts:
            return
        known = defaultdict(list, super()._readings(now))
        apart: list[PlanAccount] = []
        for host, state in hosts.items():
            by_account: dict[PlanAccount, list[Reading]] = defaultdict(list)
            for provider, account, readings in state.readings:
                by_account[PlanAccount(provider, account)] += readings
            for theirs, seen in by_account.items():
                live = [reading for reading in seen if reading.resets_at > now]
                named = self.account_of(host, theirs)
                choices = [named, *(each for each in apart if each.provider == named.provider)]
                if not (owner := next((each for each in choices if _agree(known, each, live)), None)):
                    apart.append(owner := named._replace(name=f"{named.name}@{host}".lstrip("@")))
                self._names[host, theirs] = owner
                for reading in seen:
                    self._theirs[owner, reading.minutes].append(reading)
                for reading in live:
                    known[owner, reading.minutes].append(reading)
        basis = now // 60, [(name, state.calls_received) for name, state in hosts.items()], self._names
        if basis != self._basis:
            self._basis, self._known_costs = basis, {}
        # A fit that lacks some of their calls has put those down to use elsewhere.
        if basis[1] != self._fitted_to and time.monotonic() >= self._rest_until:
            self._fitted_to, self._fits = basis[1], {}

    def account_of(self, host: str, theirs: PlanAccount) -> PlanAccount:
        """The name here of a host's account."""
        settings = self.workspace.config.hosts.get(host)
        name = theirs.name or (settings.account if settings else "")
        return self._names.get((host, theirs)) or theirs._replace(name=name)

    def _costs(self, account: PlanAccount, since: float) -> list[HostCost]:
        if not self._hosts:
            return []
        if (account, since) not in self._known_costs:
            found = host_calls.costs(self.workspace.ledger, self._hosts, Scope(since, provider=account.provider))
            self._known_costs[account, since] = [
                call for call in found if self.account_of(call.host, account._replace(name=call.account)) == account
            ]
        return self._known_costs[account, since]

    def _readings(self, resets_after: float) -> Readings:
        found = super()._readings(resets_after)
        for key, readings in self._theirs.items():
            if later := [reading for reading in readings if reading.resets_at > resets_after]:
                found[key] = found.get(key, []) + later
        return found

    def _spent(self, account: PlanAccount, since: float, now: float) -> float:
        theirs = sum(call.dollars for call in self._costs(account, since) if not call.is_here_too)
        return super()._spent(account, since, now) + theirs

    def _cost_between(self, account: PlanAccount, since: float) -> plan.CostBetween:
        ours = super()._cost_between(account, since)
        theirs = _between(call for call in self._costs(account, since) if not call.is_here_too)
        return lambda start, end: ours(start, end) + theirs(start, end)

    def meters(self, now: float, dollars_per_hour: dict[PlanAccount, float]) -> list[PlanMeter]:
        """Adds the hosts' burn to `dollars_per_hour`."""
        self.dollars_per_hour = dollars_per_hour
        if not self._hosts:
            return super().meters(now, dollars_per_hour)
        for account in {account for account, _ in self._readings(now)}:
            if calls := [
                call for call in self._costs(account, (now // 60 + 1) * 60 - BURN_SECONDS) if not call.is_here_too
            ]:
                rate = sum(call.dollars for call in calls) / burn_hours(calls[0].at, now)
                dollars_per_hour[account] = dollars_per_hour.get(account, 0) + rate
        began, is_fitting = time.thread_time(), not self._fits
        found = [meter._replace(by_host=self._by_host(meter)) for meter in super().meters(now, dollars_per_hour)]
        if is_fitting:
            self._rest_until = time.monotonic() + _REST * (time.thread_time() - began)
        return found

    def _by_host(self, meter: PlanMeter) -> tuple[tuple[str, float], ...]:
        """Each rise that calls explain is split by cost. Worked out as seldom as the fit."""
        key = PlanAccount(meter.provider, meter.account), meter.minutes
        fit = self._fits[key]
        if key not in self._parts or self._parts[key][0] is not fit:
            since, points = fit.period[0].at, defaultdict[str, float](float)
            calls, everyone = self._costs(key[0], since), self._cost_between(key[0], since)
            costs = {host: _between(call for call in calls if call.host == host) for host in self._hosts}
            foreign = {start: amount for start, _, amount in fit.foreign}
            for start, end in pairwise(fit.period):
                span = start.at + READING_LAG, end.at + READING_LAG
                for host, cost in costs.items():
                    if (dollars := cost(*span)) > 0:
                        rise = end.percent - start.percent - foreign.get(start.at, 0)
                        points[host] += rise * dollars / max(dollars, everyone(*span))
            self._parts[key] = fit, tuple(sorted(points.items(), key=lambda part: -part[1]))
        return self._parts[key][1]


def _between(calls: Iterable[HostCost]) -> plan.CostBetween:
    return plan.cost_between([(call.at, call.dollars or UNPRICED) for call in calls])


def _agree(known: Readings, account: PlanAccount, live: list[Reading]) -> bool:
    latest = {reading.minutes: reading for reading in sorted(live, key=lambda reading: reading.at)}
    return all(
        len(plan.by_reset([reading, max(ours, key=lambda each: each.at)])) == 1
        for minutes, reading in latest.items()
        if (ours := known.get((account, minutes)))
    )


class JoinedSnapshots(Snapshots):
    meters: SharedMeters

    def __init__(self, workspace: Workspace, states: Callable[[], Mapping[str, HostState]]) -> None:
        super().__init__(workspace)
        self.meters, self._states = SharedMeters(workspace, self.spend), states

    def board(self, ended: int = 0, sought: str = "", provider: str | None = None) -> Board:
        self._hosts = self._states()
        self.meters.take(self._hosts, self.workspace.clock())
        return super().board(ended, sought, provider)

    def _with_other_agents(self, board: Board) -> Board:
        return self._joined(board, self._hosts) if self._hosts else board

    def _joined(self, board: Board, hosts: Mapping[str, HostState]) -> Board:
        theirs = [agent for name, state in hosts.items() for agent in self._agents(name, state, board)]
        agents, doubles = self._once_each([*board.agents, *theirs])
        agents.sort(key=lambda view: (1, -view.last_at) if view.state == ENDED else (0, view.started, view.key))
        live = {name: state.board for name, state in hosts.items() if state.board and not state.fault}
        burn, twice = total_burn([board.burn, *(each.burn for each in live.values())]), total_burn(doubles)
        limits = {(*limit[:3], limit.model): limit for limit in (*self._limits(hosts, board.now), *board.limits)}
        views = tuple(HostView(name, state.heard_at, *(state.fault or ())[:2]) for name, state in hosts.items())
        notices = [view.words(board.now) for view in views if view.cause]
        notices += [f"{name}: {notice}" for name, each in live.items() for notice in each.notices[:2]]
        return board._replace(
            agents=tuple(agents),
            other_meters=self._other_meters(board, live),
            limits=tuple(limits.values()),
            burn=burn._replace(dollars=max(0, burn.dollars - twice.dollars), tokens=max(0, burn.tokens - twice.tokens)),
            hosts=views,
            notices=(*board.notices, *notices),
            has_history=board.has_history or bool(theirs),
        )

    def _agents(self, host: str, state: HostState, board: Board) -> Iterator[AgentView]:
        if not state.board or (state.fault and board.now - (state.heard_at or 0) > GONE_SECONDS):
            return
        for agent in state.board.agents:
            account = self.meters.account_of(host, PlanAccount(agent.provider, agent.account))
            # Whatever the host says, its agents are its own, and are in no terminal of this machine.
            agent = agent._replace(
                host=host, account=account.name, terminal=TerminalAddress(), process=None, is_stale=False
            )
            if state.fault:
                agent = agent._replace(is_stale=True, state_is_guess=True, attention=None, tool="", burn=Burn())
            yield agent._replace(plan_per_hour=plan_share(agent, list(board.meters), self.meters.dollars_per_hour))

    def _once_each(self, every: list[AgentView]) -> tuple[list[AgentView], list[Burn]]:
        """Of an agent and its copy in a synced folder, the one where it runs. Also gives the burn of the copies."""
        kept, doubles, taken = [], [], set[str]()
        for agent in sorted(every, key=self._claim, reverse=True):
            if agent.id in taken or agent.key in taken:
                doubles.append(agent.burn)
            else:
                kept.append(agent)
                taken |= {agent.id, agent.key, *(link.old for link in agent.links if agent.host)}
        return kept, doubles

    def _claim(self, agent: AgentView) -> tuple[bool, bool, bool, bool, bool]:
        is_here, runs = not agent.host, bool(agent.pid)
        row = queries.session(self.workspace.ledger, agent.id) if is_here and not runs else None
        is_copy = bool(row and row.root not in own_roots())
        return runs and is_here, runs, not is_copy, agent.state != ENDED, is_here

    def _other_meters(self, board: Board, theirs: Mapping[str, Board]) -> tuple[OtherMeter, ...]:
        every = list(board.other_meters)
        for host, other in theirs.items():
            for meter in other.other_meters:
                account = self.meters.account_of(host, PlanAccount(meter.provider, meter.account))
                every.append(meter._replace(account=account.name))
        every.sort(key=lambda meter: meter.reading.at)
        latest = {(meter.provider, meter.account, meter.label): meter for meter in every}
        return tuple(latest[key] for key in sorted(latest))

    def _limits(self, hosts: Mapping[str, HostState], now: float) -> Iterator[Limit]:
        for name, state in hosts.items():
            for limit in state.board.limits if state.board else ():
                if limit.resets_at > now if limit.resets_at else not state.fault:
                    account = self.meters.account_of(name, PlanAccount(limit.provider, limit.account))
                    yield limit._replace(account=account.name)
