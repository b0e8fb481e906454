import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from pitboard.ledger.workspace import Workspace
from pitboard.tui.launch import require_terminal, watch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    require_terminal()
    from pitboard.demo.stage import staged

    with (
        TemporaryDirectory(prefix="pitboard-demo-", ignore_cleanup_errors=True) as folder,
        staged(Path(folder).resolve(), time.time()) as stage,
        stage.playing(),
    ):
        return watch(Workspace.open(), title="Pitboard demo").status
