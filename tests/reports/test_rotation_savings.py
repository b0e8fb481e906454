"""What real rotations saved, and what the agent read again after them."""

import pytest
from pytest import approx

from pitboard.ledger import spool
from pitboard.ledger.read.rotations import chain
from pitboard.parsers.events import HANDOFF_THREAD, Call
from pitboard.reports.rotation_savings import saving_of
from pitboard.session.detail import DetailFollower
from pitboard.support.home import Home
from tests.reports.histories import OUTPUT, READ, START, WRITE_1H

BEFORE = 200_000


def rotate(agent, in_place):
    return agent.rotate_in_place() if in_place else agent.rotate()


@pytest.fixture(params=[True, False], ids=["in place", "new session"])
def in_place(request):
    return request.param


@pytest.fixture
def rotated(talk, in_place):
    agent = talk()
    agent.tool("Read", BEFORE - START - 100, file_path="/a.py")
    return rotate(agent, in_place)


@pytest.fixture
def savings(workspace):
    def of(agent):
        ours = workspace()
        return [saving_of(ours, link, "claude") for link in chain(ours.ledger, agent.log.session)]

    return of


def test_it_starts_behind_and_then_pays(rotated, savings):
    assert savings(rotated) == [None]
    rotated.tool("Read", 10_000, file_path="/a.py")
    rotated.tool("Read", 5000, file_path="/new.py")
    handoff = BEFORE * READ + 2000 * OUTPUT + START * (WRITE_1H - READ)
    (early,) = savings(rotated)
    assert early[:4] == approx((2, 2 * (BEFORE - START) * READ, handoff, 10_000 * WRITE_1H))
    assert early.words.startswith("Not paid back yet: ~$0.24 behind after 2 calls")
    (late,) = savings(rotated.work(48))
    assert late.net == approx(50 * (BEFORE - START) * READ - handoff - 10_000 * (WRITE_1H + 48 * READ))
    assert late.words.startswith("Saved ~$1.39 in 50 calls, net of ~$0.41")


def test_each_rotation_is_counted_up_to_the_next(rotated, savings, in_place):
    assert [each.calls for each in savings(rotate(rotated.work(9), in_place).work(3))] == [10, 3]


def test_the_agents_view_follows_it(rotated, workspace, pitboard):
    ours, follower = workspace(), DetailFollower(rotated.log.session)
    assert follower.refresh(ours).savings == [None]
    rotated.work(2)
    assert follower.refresh(ours.refresh()).savings[0].net < 0
    rotated.work(40)
    assert follower.refresh(ours.refresh()).savings[0].calls == 42
    assert "Saved ~$" in pitboard("show", rotated.log.session)


def test_a_cold_return_saves_the_rewrite_at_once(rotated, savings):
    (saving,) = savings(rotated.call(wait=4000))
    assert saving.net == approx((BEFORE - START) * WRITE_1H)


def test_a_reported_handoff_call_counts_at_its_own_cost(talk, savings):
    agent = talk().work(3)
    log, rotated = agent.log, rotate(agent, in_place=True)
    fork = Call("fork", log.session, HANDOFF_THREAD, log.at - 1.8, 4, "claude-opus-5-6", 0, 50_000, 0, 0, 0, 0)
    spool.leave(Home.find(), str(log.config), "claude", calls=[fork])
    assert savings(rotated.call())[0].handoff == approx(1 + START * (WRITE_1H - READ))


def test_replay_takes_the_rereading_from_these(rotated, pitboard, prose, configure):
    for _ in range(2):
        rotated.tool("Read", 25_000, file_path="/a.py")
    rotated.work(60)
    measured = pitboard("replay", "--json")
    assert (measured["assumptions"]["reread_tokens"], measured["assumptions"]["reread_measured_over"]) == (25_000, 1)
    assert "reads 25k tokens again (the mean over 1 rotation of yours)" in prose("replay")
    configure("[rotation]\nreread_tokens = 25_000")
    stated = pitboard("replay", "--json")
    assert stated["assumptions"]["reread_measured_over"] == 0
    assert stated["policies"][0] == measured["policies"][0]
