"""One timeline for all machines. Each host works out its own part, since its waits are in its own ledger."""

from concurrent.futures import ThreadPoolExecutor

from pitboard.board.meters import FIT_SECONDS
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.joining import JoinedSnapshots, SharedMeters
from pitboard.network.hosts.messages import Watch, bounded
from pitboard.network.hosts.pool import Hosts, asked_once
from pitboard.support.errors import PitboardError
from pitboard.timeline.findings import Findings, findings
from pitboard.timeline.summary import Timeline, joined

_PATIENCE = 30  # seconds


def asking_once(workspace: Workspace, since: float) -> Timeline:
    """Connect to the hosts for as long as it takes to get the timeline."""
    with asked_once(
        workspace.home, workspace.config.hosts, Watch(follow=False), workspace.clock() - FIT_SECONDS
    ) as hosts:
        return with_hosts(workspace, hosts, since)


def with_hosts(workspace: Workspace, hosts: Hosts, since: float) -> Timeline:
    """Return the timeline with every host that answers, and the reason for each that does not."""
    states = hosts.states()
    stale = {name: state.fault.words for name, state in states.items() if state.fault}
    meters = JoinedSnapshots(workspace, hosts.states).meters
    meters.take(states, workspace.clock())
    with ThreadPoolExecutor() as threads:
        answers = {
            name: threads.submit(hosts.run, name, findings, workspace, since, patience=_PATIENCE)
            for name in states
            if name not in stale
        }
        machines = {"": findings(workspace, since)}
    for name, answer in answers.items():
        try:
            machines[name] = _with_accounts_as_here(bounded(answer.result()), name, meters)
        except PitboardError as error:
            stale[name] = str(error)
    return joined(machines, since, workspace.clock(), stale)


def _with_accounts_as_here(found: Findings, host: str, shared: SharedMeters) -> Findings:
    plan = found.plan
    meters = tuple(each._replace(account=shared.account_of(host, each.account)) for each in plan.meters)
    resets = tuple(each._replace(account=shared.account_of(host, each.account)) for each in plan.limit_resets)
    return found._replace(plan=plan._replace(meters=meters, limit_resets=resets))
