"""Seeing whether an agent whose plugin went in mid-task has died, or has only unloaded the plugin.

This is a process of its own, because an agent that is ending kills its bridge first.
"""

import sys
import time

from pitboard.alerts import recording
from pitboard.providers.hooks import AgentProcess
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.support.processes import ProcessId

_DYING_SECONDS = 10


def watch(home: Home, process: AgentProcess) -> None:
    agent, deadline = ProcessId.of(process.pid, 0), time.monotonic() + _DYING_SECONDS
    while agent.is_running():
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
    recording.died(home, process)


if __name__ == "__main__":
    provider, pid, session, root, folder = sys.argv[1:]
    with background.logging_faults(Home.find(), "bridge"):
        watch(Home.find(), AgentProcess(provider, int(pid), session, "", root, folder))
