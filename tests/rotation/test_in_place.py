"""Rotation in place, with this process playing the plugin's part."""

import os
import time
from contextlib import ExitStack

import pytest

from pitboard.alerts import attention
from pitboard.board import actions
from pitboard.board.snapshot import Snapshots
from pitboard.control import bridge_presence, processes
from pitboard.control.bridge.session import Bridge
from pitboard.control.bridge_protocol import ComingCall, Do, Fork, Recent, RecentMessage, Request, RequestKind
from pitboard.control.pacing import commands
from pitboard.control.rotation import automatic, cold_return, records
from pitboard.control.rotation.methods import method_for
from pitboard.control.rotation.state import Method, Obstacle, Rotation, Stage
from pitboard.handoff import note
from pitboard.ledger import fixed_start, plan_weights
from pitboard.providers.claude.plugin.payloads import ClaudePlugin
from pitboard.providers.plugin import Audience
from pitboard.support.config import Config, RotationSettings
from pitboard.support.errors import PitboardError
from pitboard.support.home import PLAN_WEIGHTS_FOLDER
from pitboard.usage.budgets import ContextUsage
from tests.files import files_with
from tests.logs import iso

HANDOFF = "\n".join(f"## {name}\nMARK-{number}" for number, name in enumerate(note.REQUIRED))
ROUND = (RecentMessage(True, "EARLIER"), RecentMessage(False, ""), RecentMessage(True, "", ("Bash ls\nNEWEST",)))
COLD, TYPED = cold_return.ColdOffer(True, 400_000, 40_000, 4.0, 0.4), {"origin": "composer"}
FORK, DISMISSED = "hook_prompt", {"was_shown": True, "box_is_empty": True}


class Plugin:
    def __init__(self, agent, audience=Audience.PERSON):
        self.agent, self.life, self.state = agent, ExitStack(), {"revision": 7}
        self.calls = self.life.enter_context(
            bridge_presence.announced(agent.home, bridge_presence.BridgeRecord(agent.pid, audience))
        )
        environment = {"CLAUDE_PID": str(agent.pid), "CLAUDE_PLUGIN_ROOT": f"{agent.log.config}/skills/pitboard"}
        (agent.log.config / "skills/pitboard").mkdir(parents=True, exist_ok=True)
        (agent.log.config / "skills/pitboard/bridge.json").touch()
        self.bridge = Bridge(agent.home, "claude", ClaudePlugin(environment), audience)

    def ask(self, kind, payload=None, **fields):
        return self.bridge.answer(Request(kind, self.agent.log.session, **self.state | fields), payload or {})

    def step(self, first=False, prompted=False, thread="", **fields):
        step = ComingCall(thread, first, "claude-opus-5-6", prompted)
        return self.ask(RequestKind.BEFORE_CALL, running=True, call=step, **fields)

    def idle(self, **fields):
        return self.ask(RequestKind.IDLE, **fields)

    def fork(self, **options):
        self.agent.request(method=Method.IN_PLACE, **options)
        assert self.step().do is Do.READ
        return self.step(recent=Recent((*ROUND, RecentMessage(False, "")), False, True))

    def ready(self, **options):
        self.fork(**options)
        assert self.step(forking=True, fork=Fork(HANDOFF, "")).do is Do.WAIT
        self.agent.work()


@pytest.fixture
def plugin(agent):
    made = Plugin(agent)
    yield made
    made.life.close()


def test_a_busy_agent_waits_for_its_handoff_and_is_replaced_once(plugin, agent, pitboard):
    order = plugin.fork(goal="GOAL")
    assert order.do is Do.FORK and "NEWEST" in order.text and "GOAL" in order.text and "EARLIER" not in order.text
    assert "2/4" in order.status
    plugin.step(forking=True, fork=Fork(HANDOFF, ""))
    agent.work()
    order = plugin.step()
    assert (order.do, order.revision) == (Do.REPLACE, 7)
    assert "MARK-5" in order.text
    assert len(set(order.lead_ins.values())) == 3
    with pytest.raises(PitboardError, match="too late"):
        actions.cancel(agent.home, agent.first)
    done = plugin.ask(RequestKind.REPLACED, revision=8, replaced=7)
    assert "--undo" in done.notice and not done.status
    assert plugin.step(revision=8, replaced=7).do is Do.GO
    (link,) = pitboard("status", "--json")["sessions"][0]["rotations"]
    assert (link["old"], link["new"], link["method"]) == (agent.first, agent.first, "in_place")


def test_the_command_hooks_leave_it_alone(plugin, agent):
    agent.request(method=Method.IN_PLACE)
    assert agent.hook("PostToolBatch") == agent.stop("Done.") == agent.woken() == ""
    plugin.step(recent=Recent(ROUND, False, True))
    assert agent.hook("PreToolUse") == ""
    actions.cancel(agent.home, agent.first)
    assert agent.woken() == agent.hook("UserPromptSubmit") == ""


def test_the_plugin_leaves_a_typed_rotation_alone(plugin, agent):
    agent.request()
    assert plugin.step().do is plugin.idle().do is Do.GO and not agent.rotation.heard


def test_a_request_calls_an_idle_agents_plugin(plugin, agent):
    agent.request(method=Method.IN_PLACE)
    with ExitStack() as pipe:
        silent, writer = os.pipe()
        pipe.callback(os.close, writer)
        assert plugin.calls.wait(silent, 10) == (True, None)


@pytest.mark.parametrize("step", [{"first": True}, {"prompted": True}, {"dialog": True}, {"thread": "a1"}])
def test_these_steps_are_no_safe_point(plugin, agent, step):
    agent.request(method=Method.IN_PLACE)
    assert plugin.step(**step).do is Do.GO and agent.rotation.stage is Stage.REQUESTED


def test_a_question_waits_for_its_answer(plugin, agent):
    agent.request(method=Method.IN_PLACE)
    assert plugin.idle(recent=Recent((RecentMessage(True, "Postgres or SQLite?"),), False, True)).do is Do.GO
    assert agent.rotation.obstacle is Obstacle.ANSWER


@pytest.mark.parametrize(
    ("warm", "insisted", "forks"), [(True, False, True), (False, False, False), (False, True, True)]
)
def test_a_cold_agent_is_forked_only_if_the_user_insists(plugin, agent, warm, insisted, forks):
    agent.request(method=Method.IN_PLACE, may_wake_cold=insisted)
    assert (plugin.idle(recent=Recent(ROUND, False, bool(warm))).do is Do.FORK) is forks
    assert agent.rotation.extracted is not forks


def test_a_fork_is_given_all_of_a_turn_that_was_cut_short(plugin, agent):
    agent.request(method=Method.IN_PLACE)
    assert "EARLIER" in plugin.idle(recent=Recent(ROUND, True, True)).text


def test_a_missing_part_is_asked_for_in_one_more_fork(plugin, agent):
    plugin.fork()
    again = plugin.step(forking=True, fork=Fork("## Objective\nMARK", ""), recent=Recent(ROUND, False, True))
    assert again.do is Do.FORK and "NEWEST" in again.text and "missing parts" in again.text
    assert plugin.step(forking=True, fork=Fork("", "empty-reply")).do is Do.GO
    assert agent.rotation.offers_extracted


@pytest.mark.parametrize(("failure", "words"), [("overloaded", "overloaded"), ("aborted", "interrupted")])
def test_after_a_failed_fork_the_agent_goes_on_with_nothing_owed(plugin, agent, failure, words):
    plugin.fork()
    order = plugin.step(forking=True, fork=Fork("", failure))
    assert order.do is Do.GO and words in order.notice
    assert not agent.rotation.owes_nudge and not agent.rotation.owes_withdrawal


def test_a_stale_or_missing_handoff_replaces_nothing(plugin, agent):
    plugin.ready()
    assert plugin.step(revision=8).do is Do.GO and "went on" in agent.rotation.words
    plugin.ready()
    os.remove(agent.rotation.handoff)
    assert plugin.step().do is Do.GO and agent.rotation.stage is Stage.ENDED


def test_a_new_prompt_does_not_wait_for_a_review(plugin, agent):
    plugin.ready(review=True)
    assert plugin.step().do is Do.WAIT
    assert plugin.step(first=True).do is Do.GO and agent.rotation.stage is Stage.ENDED


def test_no_turn_is_ended_under_a_dialog(plugin):
    plugin.ready()
    assert plugin.step(dialog=True).do is Do.WAIT


def test_a_replacement_that_failed_is_no_rotation(plugin, agent):
    plugin.ready()
    plugin.step()
    assert "not replaced" in plugin.ask(RequestKind.REPLACED).notice and agent.rotation.stage is Stage.ENDED


def test_the_typed_method_takes_over_only_what_a_dead_plugin_had_not_begun(plugin, agent):
    plugin.fork()
    plugin.life.close()
    agent.work()
    assert "plugin stopped" in agent.rotation.words
    agent.request(method=Method.IN_PLACE)
    agent.work()
    assert (agent.rotation.method, agent.rotation.stage) == (Method.NEW_SESSION, Stage.REQUESTED)


def test_a_replacement_that_outlived_its_bridge_is_found_in_the_transcript(plugin, agent):
    plugin.ready()
    plugin.step()
    plugin.life.close()
    agent.work()
    assert agent.rotation.stage is Stage.CLEARING
    agent.log.at = time.time()
    agent.log.compact()
    agent.work()
    assert agent.rotation.stage is Stage.DONE


def test_the_method_and_its_reason(agent):
    def way(configured="auto"):
        return method_for(agent.home, configured, processes.load(agent.home, agent.pid))

    assert way().words == "in a new session, because the plugin is not installed: run `pitboard setup`"
    with Plugin(agent).life:
        assert way().method is Method.IN_PLACE and way("new_session").method is Method.NEW_SESSION
    assert "has stopped" in way().why
    bridge_presence.record(agent.home, bridge_presence.BridgeRecord(agent.pid, Audience.PERSON, protocol=0))
    assert "another version" in way().why


@pytest.mark.parametrize("audience", Audience)
def test_no_budget_ends_a_turn_that_a_program_would_take_for_its_result(agent, configure, audience):
    configure('[budget]\nmodel_calls = 10\naction = "rotate"')
    agent.environment |= {} if audience is Audience.PERSON else {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}
    for _ in range(9):
        agent.log.call(read=400_000)
    with Plugin(agent, audience).life:
        assert agent.hook("PostToolBatch") == ""
    wanted = Method.IN_PLACE if audience in (Audience.PERSON, Audience.HOST) else None
    assert (agent.rotation and agent.rotation.method) == wanted


@pytest.mark.parametrize(
    ("context", "now", "rule", "asks"),
    [
        (400_000, 4000, {}, True),
        (400_000, 3000, {}, None),  # still warm
        (100_000, 4000, {}, None),  # it would save less than a dollar
        (400_000, 4000, {"on_cold_return": "rotate"}, False),
        (400_000, 4000, {"on_cold_return": "off"}, None),
        (400_000, 4000, {"method": "new_session"}, None),
    ],
)
def test_when_a_cold_return_is_worth_a_question(context, now, rule, asks):
    usage = ContextUsage(40_000, context=context, model="claude-opus-4-5", last_call_at=1, cache_ttl=3600)
    offer = cold_return.decide(usage._replace(provider="claude"), Config(rotation=RotationSettings(**rule)), now)
    assert (offer and offer.asks) is asks
    if offer:  # An hour's cache write is $10 a million, and 12,600 tokens of dialogue stay.
        assert (offer.carrying_on, offer.rotating) == pytest.approx((4.0, 0.526))


@pytest.mark.parametrize(("origin", "asked"), [("composer", True), ("scheduled-trigger", False), ("sdk", False)])
def test_only_a_person_is_asked_and_only_once(plugin, monkeypatch, origin, asked):
    monkeypatch.setattr(cold_return, "offer_for", lambda *_: COLD)
    order = plugin.ask(RequestKind.PROMPT, {"origin": origin})
    assert (order.do is Do.ASK) is asked
    if asked:
        assert "$0.40" in order.options[0] and "$4.00" in order.options[1]
        assert plugin.ask(RequestKind.PROMPT, {"origin": origin}, again=True, choice="", **DISMISSED).do is Do.DROP
        assert plugin.ask(RequestKind.PROMPT, {"origin": origin}).do is Do.GO


def test_rotation_goes_by_the_plan_from_the_plugins_first_reading(plugin, agent, monkeypatch):
    def is_due():
        return bool(automatic.due(agent.home, Config(), processes.load(agent.home, agent.pid), task_ended=False))

    monkeypatch.setattr("pitboard.support.background.spawn", lambda *_: None)
    for _ in range(5):
        agent.log.call(read=300_000)
    plugin.ask(RequestKind.MEASURE, {"rateLimits": []})
    assert is_due()  # It pays in dollars, but not if the meter ignores cache reads.
    limit = {"kind": "five_hour", "percentUsed": 41, "resetsAt": iso(time.time() + 3600)}
    plugin.ask(RequestKind.MEASURE, {"rateLimits": [limit]})
    assert not is_due()


def test_figures_reach_the_ledger_and_each_call_counts_once(plugin, agent, pitboard):
    resets = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600))
    breakdown = {
        "categories": [{"id": id, "kind": "used", "tokens": 900} for id in ("memory_files", "messages")],
        "memoryFiles": [{"path": "/p/CLAUDE.md", "tokens": 700}],
    }
    limits = [{"kind": "five_hour", "percentUsed": 41.5, "resetsAt": resets}, {"kind": "spend_limit", "percentUsed": 3}]
    plugin.ask(RequestKind.MEASURE, {"rateLimits": limits, "context": {"window": 10**6, "breakdown": breakdown}})
    call = {"session.id": agent.first, "event.timestamp": resets, "input_tokens": 5, "model": "claude-opus-5-6"}
    for number, source in ((1, "generate_session_title"), (1, "generate_session_title"), (2, "repl_main_thread")):
        plugin.ask(RequestKind.TELEMETRY, call | {"request_id": f"req_{number}", "query_source": source})
    assert [meter["used_percent"] for meter in pitboard("status", "--json")["plan"]] == [41.5]
    assert pitboard("report", "--json")["totals"]["model_calls"] == 2
    parts = fixed_start.parts_of(agent.home, agent.first)
    assert parts == (("memory", "/p/CLAUDE.md", 700), ("memory", "", 200))


def test_a_chain_keeps_every_rotation_of_one_session(plugin, agent, pitboard):
    for history in (7, 9, 11):
        plugin.state["revision"] = history
        plugin.ready()
        plugin.step()
        plugin.ask(RequestKind.REPLACED, replaced=history)
    assert len(pitboard("status", "--json")["sessions"][0]["rotations"]) == 3
    assert not records.load(agent.home, agent.first).active


def test_a_dialog_that_no_hook_tells_of_waits_until_it_closes(plugin, agent):
    plugin.ask(RequestKind.STATE, {"status": "waiting", "waitingFor": "sandbox request"}, dialog=True)
    assert attention.load(agent.home, agent.first).wants.reason == "permission"
    plugin.ask(RequestKind.STATE, {"status": "busy"})
    assert not attention.load(agent.home, agent.first).wants


def test_an_answer_in_the_persons_own_words_sends_nothing_and_is_shown_again(plugin, agent, monkeypatch):
    monkeypatch.setattr(cold_return, "offer_for", lambda *_: COLD)
    plugin.ask(RequestKind.PROMPT, TYPED)
    order = plugin.ask(RequestKind.PROMPT, TYPED, again=True, choice="yes please", **DISMISSED)
    assert order.do is Do.DROP and "yes please" in order.text and not agent.rotation


def test_the_agents_screen_tells_of_a_hold_beside_a_rotation_and_of_how_to_approve(plugin, agent):
    commands.hold(agent.home, agent.first, agent.pid)
    agent.request(method=Method.IN_PLACE)
    order = plugin.step(first=True)
    assert order.do is Do.WAIT and "pitboard release" in order.status and "1/4" in order.status
    actions.cancel(agent.home, agent.first)
    plugin.ready(review=True)
    status = plugin.step().status
    assert f"pitboard handoff {agent.first[:8]} --approve" in status and "release" not in status


def test_the_board_does_not_say_that_a_paused_agent_waits_for_the_model(plugin, agent, pitboard):
    agent.register("busy")
    assert "waiting for the model" in pitboard("status")
    plugin.ready(review=True)
    assert "waits for your review" in pitboard("status") and "waiting for the model" not in pitboard("status")


def test_the_handoffs_call_is_shown_as_the_cost_of_rotating(plugin, agent, pitboard):
    call = {"session.id": agent.first, "event.timestamp": iso(time.time()), "model": "claude-opus-4-5"}
    for number, (source, forking) in enumerate(((FORK, True), (FORK, False), ("generate_session_title", True))):
        fields = {
            "request_id": f"req_side_{number}",
            "query_source": source,
            "input_tokens": 1,
            "output_tokens": 40_000,
        }
        plugin.ask(RequestKind.TELEMETRY, call | fields, forking=forking)
    causes = {each["cause"]: each["cost_usd"] for each in pitboard("why", "--json")["causes"]}
    assert (causes["handoffs"], causes["side_calls"]) == pytest.approx((1, 2), abs=0.001)
    (task,) = pitboard("show", agent.first, "--json")["tasks"]
    causes = {each["cause"]: each["cost_usd"] for each in task["causes"]}
    assert (causes["writing handoffs"], causes["side calls and fees"]) == pytest.approx((1, 2), abs=0.001)


def test_show_names_each_handoffs_file_and_no_key(plugin, agent, pitboard):
    plugin.ready()
    plugin.step()
    plugin.ask(RequestKind.REPLACED, replaced=7)
    page = pitboard("show", agent.first)
    assert agent.rotation.handoff in "".join(page.split()) and "o opens" not in page


def test_a_conversation_began_with_the_latest_rotation_into_its_session(agent):
    for old, at in (("a", 1), ("b", 3), ("c", 2)):
        records.replace(agent.home, None, Rotation(old, 1, "key", 9, stage=Stage.DONE, changed_at=at, new_session="b"))
    assert records.latest_into(agent.home, "b").session == "b" and not records.latest_into(agent.home, "a")


def test_a_rotation_is_left_to_the_process_that_it_was_asked_of(plugin, agent):
    agent.request(method=Method.IN_PLACE)
    agent.change(pid=agent.pid + 1)  # the same session, resumed in a second terminal
    assert plugin.step().do is Do.GO and not agent.rotation.heard


def test_no_question_comes_during_a_turn_or_while_the_cache_is_warm(plugin, monkeypatch):
    monkeypatch.setattr(cold_return, "offer_for", lambda *_: COLD)
    assert plugin.ask(RequestKind.PROMPT, TYPED, running=True).do is Do.GO
    for seconds, do in ((60, Do.GO), (-60, Do.ASK)):
        plugin.ask(RequestKind.MEASURE, {"promptCache": {"expiresAt": (time.time() + seconds) * 1000}})
        assert plugin.ask(RequestKind.PROMPT, TYPED).do is do


def test_carrying_on_rotates_nothing_and_rotating_first_lets_the_prompt_in(plugin, agent, monkeypatch):
    monkeypatch.setattr(cold_return, "offer_for", lambda *_: COLD)
    rotate, carry_on = plugin.ask(RequestKind.PROMPT, TYPED, revision=6).options
    assert plugin.ask(RequestKind.PROMPT, TYPED, again=True, choice=carry_on).do is Do.GO and not agent.rotation
    plugin.ask(RequestKind.PROMPT, TYPED)
    assert plugin.ask(RequestKind.PROMPT, TYPED, again=True, choice=rotate, dialog=True).do is Do.READ
    assert plugin.ask(RequestKind.PROMPT, TYPED, again=True, recent=Recent(ROUND, False, False)).do is Do.WAIT
    agent.work()
    assert plugin.ask(RequestKind.PROMPT, TYPED, again=True).do is Do.GO and agent.rotation.stage is Stage.READY
    assert plugin.step(first=True).do is Do.REPLACE and agent.rotation.cause == "cold_return"


def test_a_turn_that_began_behind_the_question_is_not_read_in_the_middle_of_a_call(plugin, agent, monkeypatch):
    monkeypatch.setattr(cold_return, "offer_for", lambda *_: COLD)
    rotate, _ = plugin.ask(RequestKind.PROMPT, TYPED).options
    assert plugin.ask(RequestKind.PROMPT, TYPED, again=True, choice=rotate, running=True).do is Do.GO
    assert plugin.idle().do is Do.READ


def test_the_fresh_conversation_is_routed_until_the_user_picks_a_model(plugin, agent, configure):
    configure("[guards.routing]\nenabled = true")
    assert plugin.step().route is None
    plugin.fork()
    plugin.step(forking=True, fork=Fork(HANDOFF.replace("MARK-5", "Run the tests."), ""))
    agent.work()
    plugin.step()
    plugin.ask(RequestKind.REPLACED, replaced=7)
    assert plugin.step().route == {"model": "sonnet", "effort": "medium"}
    assert plugin.ask(RequestKind.BEFORE_CALL, call=ComingCall("", True, "claude-haiku-4-5", False)).route is None


def test_a_turn_that_has_just_begun_is_not_taken_for_an_idle_agent(plugin, agent):
    plugin.ready()
    assert plugin.idle(running=True).do is Do.GO and agent.rotation.stage is Stage.READY


def test_with_nothing_to_fork_the_handoff_is_extracted(plugin, agent):
    plugin.fork()
    assert plugin.step(forking=True, fork=Fork("", "nothing-to-fork")).do is Do.WAIT and agent.rotation.extracted


def test_a_fork_that_vanished_with_its_turn_ends_the_rotation(plugin, agent):
    plugin.fork()
    assert not plugin.idle(forking=True).notice
    assert "interrupted" in plugin.idle().notice


def test_a_prompt_that_cuts_into_a_task_is_followed_by_the_rest_of_the_task(plugin):
    plugin.ready()
    assert "Then carry on" in plugin.step().nudges["prompt"]


def test_an_earlier_compaction_does_not_pass_for_the_replacement(plugin, agent):
    agent.log.compact()
    plugin.ready()
    plugin.step()
    plugin.life.close()
    agent.work()
    assert agent.rotation.stage is Stage.CLEARING


def test_a_plugin_that_is_alive_but_never_asks_gives_way_to_typing(plugin, agent):
    agent.request(method=Method.IN_PLACE)
    agent.work()
    assert agent.rotation.method is Method.IN_PLACE
    agent.change(changed_at=time.time() - 30)
    agent.work()
    assert agent.rotation.method is Method.NEW_SESSION


def test_a_request_cannot_expire_while_the_history_is_being_replaced(plugin, agent):
    plugin.ready()
    plugin.step()
    agent.change(deadline=1)
    assert "Rotated" in plugin.ask(RequestKind.REPLACED, replaced=7).notice


def test_the_pane_burns_what_all_agents_do_however_often_it_was_rotated(plugin, agent, pitboard):
    for history in (7, 9, 11):
        plugin.state["revision"] = history
        plugin.ready()
        plugin.step()
        plugin.ask(RequestKind.REPLACED, replaced=history)
    status = pitboard("status", "--json")
    assert status["sessions"][0]["cost_usd_per_hour"] == pytest.approx(status["burn"]["cost_usd_per_hour"])


def test_a_handoff_under_review_needs_you_until_it_is_approved(plugin, agent, pitboard, agents):
    agent.register("busy")
    plugin.ready(review=True)
    assert agents()[0]["attention"]["reason"] == "review" and "◆ 1" in pitboard("status", "--line")
    pitboard("handoff", agent.first, "--approve")
    assert not agents()[0]["attention"]
    (review,) = [event for event in pitboard("timeline", "--json")["events"] if event["reason"] == "review"]
    assert review["seconds"] and not review["ongoing"]


@pytest.mark.parametrize("failure", ["overloaded", None], ids=["the fork fails", "the bridge is killed"])
def test_no_state_file_keeps_the_conversation_after_a_fork(plugin, agent, failure):
    plugin.fork()
    if failure:
        plugin.step(forking=True, fork=Fork("", failure))
    assert not files_with("NEWEST", agent.home.state)


def test_a_rotations_handoff_goes_with_its_log_unless_it_was_edited(plugin, agent, pitboard):
    paths = []
    for _ in range(2):
        plugin.ready()
        paths.append(agent.rotation.handoff)
        actions.cancel(agent.home, agent.first)
    with open(paths[1], "a") as edited:
        edited.write("My own note.")
    pitboard("ingest")
    assert all(map(os.path.exists, paths))
    agent.log.path.unlink()
    pitboard("ingest")
    assert list(map(os.path.exists, paths)) == [False, True]


def test_a_due_rotation_that_does_not_act_says_why_and_a_retries_it(plugin, agent, pitboard, configure, workspace):
    configure('[budget]\naction = "rotate"')
    for _ in range(4):
        agent.log.call(read=260_000)
    plugin.fork(calls=5)
    actions.cancel(agent.home, agent.first)
    agent.hook("PostToolBatch")
    assert not agent.rotation.active and "tries again in 25 calls" in pitboard("status")
    actions.set_automatic(agent.home, Snapshots(workspace()).board().agents[0], True)
    agent.hook("PostToolBatch")
    assert agent.rotation.active


def test_after_a_compaction_nothing_says_that_the_old_conversation_is_intact(plugin, agent, pitboard):
    plugin.fork()
    actions.cancel(agent.home, agent.first)
    assert "intact" in pitboard("status")
    agent.log.at = time.time()
    agent.log.compact()
    agent.log.call()
    assert "intact" not in pitboard("status")


def test_the_providers_own_question_is_not_followed_by_ours(plugin, monkeypatch):
    monkeypatch.setattr(cold_return, "offer_for", lambda *_: COLD)
    plugin.ask(RequestKind.STATE, {"status": "waiting", "waitingFor": "dialog open"}, dialog=True)
    plugin.ask(RequestKind.STATE, {"status": "idle"})
    assert plugin.ask(RequestKind.PROMPT, TYPED).do is Do.GO
    plugin.step()
    assert plugin.ask(RequestKind.PROMPT, TYPED, revision=8).do is Do.ASK


def test_the_tools_refusal_reaches_the_pane_with_its_cause(plugin, agent, pitboard):
    plugin.ready()
    plugin.step()
    plugin.ask(RequestKind.REPLACED, refusal="Not enough messages to compact.")
    assert "not replaced: Not enough messages to compact" in " ".join(pitboard("status").split())


def test_the_meters_are_wanted_once_a_turn_on_a_plan_and_at_each_paced_call(agent, plugin, configure):
    def wanted_in_a_turn():
        wanted = []
        for _ in range(3):
            wanted.append(plugin.step().wants_meters)
            if wanted[-1]:
                plugin.ask(RequestKind.ANSWERED, {"rateLimits": []})
        plugin.idle()
        return wanted

    assert wanted_in_a_turn() == [False, False, False]
    agent.home.make(PLAN_WEIGHTS_FOLDER)
    assert wanted_in_a_turn() == wanted_in_a_turn() == [True, False, False]
    assert plan_weights.is_paid_by_key(agent.home, agent.log.session)
    configure("[plan]\npace = true")
    assert wanted_in_a_turn() == [True, True, True]
