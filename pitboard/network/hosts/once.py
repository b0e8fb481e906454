"""What commands ask of the other hosts: a board, totals, and whether each works."""

from collections.abc import Iterator

from pitboard import __version__
from pitboard.board.meters import FIT_SECONDS
from pitboard.board.model import Board
from pitboard.ledger import host_calls
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.connection import HostState
from pitboard.network.hosts.joining import JoinedSnapshots
from pitboard.network.hosts.messages import MOST_AGENTS, Watch
from pitboard.network.hosts.pool import asked_once
from pitboard.network.hosts.ssh import HostFault
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict
from pitboard.reports.breakdown import Breakdown, Row
from pitboard.support import text
from pitboard.support.config import Host
from pitboard.support.home import Home
from pitboard.usage.spend import Spend

_FIRST_SCAN_SECONDS = 600
_DOCTOR_SECONDS = 30
_LARGEST_CLOCK_LEAD = 60  # seconds


def joined_board(workspace: Workspace, ended: int, provider: str | None) -> Board:
    """Return one board of all machines. A negative `ended` lists as many ended sessions as a host may send."""
    watch = Watch(follow=False, ended=MOST_AGENTS if ended < 0 else ended, provider=provider)
    with asked_once(workspace.home, workspace.config.hosts, watch, workspace.clock() - FIT_SECONDS) as hosts:
        return JoinedSnapshots(workspace, hosts.states).board(ended, provider=provider)


def with_hosts(workspace: Workspace, here: Breakdown, scope: Scope) -> Breakdown:
    """Add a row for each host to `here`, which is this machine's own history by host."""
    watch = Watch(follow=False)
    since = scope.since or 0
    with asked_once(workspace.home, workspace.config.hosts, watch, since, patience=_FIRST_SCAN_SECONDS) as hosts:
        states = hosts.states()
    found = host_calls.totals(workspace.ledger, workspace.prices, states, scope)
    # A synced copy of a host's call counts for that host, so it is taken out of this machine's row.
    rows = [row._replace(spend=Spend.sum([row.spend, found.copies_here.times(-1)])) for row in here.rows]
    rows = [row for row in rows if row.spend.model_calls or row.spend.tokens]
    rows += [Row(name, name, spend) for name, spend in found.by_host.items()]
    times = [at for at in (here.first, here.last, *found.times) if at]
    return here._replace(
        rows=sorted(rows, key=lambda row: (-row.spend.cost.total, -row.spend.tokens)),
        totals=Spend.sum(row.spend for row in rows),
        first=min(times, default=None),
        last=max(times, default=None),
        stale_hosts={name: state.fault.words for name, state in states.items() if state.fault},
    )


def verdicts(home: Home, configured: dict[str, Host]) -> Iterator[Verdict]:
    """Check each host for `pitboard doctor`."""
    with asked_once(home, configured, Watch(follow=False), patience=_DOCTOR_SECONDS) as hosts:
        states = hosts.states()
    return (_verdict(f"host {name}", state) for name, state in states.items())


def _verdict(check: str, state: HostState) -> Verdict:
    if state.fault or not state.board:
        fault = state.fault or HostFault("it sent no board", "Run `pitboard doctor` there.")
        return Verdict(check, FAILED, f"It is not on the board: {fault.cause}.", fault.cure)
    if abs(state.clock_lead) > _LARGEST_CLOCK_LEAD:
        direction = "ahead" if state.clock_lead > 0 else "behind"
        gap = f"{text.duration(abs(state.clock_lead))} {direction}"
        return Verdict(check, WARNING, f"Its clock is {gap}, and so are its agents' times.", "Turn on NTP on both.")
    if state.board.needs_setup:
        return Verdict(check, WARNING, "Its agents cannot be rotated or held.", "Run `pitboard setup` there.")
    return Verdict(check, OK, f"Pitboard {__version__} answers, with {text.count(len(state.board.live), 'agent')}.")
