import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from pitboard.cli.monitor import require_terminal
from pitboard.ledger.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    require_terminal()
    from pitboard.demo.stage import staged
    from pitboard.tui.app import Monitor

    with (
        TemporaryDirectory(prefix="pitboard-demo-", ignore_cleanup_errors=True) as folder,
        staged(Path(folder).resolve(), time.time()) as stage,
        stage.playing(),
    ):
        monitor = Monitor(Workspace.open(), title="Pitboard demo")
        monitor.run()
    return monitor.return_code or 0
