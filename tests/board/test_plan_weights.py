"""The board, the hooks' weights and the receipt, for a subscriber."""

import time

import pytest
from pytest import approx

from pitboard.board.preview import preview
from pitboard.board.snapshot import Snapshots
from pitboard.control.rotation import cold_return
from pitboard.ledger import plan_weights, spool
from pitboard.ledger.compaction import expected_point
from pitboard.parsers.events import HANDOFF_THREAD, Call, Reading, Session
from pitboard.support.config import Config, Plan
from pitboard.support.home import Home
from pitboard.usage import weight_fit
from pitboard.usage.plan import PlanAccount
from tests.plans import INPUT, use_windows
from tests.reports.histories import OUTPUT, READ, START, WRITE_1H, Talk

BEFORE = 150_000


@pytest.fixture
def subscriber(claude):
    """Give a history of full windows, and one that has just opened. A percent is a weight of 0.2."""

    def begin(read_weight):
        now = time.time()
        use_windows(claude, now - 3600, read_weight)
        spool.leave(Home.find(), str(claude), "claude", readings=[Reading(300, now + 4 * 3600, 5, now - 1500)])

    return begin


def test_a_reader_and_a_writer_that_cost_alike_get_their_true_shares(subscriber, transcript, pitboard):
    subscriber(0.011)
    reader, writer = (transcript(at=time.time() - 600) for _ in range(2))
    for _ in range(10):
        reader.call(input=0, output=0, read=200_000, write=0)
        writer.call(input=0, output=0, read=0, write=5000)
    status = pitboard("status", "--json")
    shown = {each["id"]: each for each in status["sessions"]}
    first, second = shown[reader.session], shown[writer.session]
    assert first["cost_usd_per_hour"] == approx(second["cost_usd_per_hour"])
    assert first["plan_percent_per_hour"] / second["plan_percent_per_hour"] == approx(2200 / 5000, rel=0.2)
    (meter,) = status["plan"]
    assert meter["cache_read_weight"]["source"] == "fitted"
    assert meter["used_percent"] == approx(5 + 10 * 7200 * INPUT / 0.2, abs=0.2)


def test_previews_and_the_cold_question_speak_in_percent(subscriber, transcript, workspace):
    subscriber(0.1)
    (log := transcript(at=time.time() - 100)).call(input=0, read=0, write=28_000)
    log.call(input=0, read=28_000, write=162_000)
    (agent,) = Snapshots(workspace()).board().live
    assert preview(agent, False, log.at)[1].startswith("Costs ~1% of this window once, saves ~1")
    assert agent.as_json(Config())["handoff_saves_percent"] == approx(2.616 / 0.2, rel=0.15)
    saved = plan_weights.of_session(Home.find(), Config(), PlanAccount("claude"), log.session, time.time())
    offer = cold_return.decide(agent.usage, Config(), log.at + 4000, saved)
    assert offer.options[1] == "Carry on: ~4% of this window, with the whole history"


def test_a_changed_config_takes_the_place_of_the_saved_fit_at_once(subscriber, pitboard, configure):
    subscriber(0.1)
    pitboard("ingest")

    def saved(config, later=0):
        return plan_weights.of_session(Home.find(), config, PlanAccount("claude"), "any", time.time() + later)

    assert saved(Config()).scales
    assert saved(Config(), later=9 * 86_400) is None
    given = saved(Config(plan=Plan(cache_read_weight=0)))
    assert (given.read.value, given.scales) == (0, ())
    configure("[plan]\ncache_read_weight = 0.02")
    assert pitboard("status", "--json")["plan"][0]["cache_read_weight"] == {
        "value": 0.02,
        "low": 0.02,
        "high": 0.02,
        "source": "config",
    }
    configure("[plan]\ncache_read_weight = 2")
    assert "from 0 to 1" in pitboard("status", status=1)


@pytest.fixture
def rotated(transcript):
    agent = Talk(transcript(at=time.time() - 1400))
    agent.tool("Read", BEFORE - START - 100, file_path="/a.py")
    return agent.rotate_in_place()


HANDOFF = BEFORE * READ + 2000 * OUTPUT + START * (WRITE_1H - READ)


def test_the_receipt_shows_a_loss_and_then_a_gain(rotated, pitboard):
    rotated.work(2)
    assert pitboard("status", "--json")["saved_usd"] == approx(2 * 130_000 * READ - HANDOFF)
    assert "Rotating lost ~$0.17 in 7 days" in pitboard("status")
    rotated.work(48)
    assert pitboard("status", "--json")["saved_usd"] == approx(50 * 130_000 * READ - HANDOFF)
    assert "Rotating saved ~$1.07 in 7 days" in pitboard("status")


def test_the_receipt_of_a_plan_is_in_percent_of_each_window(subscriber, rotated, pitboard, configure):
    subscriber(0)
    configure("[plan]\ncache_read_weight = 0")
    rotated.work(50)
    status = pitboard("status", "--json")
    assert status["plan"][0]["saved_percent"] == approx(-(START + 10_000) * INPUT / 0.2, rel=0.1)
    assert status["saved_usd"] is None
    assert "rotating lost ~0.6%" in pitboard("status")


def test_the_receipt_adds_up_a_chain_and_stops_where_the_tool_would_have_compacted(rotated, pitboard):
    rotated.work(10, result=9900).rotate_in_place().work(20, result=9900)
    # Never rotated, it would have held 250k at the second rotation, and passed 367k twelve calls later.
    second_handoff = 120_000 * READ + 2000 * OUTPUT + START * (WRITE_1H - READ)
    saved = 11 * 130_000 * READ + 12 * 230_000 * READ - HANDOFF - second_handoff
    assert pitboard("status", "--json")["saved_usd"] == approx(saved)


def test_the_receipt_stops_at_a_pause_in_which_the_tool_would_have_compacted(transcript, pitboard):
    agent = Talk(transcript(at=time.time() - 9000))
    agent.tool("Read", 220_000, file_path="/a.py")
    agent.rotate_in_place().work(3)
    before = pitboard("status", "--json")["saved_usd"]
    agent.call(wait=4000).work(10)
    assert pitboard("status", "--json")["saved_usd"] == approx(before)


def test_a_handoff_that_led_to_nothing_is_a_loss(transcript, claude, pitboard):
    (log := transcript()).call()
    fork = Call.of_tokens("claude-opus-5-6", 0, 2000, BEFORE, 0)
    fork = fork._replace(id="fork", session=log.session, thread=HANDOFF_THREAD, at=log.at + 1)
    spool.leave(Home.find(), str(claude), "claude", calls=[fork])
    assert pitboard("status", "--json")["saved_usd"] == approx(-BEFORE * READ - 2000 * OUTPUT)


def test_an_undo_takes_back_the_saving_and_adds_its_rebuild(rotated, transcript, claude, pitboard):
    old = rotated.work(50).log
    restored = transcript(at=old.at + 10)
    spool.leave(
        Home.find(), str(claude), "claude", rotations=[(old.session, restored.session, old.at + 5, "undo", "", "")]
    )
    restored.call(input=0, read=0, write=BEFORE)
    assert pitboard("status", "--json")["saved_usd"] == approx(-HANDOFF - BEFORE * (WRITE_1H - READ))


def test_a_plan_that_has_lapsed_is_not_fitted_for_every_board(claude, workspace, monkeypatch):
    read_at = time.time() - 9 * 86_400
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(10_080, read_at + 5 * 86_400, 5, read_at)])
    fits = []
    fit = weight_fit.fit
    monkeypatch.setattr(weight_fit, "fit", lambda *given: fits.append(given) or fit(*given))
    snapshots = Snapshots(workspace())
    for _ in range(3):
        snapshots.board()
    assert len(fits) == 1


def test_hooks_and_the_board_agree_on_where_a_small_window_compacts(transcript, claude, workspace):
    (log := transcript()).call(read=160_000)
    spool.leave(Home.find(), str(claude), "claude", sessions=[Session(log.session, window=200_000)])
    ours = workspace()
    (agent,) = Snapshots(ours).board().agents
    point = expected_point(ours.home, str(claude), log.session, agent.usage, ours.prices)
    assert point == agent.usage.compacts_at == 167_000
