import argparse
import os
import shutil
import sys
from contextlib import closing

from pitboard.cli.run import launch
from pitboard.control.rotation import wording
from pitboard.handoff import openings, store
from pitboard.handoff.fit import fit, length
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.text import one_line

_LONGEST_PROMPT = 30_000  # characters, which every tool reads from a file in one piece


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("handoff", nargs="?", metavar="HANDOFF", help="a file, or a session (default: the newest)")
    parser.add_argument(
        "--agent", choices=list(PROVIDERS), help="the tool to start (default: the one that it came from)"
    )
    parser.add_argument("--here", action="store_true", help="start in this folder, not the handoff's")


def _saved_or_extracted(wanted: str | None) -> str:
    """Return the path of the handoff to resume.

    An agent whose plan is spent can write no handoff, so naming its session is enough.
    """
    try:
        return store.find(Home.find(), wanted)
    except PitboardError as none_saved:
        if not wanted:
            raise
        from pitboard.handoff.compose import saved_or_extracted
        from pitboard.ledger.read import queries
        from pitboard.ledger.workspace import Workspace

        workspace = Workspace.open().refresh()
        with closing(workspace.ledger) as ledger:
            try:
                session = queries.find_session(ledger, wanted)
            except PitboardError as no_session:
                raise PitboardError(f"{none_saved}\n{no_session}") from None
            return saved_or_extracted(workspace.home, ledger, session.id, session.last_at or 0)


def run(args: argparse.Namespace) -> int:
    handoff = store.read(_saved_or_extracted(args.handoff))
    agent = PROVIDERS.get(args.agent or handoff.about.get("agent", "")) or next(iter(PROVIDERS.values()))
    if not shutil.which(agent.name):
        others = "".join(f", or add --agent {a.name}" for a in PROVIDERS.values() if shutil.which(a.name))
        raise PitboardError(f"{agent.name} was not found.", f"Put it on PATH{others}.")
    folder = handoff.about.get("cwd", "")
    if folder and not args.here:
        if os.path.isdir(folder):
            os.chdir(folder)
        else:
            print(f"pitboard: {one_line(folder)} is not here, so this starts in the current folder.", file=sys.stderr)
    prompt = wording.opening(one_line(handoff.title), one_line(handoff.about.get("session", "")))
    home = Home.find()
    if os.path.dirname(handoff.about["path"]) != home.handoffs:
        handoff.about[store.IMPORTED] = handoff.about["path"]
        store.save(home, handoff)  # Only a handoff in our own folder is carried on by the next.
    name = os.path.basename(handoff.about["path"])
    if length(handoff.render()) > _LONGEST_PROMPT:
        prompt = wording.read_first(openings.write(home, f"whole-{name}", handoff.render())) + prompt
    command = agent.resume_command(openings.write(home, name, prompt + fit(handoff, _LONGEST_PROMPT)))
    return launch(command, wrapped=agent.can(Ability.ROTATE) and "TMUX" not in os.environ)
