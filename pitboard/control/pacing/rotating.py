"""Cheaper before slower: a rotation in the place of a hold."""

import time

from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Rotation, Stage
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support.config import Config
from pitboard.support.home import Home

CAUSE = "pacing"


def takes_its_place(home: Home, config: Config, process: AgentProcess, may_begin: bool) -> bool:
    """Whether the agent goes on, to write its handoff. The fresh conversation then asks for itself."""
    now, known = time.time(), records.load(home, process.session)
    if known and (known := known.as_of(now)).active:
        return known.stage in (Stage.REQUESTED, Stage.ASKED) and not known.obstacle
    automatic = processes.choices(home, process.session).automatic
    is_on = config.budget.action == "rotate" if automatic is None else automatic
    if not (may_begin and is_on and PROVIDERS[process.provider].can(Ability.ROTATE)):
        return False
    from pitboard.control.rotation.automatic import due

    found = due(home, config, process, task_ended=False, early_cause=CAUSE)
    if not found or (known and known.stage is Stage.ENDED and found.follows_too_soon(known.calls)):
        return False
    deadline = now + found.expire_seconds
    rotation = Rotation(process.session, process.pid, found.cause, deadline, method=found.method, calls=found.calls)
    return records.begin(home, rotation)
