"""What one machine knows of a period. This is what a host sends."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pitboard.board.model import Board
from pitboard.board.snapshot import Snapshots
from pitboard.ledger.database import Ledger
from pitboard.ledger.happenings import IN_REPLY, Kind
from pitboard.ledger.host_calls import own_roots
from pitboard.ledger.intake.spool_intake import take_up_spool
from pitboard.ledger.read import happenings, queries, rotations
from pitboard.ledger.read.rotations import Link
from pitboard.ledger.workspace import Workspace
from pitboard.support import text
from pitboard.support.masking import mask
from pitboard.timeline import deaths, turns, waits
from pitboard.timeline.events import Event
from pitboard.timeline.history import History
from pitboard.timeline.plan import PlanFacts, plan_facts


class Findings(NamedTuple):
    events: tuple[Event, ...]
    plan: PlanFacts
    copies: frozenset[str]  # the sessions whose logs lie in a folder that may be synced from another machine


def findings(workspace: Workspace, since: float) -> Findings:
    """Return what has happened here since a time, with the waits that began earlier and lasted until then."""
    snapshots = _up_to_date(workspace)
    ledger = workspace.ledger
    with workspace.one_view():
        rows = queries.sessions(ledger, since)
        wanted = {row.id for row in rows} | happenings.sessions_since(ledger, since)
        events = []
        for sessions, found in _events_by_agent(ledger, snapshots.board(), wanted, since):
            name = _name(ledger, sessions)
            events += [event._replace(name=name) for event in found]
        for change in happenings.setting_changes(ledger, since):
            events.append(Event(change.at, "", Kind.SETTING_CHANGED, text.one_line(change.text), change.reason))
        own = own_roots()
        copies = frozenset(row.id for row in rows if row.root not in own)
        return Findings(tuple(events), plan_facts(workspace, since), copies)


def limit_stops(workspace: Workspace, since: float) -> list[Event]:
    """Return the events of `findings` in which a limit stopped an agent, without their agents' names."""
    snapshots = _up_to_date(workspace)
    ledger = workspace.ledger
    with workspace.one_view():
        agents = _events_by_agent(ledger, snapshots.board(), happenings.sessions_at_limits(ledger), since)
        return [event for _, found in agents for event in found if event.kind is Kind.LIMIT_REACHED]


def _events_by_agent(
    ledger: Ledger, board: Board, wanted: set[str], since: float
) -> Iterator[tuple[list[str], list[Event]]]:
    """Yield the sessions and the events of each agent that is on the board or has a wanted session."""
    views = {view.id: view for view in board.agents}
    for sessions in _agents(ledger, wanted | views.keys()):
        latest = sessions[-1]
        found = _of_agent(ledger, History(ledger, sessions, views.get(latest), board.now))
        yield sessions, [event._replace(agent=latest) for event in found if event.ended_at >= since]


def _up_to_date(workspace: Workspace) -> Snapshots:
    """Return the source of boards, once the ledger has the latest deaths and all that hooks have noted."""
    snapshots = Snapshots(workspace)
    if not workspace.detached:
        deaths.record_new(workspace, snapshots.homes)
        take_up_spool(workspace.ledger, workspace.home)
    return snapshots


def _agents(ledger: Ledger, wanted: set[str]) -> list[list[str]]:
    """Return the sessions of each agent that has one of those wanted, with its latest last."""
    successors = queries.successors(ledger)
    latest: dict[str, str] = {}
    for old, new in reversed(successors.items()):
        latest[old] = latest.get(new, new)
    earlier = defaultdict(list)
    for session, last in latest.items():
        if session != last:
            earlier[last].append(session)
    return [[*earlier[last], last] for last in sorted({latest.get(session, session) for session in wanted})]


def _name(ledger: Ledger, sessions: list[str]) -> str:
    """Return an agent's name as of now, so that a title which has expired or was forgotten is not in it."""
    for session in reversed(sessions):  # The session that a rotation began may have no log yet.
        if row := queries.session(ledger, session):
            return text.one_line(mask(row._replace(title=queries.chain_name(ledger, session)).name))
    return text.short_id(sessions[-1])


def _of_agent(ledger: Ledger, history: History) -> Iterator[Event]:
    died = deaths.deaths(history)
    waited = list(waits.waits(history, [death.at for death in died]))
    yield from died
    yield from waited
    yield from (_rotation(ledger, link) for link in history.links)
    # A death or a closing question says better than the log how the turn before it ended.
    better_told = [*died, *(event for event in waited if event.reason == IN_REPLY)]
    last_moments = (history.last_on_main(event.at) for event in better_told)
    explained = {moment.at for moment in last_moments if moment}
    for ending in turns.endings(history):
        if ending.reason == turns.INTERRUPTED or ending.at not in explained:
            yield ending


def _rotation(ledger: Ledger, link: Link) -> Event:
    if link.is_undo:
        return Event(link.at, link.new, Kind.UNDONE, "got its history back: the rotation was undone")
    words = f"was rotated ({text.cause(link.cause)})"
    sizes = rotations.sizes_around(ledger, link)
    if sizes.before and sizes.after:
        words += f"; context {text.tokens(sizes.before)} → {text.tokens(sizes.after)}"
    return Event(link.at, link.new, Kind.ROTATED, words, link.cause)
