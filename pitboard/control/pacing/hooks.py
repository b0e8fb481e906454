"""Holding in command hooks. One waits; a hook's words show only when it ends, so a second one announces the hold."""

import os
import time
from collections.abc import Callable

from pitboard.alerts import recording
from pitboard.control.pacing import records, steps, wording
from pitboard.control.pacing.gate import POLL_SECONDS, Gate
from pitboard.providers.holding import HoldPoint
from pitboard.providers.hooks import HookEvent
from pitboard.support.home import Home

_NOTICE_SECONDS = 5


def wait(home: Home, event: HookEvent, point: HoldPoint, still_waiting: Callable[[], object]) -> None:
    with Gate(home, event.process, point) as gate:
        if gate.check():
            recording.observe(home, event)  # now, or an answered dialog would seem open for as long as the hold lasts
            while gate.check():
                still_waiting()
                time.sleep(POLL_SECONDS)


def notice(home: Home, session: str, point: HoldPoint) -> str:
    """The words for the agent's own screen, or "" once the waiting hook has let this step pass."""
    deadline = time.monotonic() + _NOTICE_SECONDS
    while time.monotonic() < deadline and os.path.exists(steps.notices_file(home, session)):
        for hold, is_alive in records.holds(home):
            if is_alive and hold.step == point.id:
                return wording.on_own_screen(hold, time.time())
        if point.id in records.session_use(home, session).passed:
            break
        time.sleep(0.02)
    return ""
