"""A prompt to a session whose cache has expired, on the real CLI."""

import time

import pytest

from tests.e2e.in_place import PIXEL, Host, age, assert_quiet, begin, bridges, calls, forks, paste_image, served, start
from tests.e2e.rotating import command_line, set_up, until_idle
from tests.rig.driver import wait
from tests.rig.mock_api import say

pytestmark = pytest.mark.usefixtures("tmux")

PROMPT = "read @notes COLD-PROMPT"


def cold_session(rig, context=600_000):
    set_up(rig, plugin=True)
    (rig.project / "notes").write_text("MENTIONED")
    host = start(rig, "host")
    session = begin(rig, host, say("first"))
    rig.mock.script(say("OLD-ANSWER", cache_read=context))
    host.submit("more")
    served(rig, host, "more")
    until_idle(rig)
    host.process.stdin.close()
    host.process.wait(30)
    age(rig, session)
    for path in (*bridges(rig), *rig.home.glob("ledger.sqlite*")):
        path.unlink()
    return session


def send_with_an_image(rig, pane):
    paste_image(rig, pane)
    pane.submit(PROMPT)


def assert_whole(rig, agent, rotated):
    request = served(rig, agent, "COLD-PROMPT")
    assert request.text.count("COLD-PROMPT") == 1 and "MENTIONED" in request.text and '"image"' in request.text
    assert "OLD-ANSWER" in request.text
    assert ("the handoff below stands for them" in request.text) is rotated and "OLD-PROMPT" in request.text
    assert_quiet(rig, 2)
    assert len(calls(rig)) == 3 and not forks(rig)


@pytest.mark.parametrize("answer", ["rotate", "carry on", "dismiss", "own words"])
def test_each_answer_in_a_terminal_keeps_the_prompt_whole(rig, answer):
    pane = start(rig, "terminal", "--resume", cold_session(rig))
    send_with_an_image(rig, pane)
    pane.wait_for("Rotate first?")
    assert pane.screen().count("~$") >= 2
    time.sleep(1.5)  # a dialog ignores keys at first
    pane.press(*{"rotate": ["Enter"], "carry on": ["2"], "dismiss": ["Escape"], "own words": ["3"]}[answer])
    if answer == "own words":
        pane.submit("yes please")
        pane.wait_for("did not send this prompt")
    if answer in ("dismiss", "own words"):
        assert_quiet(rig, 2)
        pane.press("Enter")  # it is back in the box, and is not asked about again
    assert_whole(rig, pane, rotated=answer == "rotate")
    assert len(rig.pitboard("show", calls(rig)[0].session, "--json")["tasks"]) == 3  # the kept prompt is one task


@pytest.mark.parametrize("answer", ["rotate", "carry on", "config"])
def test_a_host_is_asked_unless_the_config_has_answered(rig, answer):
    session = cold_session(rig)
    if answer == "config":
        rig.configure('[rotation]\non_cold_return = "rotate"\n')
    host = Host(rig, "--resume", session)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    host.submit([image, {"type": "text", "text": PROMPT}])
    if answer != "config":
        host.choose(0 if answer == "rotate" else 1)
    assert_whole(rig, host, rotated=answer != "carry on")


def test_nobody_is_asked_where_nobody_can_answer(rig):
    session = cold_session(rig)
    assert '"subtype":"success"' in rig.headless("COLD-PROMPT", "--resume", session)
    assert "OLD-ANSWER" in wait(lambda: calls(rig)[2:])[0].text


def test_a_prompt_goes_through_where_no_question_may_be_shown(rig):
    pane = start(rig, "terminal", "--resume", cold_session(rig), "--permission-mode", "dontAsk")
    pane.submit("COLD-PROMPT")
    assert "OLD-ANSWER" in served(rig, pane, "COLD-PROMPT").text


@pytest.mark.parametrize("second_is_sent", [True, False], ids=["queued", "a draft"])
def test_prompts_keep_their_order_when_the_question_is_dismissed(rig, second_is_sent):
    session = cold_session(rig)
    pane = start(rig, "terminal", "--resume", session)
    (bridge,) = (process for process in rig.processes() if "bridge" in command_line(process))
    bridge.suspend()  # so that the question comes only after the second prompt is typed
    pane.submit("FIRST-PROMPT")
    pane.submit("SECOND-PROMPT") if second_is_sent else pane.type("SECOND-PROMPT")
    bridge.resume()
    pane.wait_for("Rotate first?")
    time.sleep(1.5)
    pane.press("Escape")
    served(rig, pane, "FIRST-PROMPT")
    if not second_is_sent:
        until_idle(rig)
        pane.press("Enter")
    history = served(rig, pane, "SECOND-PROMPT").text
    assert history.count("FIRST-PROMPT") == 1 and history.index("FIRST-PROMPT") < history.index("SECOND-PROMPT")


def test_a_host_that_does_not_answer_loses_no_prompt(rig):
    host = Host(rig, "--resume", cold_session(rig))
    host.submit("FIRST-PROMPT")
    host.question()
    host.submit("SECOND-PROMPT")
    history = served(rig, host, "SECOND-PROMPT").text
    assert history.index("OLD-ANSWER") < history.index("FIRST-PROMPT") < history.index("SECOND-PROMPT")


def test_claude_codes_own_question_is_the_only_one(rig):
    session = cold_session(rig, context=300_000)
    rig.subscribe()
    tier = "default_claude_max_5x"
    prices = {"minPercent": 1, "fiveHourCredits": {tier: 100}, "creditsPerMillionTokens": {"claude-opus-5-6": 100}}
    rig.edit_state(cachedGrowthBookFeatures={"tengu_amber_tally": prices})
    rig.env |= {"CLAUDE_CODE_GB_DISK_CACHE_WHEN_TELEMETRY_OFF": "1", "CLAUDE_CODE_RATE_LIMIT_TIER": tier}
    rig.env["CLAUDE_CODE_SUBSCRIPTION_TYPE"] = "max"
    pane = start(rig, "terminal", "--resume", session)
    pane.wait_for("Resume this conversation?")
    time.sleep(1.5)
    pane.press("Enter")
    until_idle(rig)
    pane.submit("COLD-PROMPT")
    assert "OLD-ANSWER" in served(rig, pane, "COLD-PROMPT").text
