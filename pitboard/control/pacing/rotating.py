"""Where pacing meets rotation: one in the place of a hold, and what one changes for the rules."""

import time

from pitboard.control import processes
from pitboard.control.pacing import records as pacing_records
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.interface import Ability
from pitboard.providers.registry import PROVIDERS
from pitboard.support.config import Config
from pitboard.support.home import Home

CAUSE = "pacing"


def replaces_hold(home: Home, config: Config, process: AgentProcess, may_begin: bool) -> bool:
    """Return whether the agent goes on, to write its handoff. The fresh conversation is then paced in its turn."""
    now = time.time()
    if saved := records.load(home, process.session):
        known = saved.as_of(now)
        if known.active:
            needs_whole_turn = known.extracted and known.method is Method.NEW_SESSION
            return known.stage in (Stage.REQUESTED, Stage.ASKED) and not known.obstacle and not needs_whole_turn
    is_on = processes.choices(home, process.session).rotates_by_itself(config)
    if not (may_begin and is_on and PROVIDERS[process.provider].can(Ability.ROTATE)):
        return False
    # Every paced hook imports this module, and few get this far.
    from pitboard.control.rotation.automatic import due

    found = due(home, config, process, task_ended=False, early_cause=CAUSE)
    if not found:
        return False
    return records.begin(home, found.rotation(process, now))


def catch_up(home: Home, session: str) -> None:
    """Take in a rotation: drop the old cache, and keep a task that goes on as exempt as it was."""
    use = pacing_records.session_use(home, session)
    done = _unseen_rotation(home, session, use)
    if not done:
        return
    with pacing_records.lock(home):
        use = pacing_records.session_use(home, session)
        old = pacing_records.session_use(home, done.session)
        if done.resumes and not use.typed_at:
            use = use._replace(released=old.released, typed_at=old.typed_at, typed_calls=old.typed_calls)
        caches = {thread: cache for thread, cache in use.caches.items() if thread}
        pacing_records.SESSIONS.save(home, session, use._replace(rotated_at=done.written_at, caches=caches))


def _unseen_rotation(home: Home, session: str, use: pacing_records.SessionUse) -> Rotation | None:
    """Return a rotation into this session that pacing has not yet taken in."""
    # A session that has been counted before can only have been rotated in place, under its own id.
    candidates = [records.load(home, session)] if use.counted_at else records.every(home)
    for rotation in candidates:
        if rotation and rotation.new_session == session and rotation.written_at > use.rotated_at:
            return rotation
    return None
