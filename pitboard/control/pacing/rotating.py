"""Where pacing meets rotation: one in the place of a hold, and what one changes for the rules."""

import time

from pitboard.control import processes
from pitboard.control.pacing import records as pacing_records
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Method, Stage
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
        needs_whole_turn = known.extracted and known.method is Method.NEW_SESSION
        return known.stage in (Stage.REQUESTED, Stage.ASKED) and not known.obstacle and not needs_whole_turn
    is_on = processes.choices(home, process.session).rotates_by_itself(config)
    if not (may_begin and is_on and PROVIDERS[process.provider].can(Ability.ROTATE)):
        return False
    from pitboard.control.rotation.automatic import due

    found = due(home, config, process, task_ended=False, early_cause=CAUSE)
    if not found:
        return False
    return records.begin(home, found.rotation(process, now))


def catch_up(home: Home, session: str) -> None:
    """After a rotation the old cache is no longer the agent's, and a task that goes on stays as exempt as it was."""
    use = pacing_records.session_use(home, session)
    rotations = filter(None, [records.load(home, session)] if use.counted_at else records.every(home))
    done = next((each for each in rotations if each.new_session == session and each.written_at > use.rotated_at), None)
    if not done:
        return
    with pacing_records.lock(home):
        use, old = (pacing_records.session_use(home, each) for each in (session, done.session))
        if done.resumes and not use.typed_at:
            use = use._replace(released=old.released, typed_at=old.typed_at, typed_calls=old.typed_calls)
        caches = {thread: cache for thread, cache in use.caches.items() if thread}
        pacing_records.SESSIONS.save(home, session, use._replace(rotated_at=done.written_at, caches=caches))
