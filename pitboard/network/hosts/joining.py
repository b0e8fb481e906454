"""This machine's board with the other hosts' joined to it."""

from collections.abc import Callable, Iterator, Mapping

from pitboard.board.model import ENDED, AgentView, Board, Burn, HostView, Limit, OtherMeter
from pitboard.board.snapshot import Snapshots, plan_share, total_burn
from pitboard.board.waiting import GONE_SECONDS
from pitboard.ledger import queries
from pitboard.ledger.host_calls import own_roots
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.connection import HostState
from pitboard.network.hosts.meters import SharedMeters
from pitboard.terminals.address import TerminalAddress
from pitboard.usage.plan import PlanAccount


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
