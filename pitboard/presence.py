"""Which sessions are running, by their tool's registry and the system's process table."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from pitboard.files import names_in
from pitboard.parsers.base import MALFORMED, Agent, Presence, load

_LARGEST_ENTRY = 1 << 16


def _entry(agent: Agent, root: str, name: str) -> Presence | None:
    if agent.presence:
        with suppress(OSError, *MALFORMED), open(os.path.join(root, agent.registry, name), "rb") as file:
            return agent.presence(load(file.read(_LARGEST_ENTRY)))
    return None


def of_process(agent: Agent, root: str, pid: int) -> Presence | None:
    return _entry(agent, root, f"{pid}.json")


def entries(agent: Agent, root: str) -> Iterator[Presence]:
    """Dead and remote ones too: an entry survives a kill, and travels with a synced folder."""
    for name in names_in(os.path.join(root, agent.registry), ".json") if agent.presence else ():
        if (found := _entry(agent, root, name)) and found.session:
            yield found


@cache
def _local_domain() -> str:
    with suppress(OSError), open("/etc/machine-id") as file:
        return f"linux:{file.read().strip()}:{os.readlink('/proc/self/ns/pid')}"
    return ""


def is_remote(presence: Presence) -> bool:
    """On another machine or in a container, where its pid means something else."""
    if not presence.pid_domain:
        return False
    if _local_domain():
        return presence.pid_domain != _local_domain()
    return presence.pid_domain.startswith("linux:") and sys.platform != "linux"


def is_running(presence: Presence) -> bool:
    """Whether that very process is alive here; pids are reused, so its start time must fit too."""
    if is_remote(presence) or not 0 < presence.pid < 1 << 31:
        return False
    if sys.platform == "linux" and presence.process_start.isdigit():
        try:
            with open(f"/proc/{presence.pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
        except OSError:
            return False
        return fields[19:20] == [presence.process_start.encode()] and fields[0] != b"Z"
    import psutil  # slow to import, and Linux does without it

    try:
        created = psutil.Process(presence.pid).create_time()
    except psutil.Error:
        return False
    return not presence.started or -5 < presence.started - created < 600
