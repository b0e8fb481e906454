import argparse

from pitboard.ledger.workspace import Workspace
from pitboard.support import background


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
    progress = (lambda read, total: print(read, total, flush=True)) if args.progress else None
    workspace = Workspace.open().refresh(progress)
    if not args.progress:  # which a monitor asks for, and it posts its own alerts
        _post_alerts(workspace)
    return 0
