"""Running the OTLP receiver beside the monitor, for those who asked for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pitboard.ledger.workspace import Workspace
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to


@contextmanager
def receiving(workspace: Workspace, on_change: Callable[[], None]) -> Iterator[None]:
    sent = (provider.setup.sends_telemetry(workspace.home) for provider in able_to(Ability.SETUP))
    if workspace.detached or not (workspace.config.otel.enabled or any(sent)):
        yield
        return
    from pitboard.network.telemetry.receiver import Receiver

    receiver = Receiver(workspace.home, workspace.config, on_change)
    receiver.start()
    try:
        yield
    finally:
        receiver.stop()
