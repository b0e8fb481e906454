import argparse
import sys
import time

from pitboard.board import actions, undoing
from pitboard.board.model import AgentView
from pitboard.board.preview import how_it_clears, preview
from pitboard.board.snapshot import Snapshots
from pitboard.cli.common import add_reading_options, fresh_workspace, print_json
from pitboard.cli.running import named_agent
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Stage
from pitboard.handoff import store
from pitboard.handoff.compose import extract
from pitboard.handoff.fit import fit
from pitboard.ledger.read.queries import find_session
from pitboard.ledger.workspace import Workspace
from pitboard.session.view import agent_with
from pitboard.support import own_command
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.naming import SESSION_HELP
from pitboard.support.text import plain, short_id


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", help=SESSION_HELP)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--extract", action="store_true", help="print a handoff built from the transcript alone")
    action.add_argument("--save", action="store_true", help="save that handoff for `pitboard resume`; print its path")
    action.add_argument("--use", choices=("agent", "extracted"), help="whose handoff the rotation uses")
    action.add_argument("--approve", action="store_true", help="go ahead with a handoff that waits for review")
    action.add_argument("--cancel", action="store_true", help="call off the rotation")
    action.add_argument("--undo", action="store_true", help="bring back the conversation from before the last rotation")
    parser.add_argument("--goal", default="", help="what the fresh session should aim at")
    parser.add_argument("--review", action="store_true", help="hold the handoff until --approve")
    parser.add_argument("--wait", action="store_true", help="print each stage; exit 1 if it ends without rotating")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    workspace = fresh_workspace(args)
    board = Snapshots(workspace).board()
    found = named_agent(workspace, board.live, args.session)
    agent, session = found if isinstance(found, AgentView) else None, found.id
    if args.extract or args.save:
        is_earlier_session = agent and any(link.old.startswith(args.session) for link in agent.links)
        return _extract(
            workspace, find_session(workspace.ledger, args.session).id if is_earlier_session else session, args
        )
    if args.undo:
        return _undo(workspace, agent or agent_with(workspace, session), args)
    if args.cancel or args.approve:
        (actions.cancel if args.cancel else actions.approve)(workspace.home, session)
    elif not agent:
        raise PitboardError(
            "That session is not running.", f"`pitboard handoff {short_id(session)} --extract` works on any."
        )
    else:
        extracted = args.use == "extracted" or (not args.use and bool(agent.prefers_extracted))
        actions.rotate(workspace.home, workspace.config, agent, extracted, args.goal, args.review)
        if not args.json:
            why = [f"Using the extracted handoff: {agent.prefers_extracted}."] if extracted and not args.use else []
            lines = [agent.name, *why, *preview(agent, extracted, board.now), how_it_clears(agent)]
            print(plain("\n".join(lines)))
    return _report(workspace.home, session, args)


def _undo(workspace: Workspace, agent: AgentView, args: argparse.Namespace) -> int:
    planned = undoing.plan(workspace, agent)
    if not args.json:
        print(plain("\n".join([agent.name, *planned.preview])))
    session, command = undoing.start(workspace, agent, planned)
    if not command:
        return _report(workspace.home, agent.id, args)
    message = f"Close the agent, and run: {command}"
    if args.json:
        facts = {"handoff": None, "new_id": session, "command": command}
        print_json({"id": agent.id, "stage": Stage.READY, "message": message} | facts)
    else:
        print(plain(message))
    return 0


def _extract(workspace: Workspace, session: str, args: argparse.Namespace) -> int:
    handoff = extract(workspace.ledger, session, args.goal)
    path = store.save(workspace.home, handoff) if args.save else None
    if args.json:
        print_json({"id": session, "handoff": fit(handoff), "path": path})
    else:
        sys.stdout.write(f"{path}\n" if path else fit(handoff))
    return 0


def _report(home: Home, session: str, args: argparse.Namespace) -> int:
    said = ""
    while rotation := records.load(home, session):
        rotation = records.ensure_worker(home, rotation).as_of(time.time())
        if not args.json and rotation.words != said:
            print(plain(said := rotation.words), flush=True)
        if not args.wait or not rotation.active or rotation.stage is Stage.REVIEW or rotation.awaits_prompt:
            break
        time.sleep(0.1)
    if not rotation:
        raise PitboardError("The rotation's record has gone.")
    if args.json:
        paths = {"handoff": rotation.handoff or None, "new_id": rotation.new_session or None}
        print_json({"id": session, "stage": rotation.stage, "message": rotation.words} | paths)
    elif rotation.stage is Stage.REVIEW:
        print(f"Edit {rotation.handoff}, then run: {own_command.line('handoff', short_id(session), '--approve')}")
    elif rotation.offers_extracted:
        command = own_command.line("handoff", short_id(session), "--use", "extracted")
        print(f"To rotate with the extracted handoff: {command}")
    return int(not rotation.active and rotation.stage is not Stage.DONE and not args.cancel)
