"""How the demo looks. After a deliberate change: pytest tests/tui/test_snapshots.py --snapshot-update"""

from dataclasses import replace

import pytest

from pitboard.demo.stage import staged
from pitboard.ledger.workspace import Workspace
from pitboard.tui.app import Monitor

NOW = 1_798_210_800
VIEWS = {
    "board-160": ((160, 30), []),
    "board-80-light": ((80, 24), ["t"]),
    "board-80-no-colour": ((80, 24), ["right"]),
    "stacked-40": ((40, 42), []),
    "rows-40": ((40, 22), ["down"]),
    "session-80": ((80, 40), ["right", "right", "right", "enter"]),
    "rotate-40": ((40, 22), ["h"]),
}


@pytest.mark.parametrize("view", VIEWS)
def test_looks(view, snap_compare, tmp_path, monkeypatch):
    size, keys = VIEWS[view]
    if "no-colour" in view:
        monkeypatch.setenv("NO_COLOR", "1")

    async def show(pilot):
        while not pilot.app.board.agents:
            await pilot.pause(0.02)
        await pilot.press(*keys)
        await pilot.app.workers.wait_for_complete()
        await pilot.pause()

    with staged(tmp_path / "demo", NOW):
        workspace = replace(Workspace.open().refresh(), clock=lambda: NOW)
        assert snap_compare(Monitor(workspace), terminal_size=size, run_before=show)
