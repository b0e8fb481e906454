import argparse

from pitboard.ledger import stoppage
from pitboard.ledger.database import explained
from pitboard.ledger.ingest import Progress
from pitboard.ledger.workspace import Workspace
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--progress", action="store_true", help="print bytes read and bytes in all, a line at a time")


def _post_alerts(workspace: Workspace) -> None:
    """Hooks start this command now and then, so a forecast or a limit alerts with the monitor closed."""
    from pitboard.alerts import attention, outbox
    from pitboard.board.alerts import occurrences
    from pitboard.board.snapshot import Snapshots

    with background.logging_faults(workspace.home, "alerts"):
        outbox.post(workspace.home, occurrences(Snapshots(workspace).board()))
        attention.prune(workspace.home)


def run(args: argparse.Namespace) -> int:
    """Hooks start it where nobody sees its output, so it leaves word of a failure for the status line."""
    progress = (lambda read, total: print(read, total, flush=True)) if args.progress else None
    home = Home.find()
    try:
        with explained(home.ledger):
            workspace = _read_everything(home, progress)
    except BrokenPipeError:
        raise
    except (PitboardError, OSError) as error:
        stoppage.note_failure(home, str(error))
        raise
    except Exception as error:
        stoppage.note_failure(home, f"a fault in Pitboard ({type(error).__name__}); see {home.log}.")
        raise
    if not args.progress:  # which a monitor asks for, and it posts its own alerts
        _post_alerts(workspace)
    return 0


def _read_everything(home: Home, progress: Progress | None) -> Workspace:
    try:
        workspace = Workspace.open(home=home)
    except PitboardError:
        # If the config is at fault, the usual folders can still be read before their logs are deleted.
        Workspace.open(home=home, config=Config()).refresh(progress)
        raise
    return workspace.refresh(progress)
