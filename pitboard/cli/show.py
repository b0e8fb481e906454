import argparse
import time
from typing import Any

from pitboard.cli.common import add_reading_options, fresh_workspace, print_json, show
from pitboard.conversation.outline import whole_text
from pitboard.ledger.intake.question import Question
from pitboard.ledger.read.queries import find_session
from pitboard.session.context_parts import Item
from pitboard.session.tasks import SessionTask
from pitboard.session.view import SessionFollower, SessionView, agent_with
from pitboard.support.naming import SESSION_HELP
from pitboard.usage.plan import LONGEST_WINDOW

_LONGEST_PROMPT = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", help=SESSION_HELP)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    # The page says how the agent stands, which may depend on a limit that another session has met.
    workspace = fresh_workspace(args, Question(time.time() - LONGEST_WINDOW, args.session, uses_plan=True))
    session = find_session(workspace.ledger, args.session).id
    agent = agent_with(workspace, session)
    if args.json:
        view = SessionFollower().refresh(workspace, session)
        print_json(
            {"id": session, "agent": agent.provider, "project": agent.project, "title": agent.title} | _figures(view)
        )
    else:
        from pitboard.tui.drawing.session import SessionPage

        # The page is about the agent as it stands, whichever of its sessions was named.
        show(SessionPage(agent, SessionFollower().refresh(workspace, agent.id), workspace.clock()))
    return 0


def _figures(view: SessionView) -> dict[str, Any]:
    context = view.context
    return {
        "model_calls": view.spend.model_calls,
        "cost_usd": view.spend.cost_usd,
        "uncounted_calls": view.spend.uncounted_calls,
        "context_tokens": context and context.size,
        "context": [
            {"kind": part.kind, "name": part.name or None, "tokens": part.tokens, "estimated": True}
            for part in (context.parts if context else ())
        ],
        "heaviest": [_item(item) for item in (context.heaviest if context else ())],
        "tasks": [_task(task) for task in view.tasks],
        "rotations": [
            leg.link.as_json() | {"saving": saving and saving.as_json()}
            for leg, saving in zip(view.detail.legs, view.detail.savings, strict=True)
        ],
    }


def _item(item: Item) -> dict[str, Any]:
    text = item.entry.words() if item.entry else item.target
    return {
        "kind": item.kind,
        "name": item.name or None,
        "text": text or None,
        "tokens": round(item.tokens),
        "cost_usd": item.cost,
    }


def _task(task: SessionTask) -> dict[str, Any]:
    return {
        "number": task.number,
        "prompt": task.prompt and whole_text(task.prompt, _LONGEST_PROMPT).text,
        "at": task.at or None,
        "seconds": task.seconds,
        "model_calls": task.spend.model_calls,
        "cost_usd": task.spend.cost_usd,
        "context_growth": task.main.growth,
        "subagents": len(task.subagents),
        "causes": [{"cause": words, "cost_usd": usd} for words, usd in task.causes()],
    }
