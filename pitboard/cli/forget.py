import argparse

from pitboard.alerts import attention, outbox
from pitboard.cli.common import fresh_workspace
from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.conversation.search import sessions_of_agent
from pitboard.handoff import store
from pitboard.ledger.lifecycle import stored_text
from pitboard.ledger.read.queries import find_session
from pitboard.support import text
from pitboard.support.errors import PitboardError
from pitboard.support.naming import SESSION_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", help=SESSION_HELP)


def run(args: argparse.Namespace) -> int:
    workspace = fresh_workspace(args)
    home, named = workspace.home, find_session(workspace.ledger, args.session, in_part=False)
    # A handoff carries an agent's words from each of its sessions to the next, so they are forgotten together.
    sessions = sessions_of_agent(workspace.ledger, named.id)
    if any((rotation := records.load(home, session)) and rotation.active for session in sessions):
        raise PitboardError("That agent is being rotated, and needs its handoff.", "Try again afterwards.")
    stored_text.forget(workspace.ledger, home, sessions)
    removed = store.remove_all_of(home, sessions)
    for session in sessions:
        attention.drop_words(home, session)
        processes.drop_names(home, session)
    outbox.drop_words(home, lambda alert: alert.session in sessions)
    if stored_text.is_scrub_owed(home):
        stored_text.scrub(home)
    earlier = f" and the {text.count(len(sessions) - 1, 'other session')} of its agent" if sessions[1:] else ""
    print(f"Forgot the text of {text.short_id(named.id)}{earlier}, with {text.count(removed, 'handoff')}.")
    print("Its figures stay, and so does the tool's own log.")
    return 0
