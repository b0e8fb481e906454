"""One board for all machines: their agents side by side, and one meter for each plan that they share."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from pitboard.board.meters import BURN_SECONDS, Meters, burn_hours
from pitboard.board.model import ENDED, AgentView, Board, Burn, HostView, Limit, OtherMeter
from pitboard.board.snapshot import Snapshots, total_burn
from pitboard.board.waiting import GONE_SECONDS
from pitboard.ledger import host_calls
from pitboard.ledger.host_calls import HostLoad, own_roots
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
from pitboard.usage.weight_fit import Loads, TimedLoad

Readings = dict[tuple[PlanAccount, int], list[Reading]]
# New calls from a host cause another fit only after a rest this many times as long as the last fit took.
_REST_FACTOR = 100
_MOST_NOTICES = 2  # from each host


class _HostShares(NamedTuple):
    fit: object  # the fit that they were worked out from
    points: tuple[tuple[str, float], ...]  # by host, the most first


class _Claim(NamedTuple):
    """How likely an agent is the original, and not a copy in a synced folder. The earlier fields count for more."""

    runs_here: bool
    runs: bool
    is_in_own_folder: bool
    is_live: bool
    is_here: bool


class JoinedSnapshots(Snapshots):
    """Builds boards that include what each host last said."""

    meters: "SharedMeters"

    def __init__(self, workspace: Workspace, states: Callable[[], Mapping[str, HostState]]) -> None:
        super().__init__(workspace)
        self.meters = SharedMeters(workspace, self.spend)
        self._states = states

    def board(self, ended: int = 0, sought: str = "", provider: str | None = None) -> Board:
        self._hosts = self._states()
        self.meters.take(self._hosts, self.workspace.clock())
        return super().board(ended, sought, provider)

    def _with_other_agents(self, board: Board) -> Board:
        if not self._hosts:
            return board
        theirs = [agent for host, state in self._hosts.items() for agent in self._agents_of(host, state, board)]
        agents, copies = self._split_off_copies([*board.agents, *theirs])
        fresh_boards = {host: state.board for host, state in self._hosts.items() if state.board and not state.fault}
        views = tuple(_host_view(host, state) for host, state in self._hosts.items())
        notices = [view.words(board.now) for view in views if view.cause]
        for host, other in fresh_boards.items():
            notices += [f"{host}: {notice}" for notice in other.notices[:_MOST_NOTICES]]
        return board._replace(
            agents=tuple(sorted(agents, key=_board_order)),
            other_meters=self._other_meters(board, fresh_boards),
            limits=self._limits(board),
            burn=_burn_without_copies([board, *fresh_boards.values()], copies),
            hosts=views,
            notices=(*board.notices, *notices),
            has_history=board.has_history or bool(theirs),
        )

    def _agents_of(self, host: str, state: HostState, board: Board) -> Iterator[AgentView]:
        """Yield a host's agents as this machine shows them. Those of a host that is long gone are left out."""
        is_gone = state.fault and board.now - (state.heard_at or 0) > GONE_SECONDS
        if not state.board or is_gone:
            return
        for agent in state.board.agents:
            account = self.meters.account_of(host, PlanAccount(agent.provider, agent.account))
            # Whatever the host says, its agents are its own, and are in no terminal of this machine.
            agent = agent._replace(
                host=host, account=account.name, terminal=TerminalAddress(), process=None, is_stale=False
            )
            if state.fault:
                agent = agent._replace(is_stale=True, state_is_guess=True, attention=None, tool="", burn=Burn())
                agent = agent._replace(subagents=0, running_subagents=())
            yield self._with_plan_share(agent, board.meters, self.meters.weight_per_hour)

    def _split_off_copies(self, every: list[AgentView]) -> tuple[list[AgentView], list[AgentView]]:
        """Return each agent once, from the machine where it runs, and then the copies that synced folders hold."""
        originals = []
        copies = []
        taken = set[str]()
        for agent in sorted(every, key=self._claim, reverse=True):
            if agent.id in taken or agent.key in taken:
                copies.append(agent)
                continue
            originals.append(agent)
            taken.update((agent.id, agent.key))
            if agent.host:
                taken.update(link.old for link in agent.links)
        return originals, copies

    def _claim(self, agent: AgentView) -> _Claim:
        is_here = not agent.host
        runs = bool(agent.pid)
        is_in_own_folder = True
        if is_here and not runs:
            row = queries.session(self.workspace.ledger, agent.id)
            is_in_own_folder = not row or row.root in own_roots()
        return _Claim(
            runs_here=runs and is_here,
            runs=runs,
            is_in_own_folder=is_in_own_folder,
            is_live=agent.state != ENDED,
            is_here=is_here,
        )

    def _other_meters(self, board: Board, theirs: Mapping[str, Board]) -> tuple[OtherMeter, ...]:
        """Return the latest reading that any machine has of each meter for a single model."""
        every = list(board.other_meters)
        for host, other in theirs.items():
            for meter in other.other_meters:
                account = self.meters.account_of(host, PlanAccount(meter.provider, meter.account))
                every.append(meter._replace(account=account.name))
        every.sort(key=lambda meter: meter.reading.at)
        latest = {(meter.provider, meter.account, meter.label): meter for meter in every}
        return tuple(latest[key] for key in sorted(latest))

    def _limits(self, board: Board) -> tuple[Limit, ...]:
        """Return the limits in force on any machine, each once. This machine's own record of a limit wins."""
        every = [*self._limits_of_hosts(board.now), *board.limits]
        distinct = {(limit.provider, limit.account, limit.window, limit.model): limit for limit in every}
        return tuple(distinct.values())

    def _limits_of_hosts(self, now: float) -> Iterator[Limit]:
        for host, state in self._hosts.items():
            if not state.board:
                continue
            for limit in state.board.limits:
                # Without a time of reset, only a host that still answers can say that the limit holds.
                is_in_force = limit.resets_at > now if limit.resets_at else not state.fault
                if is_in_force:
                    account = self.meters.account_of(host, PlanAccount(limit.provider, limit.account))
                    yield limit._replace(account=account.name)


def _host_view(host: str, state: HostState) -> HostView:
    if state.fault:
        return HostView(host, state.heard_at, state.fault.cause, state.fault.cure)
    return HostView(host, state.heard_at)


def _board_order(agent: AgentView) -> tuple[object, ...]:
    """Put live agents first, the oldest at the top, and then ended ones, the latest at the top."""
    if agent.state == ENDED:
        return 1, -agent.last_at
    return 0, agent.started, agent.key


def _burn_without_copies(boards: list[Board], copies: list[AgentView]) -> Burn:
    burn = total_burn([board.burn for board in boards])
    counted_twice = total_burn([agent.burn for agent in copies])
    return burn._replace(
        dollars=max(0, burn.dollars - counted_twice.dollars), tokens=max(0, burn.tokens - counted_twice.tokens)
    )


class SharedMeters(Meters):
    """Fits each meter to the readings and the calls of every machine."""

    def __init__(self, workspace: Workspace, spend: RunningSpend) -> None:
        super().__init__(workspace, spend)
        self.weight_per_hour: dict[PlanAccount, float] = {}  # of all machines, as of the last call of `meters`
        self._hosts: Mapping[str, HostState] = {}
        self._local_names: dict[tuple[str, PlanAccount], PlanAccount] = {}  # by host, and the account as named there
        self._host_readings: Readings = {}
        self._known_calls: dict[tuple[PlanAccount, float], list[HostLoad]] = {}
        self._calls_basis: object = None  # The known calls hold for as long as this is unchanged.
        self._calls_at_fit: object = None
        self._rest_until = 0.0
        self._shares: dict[tuple[PlanAccount, int], _HostShares] = {}

    def take(self, hosts: Mapping[str, HostState], now: float) -> None:
        """Take in what the hosts last said, and forget the costs and fits that it outdates."""
        self._hosts = hosts
        self._local_names = {}
        self._host_readings = defaultdict(list)
        if not hosts:
            return
        self._match_accounts(now)
        calls_received = [(host, state.calls_received) for host, state in hosts.items()]
        basis = now // 60, calls_received, self._local_names
        if basis != self._calls_basis:
            self._calls_basis = basis
            self._known_calls = {}
        # A fit that lacks some of the hosts' calls has put those down to use elsewhere.
        if calls_received != self._calls_at_fit and time.monotonic() >= self._rest_until:
            self._calls_at_fit = calls_received
            self._fits = {}

    def account_of(self, host: str, theirs: PlanAccount) -> PlanAccount:
        """Return a host's account under the name that it has on this machine."""
        if matched := self._local_names.get((host, theirs)):
            return matched
        settings = self.workspace.config.hosts.get(host)
        if settings and not theirs.name:
            return theirs._replace(name=settings.account)
        return theirs

    def meters(self, now: float, weight_per_hour: dict[PlanAccount, float]) -> list[PlanMeter]:
        """Return the meters, each with the hosts' shares of it. This adds the hosts' burn to `weight_per_hour`."""
        self.weight_per_hour = weight_per_hour
        if not self._hosts:
            return super().meters(now, weight_per_hour)
        next_minute = (now // 60 + 1) * 60
        for account in {account for account, _ in self._readings(now)}:
            if calls := self._calls_not_here(account, next_minute - BURN_SECONDS):
                rate = sum(self.weight(account, call) for call in calls) / burn_hours(calls[0].at, now)
                weight_per_hour[account] = weight_per_hour.get(account, 0) + rate
        return [meter._replace(by_host=self._by_host(meter)) for meter in super().meters(now, weight_per_hour)]

    def refit(self, now: float) -> None:
        began = time.thread_time()
        is_fitting = not self._fits
        super().refit(now)
        if is_fitting:
            self._rest_until = time.monotonic() + _REST_FACTOR * (time.thread_time() - began)

    def _match_accounts(self, now: float) -> None:
        """File each host's readings under an account of this machine, or under a new one.

        Accounts of one name are one account, unless their windows reset at different times.
        """
        known = defaultdict(list, super()._readings(now))
        added: list[PlanAccount] = []
        for host, state in self._hosts.items():
            for theirs, readings in _readings_by_account(state).items():
                current = [reading for reading in readings if reading.resets_at > now]
                namesake = self.account_of(host, theirs)
                choices = [namesake, *(each for each in added if each.provider == namesake.provider)]
                account = next((each for each in choices if _resets_agree(known, each, current)), None)
                if not account:
                    account = namesake._replace(name=f"{namesake.name}@{host}".lstrip("@"))
                    added.append(account)
                self._local_names[host, theirs] = account
                for reading in readings:
                    self._host_readings[account, reading.minutes].append(reading)
                for reading in current:
                    known[account, reading.minutes].append(reading)

    def _host_calls(self, account: PlanAccount, since: float) -> list[HostLoad]:
        """Return the hosts' calls on an account since a time, the oldest first."""
        if not self._hosts:
            return []
        if (account, since) not in self._known_calls:
            found = host_calls.loads(self.workspace.ledger, self._hosts, Scope(since, provider=account.provider))
            self._known_calls[account, since] = [
                call for call in found if self.account_of(call.host, account._replace(name=call.account)) == account
            ]
        return self._known_calls[account, since]

    def _calls_not_here(self, account: PlanAccount, since: float) -> list[HostLoad]:
        """Return the hosts' calls, without those that this machine's ledger already counts from a synced copy."""
        return [call for call in self._host_calls(account, since) if not call.is_here_too]

    def _readings(self, resets_after: float) -> Readings:
        found = super()._readings(resets_after)
        for key, readings in self._host_readings.items():
            if later := [reading for reading in readings if reading.resets_at > resets_after]:
                found[key] = found.get(key, []) + later
        return found

    def _spent(self, account: PlanAccount, since: float, now: float) -> float:
        theirs = sum(self.weight(account, call) for call in self._calls_not_here(account, since))
        return super()._spent(account, since, now) + theirs

    def _loads(self, account: PlanAccount, since: float) -> list[TimedLoad]:
        return super()._loads(account, since) + _timed(self._calls_not_here(account, since))

    def _by_host(self, meter: PlanMeter) -> tuple[tuple[str, float], ...]:
        """Return the points of a meter that each host used. They are worked out again only after a new fit."""
        account = PlanAccount(meter.provider, meter.account)
        key = account, meter.minutes
        fit = self._fits[account]
        if key not in self._shares or self._shares[key].fit is not fit:
            unexplained = {start: points for start, _, points in fit.foreign[meter.minutes]}
            self._shares[key] = _HostShares(fit, self._split_rises(account, fit.current[meter.minutes], unexplained))
        return self._shares[key].points

    def _split_rises(
        self, account: PlanAccount, period: list[Reading], unexplained: dict[float, float]
    ) -> tuple[tuple[str, float], ...]:
        """Split each rise between two readings among the hosts by weight, leaving out what no call explains."""
        since = period[0].at
        calls = self._host_calls(account, since)
        read_weight = self._fits[account].weights.read.value
        weight_of_all = Loads(self._loads(account, since)).weighed(read_weight)
        loads = {host: Loads(_timed(call for call in calls if call.host == host)) for host in self._hosts}
        points: dict[str, float] = defaultdict(float)
        for start, end in pairwise(period):
            span = start.at + READING_LAG, end.at + READING_LAG
            rise = end.percent - start.percent - unexplained.get(start.at, 0)
            for host, own in loads.items():
                used = self.weight(account, own.between(*span))
                if used > 0:
                    points[host] += rise * used / max(used, weight_of_all(*span))
        return tuple(sorted(points.items(), key=lambda share: -share[1]))


def _readings_by_account(state: HostState) -> dict[PlanAccount, list[Reading]]:
    by_account: dict[PlanAccount, list[Reading]] = defaultdict(list)
    for provider, account, readings in state.readings:
        by_account[PlanAccount(provider, account)] += readings
    return by_account


def _resets_agree(known: Readings, account: PlanAccount, theirs: list[Reading]) -> bool:
    """Say whether a host's latest reading of each window resets when the account's latest known one does."""
    latest = {reading.minutes: reading for reading in sorted(theirs, key=lambda reading: reading.at)}
    for minutes, reading in latest.items():
        if ours := known.get((account, minutes)):
            our_latest = max(ours, key=lambda each: each.at)
            if len(plan.by_reset([reading, our_latest])) > 1:
                return False
    return True


def _timed(calls: Iterable[HostLoad]) -> list[TimedLoad]:
    return [TimedLoad(call.at, call.fresh or UNPRICED, call.cached) for call in calls]
