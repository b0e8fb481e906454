"""Running the OTLP receiver beside the monitor, for those who asked for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pitboard.ledger.workspace import Workspace
from pitboard.providers.claude.settings import wants_telemetry


@contextmanager
def receiving(workspace: Workspace, on_change: Callable[[], None]) -> Iterator[None]:
    if workspace.detached or not (workspace.config.otel.enabled or wants_telemetry(workspace.home)):
        yield
        return
    from pitboard.network.telemetry.receiver import Receiver

    receiver = Receiver(workspace.home, workspace.config, on_change)
    receiver.start()
    try:
        yield
    finally:
        receiver.stop()
