import argparse
import time

from pitboard.alerts import outbox, rules
from pitboard.cli.common import tell_news
from pitboard.control import upkeep
from pitboard.ledger import ingest_health
from pitboard.ledger.database import LedgerReplaced
from pitboard.ledger.intake.ingest import Progress
from pitboard.ledger.lifecycle.opening import explained
from pitboard.ledger.workspace import Workspace
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--progress", action="store_true", help="print bytes read and bytes in all, a line at a time")
    parser.add_argument(background.UNATTENDED, action="store_true", help=argparse.SUPPRESS)


def _post_alerts(workspace: Workspace) -> None:
    """Post the board's alerts.

    Hooks start this command now and then, so a forecast or a limit alerts with the monitor closed.
    """
    from pitboard.board.alerts import post
    from pitboard.board.snapshot import Snapshots

    with background.logging_faults(workspace.home, "alerts"):
        post(workspace.home, Snapshots(workspace).board())


def run(args: argparse.Namespace) -> int:
    """Read the logs.

    Hooks start this where nobody sees its output, so it leaves word of a failure for the status line.
    """
    progress = (lambda read, total: print(read, total, flush=True)) if args.progress else None
    home = Home.find()
    try:
        with explained(home.ledger):
            workspace = _read_everything(home, progress)
            upkeep.run(workspace)
    except (BrokenPipeError, LedgerReplaced):
        raise
    except (PitboardError, OSError) as error:
        _note_failure(home, str(error), args.unattended)
        raise
    except Exception as error:
        _note_failure(home, f"a fault in Pitboard ({type(error).__name__}); see {home.log}.", args.unattended)
        raise
    if not args.progress:  # which a monitor asks for, and it posts its own alerts
        _post_alerts(workspace)
    if not args.progress and not args.unattended:
        tell_news(home)
    return 0


def _note_failure(home: Home, cause: str, is_unattended: bool) -> None:
    ingest_health.note_failure(home, cause)
    if is_unattended:
        with background.logging_faults(home, "alerts"):
            outbox.post(home, [rules.of_stopped_history(cause, time.time())])


def _read_everything(home: Home, progress: Progress | None) -> Workspace:
    try:
        workspace = Workspace.open(home=home)
    except PitboardError:
        # If the config is at fault, the usual folders can still be read before their logs are deleted.
        Workspace.open(home=home, config=Config()).refresh(progress)
        raise
    return workspace.refresh(progress)
