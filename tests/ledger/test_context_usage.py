"""What a hook knows of a session: the ledger, and the tail of the log that the ledger has not read."""

import pytest

from pitboard.ledger import spool
from pitboard.ledger.live import context_usage, live_usage
from pitboard.providers.registry import DEFAULT
from pitboard.support.config import RotationSettings
from pitboard.support.home import Home
from tests.logs import use

ASSUME = RotationSettings()


@pytest.fixture
def live(workspace):
    """The hook's answer, which must be what the ledger says once it has caught up."""

    def usage(log):
        early, behind = live_usage(Home.find().ledger, log.session, str(log.path), DEFAULT.log, ASSUME)
        assert behind and early == context_usage(workspace().ledger, log.session, ASSUME)
        return early

    return usage


def test_a_call_that_the_ledger_knows_is_not_counted_again(transcript, workspace, live):
    log, tool = transcript(), use("Read")
    log.call(tool, id="one")
    workspace()
    log.call(tool, id="one")
    log.call(use("Read"))
    usage = live(log)
    assert (usage.calls, usage.tool_calls, usage.cache_read) == (2, 2, 40_000)


def test_a_compaction_in_the_tail_starts_the_count_again(transcript, workspace, live):
    log = transcript()
    log.call(use("Read"))
    workspace()
    log.call(read=150_000)
    log.compact()
    log.call(read=9000)
    usage = live(log)
    assert (usage.calls, usage.tool_calls, usage.cache_read, usage.context) == (1, 0, 9000, 9510)


@pytest.mark.parametrize("in_place", [False, True])
def test_after_a_rotation_the_restart_size_is_measured(transcript, workspace, claude, in_place):
    old = transcript()
    old.call()
    new = old if in_place else transcript()
    spool.leave(Home.find(), str(claude), "claude", rotations=[(old.session, new.session, old.at + 0.5, "key", "", "")])
    if in_place:
        old.compact()
    new.call(input=0, read=0, write=120_000)
    assert context_usage(workspace().ledger, new.session, ASSUME).restart == 120_000 + ASSUME.reread_tokens
