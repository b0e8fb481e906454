"""The bounded client, with the real SDK and CLI, checked on the mock's side."""

import asyncio
import sys
from pathlib import Path

import psutil
import pytest
from claude_agent_sdk import ClaudeSDKError, HookMatcher, ResultMessage

from tests.e2e.hosting import LARGE, ask, client, in_a_loop, log, long_task, on_the_board, response, until
from tests.e2e.rotating import ASK, HANDOFF, release, rotation
from tests.rig.mock_api import bash, say, tool

FIVE = {"model_calls": 5, "context_tokens": 0}


def first_requests(rig):
    return list({request.session: request for request in reversed(rig.mock.served())}.values())[::-1]


@pytest.mark.parametrize("set_up", [False, True])
@in_a_loop
async def test_a_long_task_rotates_and_gives_one_result(rig, set_up):
    if set_up:
        rig.pitboard("setup", "--yes")
    long_task(rig, 16, last_size=1000)  # No rotation is then due after the result.
    rotations, seen = [], []

    async def note(payload, *_):
        seen.append(payload["tool_input"]["command"])
        return {}

    hooks = {"PreToolUse": [HookMatcher("Bash", [note])]}
    options = {"hooks": hooks, "system_prompt": "HOST-SYSTEM", "wait_for_background_agents": set_up}
    async with client(rig, name="parser", budget=FIVE, on_rotation=rotations.append, **options) as agent:
        await agent.query("OLD-PROMPT fix the parser")
        messages = await response(agent)
        (shown,) = await asyncio.to_thread(on_the_board, rig)
    firsts = first_requests(rig)
    assert len(firsts) == len(rotations) + 1 >= 3
    for rotated, old, new in zip(rotations, firsts, firsts[1:], strict=False):
        assert rotated[:4] == ("parser", "model_calls", old.session, new.session) and rotated.mid_task
        assert "NEW-MARKER" in Path(rotated.handoff).read_text()
        assert new.text.count("NEW-MARKER") == 1 and "tool_result" not in new.text
    assert all("HOST-SYSTEM" in str(request.body["system"]) for request in rig.mock.served())
    assert len(seen) == len(set(seen)) == 16
    (result,) = [message for message in messages if isinstance(message, ResultMessage)]
    assert (result.result, result.is_error, result) == ("FINAL-ANSWER", False, messages[-1])
    assert "NEW-MARKER" not in str(messages)
    served = rig.mock.totals()
    assert result.usage["cache_read_input_tokens"] == served["cache_read"]
    assert sum(model["outputTokens"] for model in result.model_usage.values()) == served["output"]
    assert shown["title"] == "parser"
    assert [link["cause"] for link in shown["rotations"]] == ["model_calls"] * len(rotations)
    assert log(rig) == ""


@in_a_loop
async def test_a_task_that_ends_near_a_budget_is_answered_first_and_rotated_before_the_next(rig):
    long_task(rig, 8)
    rotations = []

    async def on_rotation(rotated):
        rotations.append(rotated)

    budget = {"model_calls": 12, "warn_at": 0.5, "context_tokens": 0}
    async with client(rig, budget=budget, on_rotation=on_rotation) as agent:
        first = await ask(agent, "OLD-PROMPT")
        assert first.result == "FINAL-ANSWER" and not rotations
        second = await ask(agent, "SECOND-PROMPT")
    assert [(rotated.cause, rotated.mid_task) for rotated in rotations] == [("task_end", False)]
    last = rig.mock.served()[-1]
    assert "SECOND-PROMPT" in last.text and last.text.count("NEW-MARKER") == 1 and "tool_result" not in last.text
    assert first.usage["output_tokens"] + second.usage["output_tokens"] == rig.mock.totals()["output"]


@in_a_loop
async def test_the_key_rotates_an_idle_agent_whose_host_is_not_listening(rig):
    long_task(rig, 1)
    rotations = []
    async with client(rig, name="idler", on_rotation=rotations.append, budget={"action": "warn"}) as agent:
        first = await ask(agent, "OLD-PROMPT")
        await until(lambda: [shown for shown in on_the_board(rig) if shown["calls_since_rotation"] == 2])
        await asyncio.to_thread(rig.pitboard, "handoff", "idler")
        await until(lambda: rotations)
        calls = len(rig.mock.served())
        await asyncio.sleep(1)
        assert len(rig.mock.served()) == calls == 3  # the fresh session waits for its host
        await agent.query("SECOND-PROMPT")
        messages = await response(agent)
    assert rotations[0].cause == "key"
    assert "NEW-MARKER" not in str(messages) and messages[-1].session_id != first.session_id
    assert "NEW-MARKER" in rig.mock.served()[-1].text and "tool_result" not in rig.mock.served()[-1].text


@in_a_loop
async def test_an_agent_that_writes_no_handoff_finishes_in_its_old_conversation(rig):
    long_task(rig, 8, handoff="I would rather not.")
    answer = rig.mock.respond
    rig.mock.respond = lambda request: say("Still no.") if "is incomplete" in request.news else answer(request)
    async with client(rig, budget=FIVE) as agent:
        result = await ask(agent, "OLD-PROMPT")
    assert result.result == "FINAL-ANSWER" and len(first_requests(rig)) == 1
    assert any(ASK in request.news for request in rig.mock.served())


@in_a_loop
async def test_verbatim_prompts_structured_output_and_a_blocking_stop_hook_survive(rig):
    (rig.project / "secret.txt").write_text("FILE-CONTENT")
    long_task(rig, 9, last=tool("StructuredOutput", done=True))
    schema = {"type": "object", "properties": {"done": {"type": "boolean"}}, "required": ["done"]}

    async def insist(payload, *_):
        early = "NEW-MARKER" in payload.get("last_assistant_message", "")
        return {"decision": "block", "reason": "The tests do not pass yet."} if early else {}

    options = {
        "output_format": {"type": "json_schema", "schema": schema},
        "hooks": {"Stop": [HookMatcher(None, [insist])]},
    }
    async with client(rig, budget=FIVE, verbatim_prompts=True, **options) as agent:
        result = await ask(agent, "OLD-PROMPT see @secret.txt")
    assert result.structured_output == {"done": True}
    assert len(first_requests(rig)) == 2 and "step-8." in rig.mock.served()[-1].text
    assert not any("FILE-CONTENT" in request.text for request in rig.mock.served())


@pytest.mark.parametrize(
    ("limit", "subtype"), [({"max_turns": 10}, "error_max_turns"), ({"max_budget_usd": 0.65}, "error_max_budget_usd")]
)
@in_a_loop
async def test_the_hosts_limits_run_on_through_a_rotation(rig, limit, subtype):
    long_task(rig, 40)
    async with client(rig, budget=FIVE, **limit) as agent:
        result = await ask(agent, "OLD-PROMPT")
    assert (result.subtype, result.is_error) == (subtype, True)
    assert len(first_requests(rig)) >= 2
    if "max_turns" in limit:
        assert sum(ASK not in request.news for request in rig.mock.served()) == 10
    else:
        assert 0.65 <= result.total_cost_usd < 0.65 + 0.08  # by no more than the call that crossed it


@in_a_loop
async def test_an_interrupt_during_a_rotation_ends_the_task(rig):
    long_task(rig, 40)
    answer = rig.mock.respond
    rig.mock.respond = lambda request: say(HANDOFF, delay=20) if ASK in request.news else answer(request)
    async with client(rig, budget=FIVE) as agent:
        await agent.query("OLD-PROMPT")
        await until(lambda: any(ASK in request.news for request in rig.mock.served()))
        await agent.interrupt()
        assert (await response(agent))[-1].is_error
        rig.mock.respond = lambda request: None
        assert (await ask(agent, "AGAIN")).result == "ok"
    (only,) = first_requests(rig)
    assert rotation(rig, only.session)["stage"] == "ended"


@in_a_loop
async def test_a_rotation_waits_for_a_background_subagent(rig):
    long_task(rig, 8)
    answer, launched = rig.mock.respond, []

    def respond(request):
        if request.lane == "sub":
            return say("SUB-REPORT", delay=4)
        if not launched:
            launched.append(True)
            return say(tool("Agent", description="look", prompt="look", run_in_background=True), cache_read=1000)
        return answer(request)

    rig.mock.respond = respond
    async with client(rig, budget=FIVE, wait_for_background_agents=True) as agent:
        await agent.query("OLD-PROMPT")
        await response(agent)
        await ask(agent, "SECOND-PROMPT")
    (asked,) = [request for request in rig.mock.served() if ASK in request.news]
    assert "SUB-REPORT" in asked.text and len(first_requests(rig)) == 2


@in_a_loop
async def test_a_question_reaches_the_host_while_a_rotation_waits_for_a_background_check(rig):
    long_task(rig, 40)
    answer, check = rig.mock.respond, rig.project / "pytest"
    check.write_text("#!/bin/sh\nuntil [ -e released ]; do sleep 0.1; done\n")
    check.chmod(0o755)

    def respond(request):
        if len(rig.mock.served()) == 1:
            return say(bash("./pytest", run_in_background=True), cache_read=1000)
        return say("Which fix do you want?") if (rig.project / "released").exists() else answer(request)

    rig.mock.respond = respond
    async with client(rig, budget=FIVE) as agent:
        await agent.query("OLD-PROMPT")
        await until(lambda: any(ASK in request.news for request in rig.mock.served()))
        await until(lambda: rotation(rig, rig.mock.served()[0].session)["stage"] == "requested")
        release(rig)
        assert (await asyncio.wait_for(response(agent), 30))[-1].result == "Which fix do you want?"


@in_a_loop
async def test_two_agents_in_one_folder_keep_their_own_handoffs(rig):
    steps = {"ALPHA": 8, "BETA": 8}

    def respond(request):
        who = next(name for name in steps if name in request.text)
        if ASK in request.news:
            return say(HANDOFF.replace("NEW-MARKER", who), cache_read=LARGE)
        steps[who] -= 1
        size = LARGE if '"role": "assistant"' in request.text else 1000
        return say(bash("echo hi") if steps[who] >= 0 else who, cache_read=size, delay=0.15)

    async def run(name):
        async with client(rig, name=name.lower(), budget=FIVE) as agent:
            return (await ask(agent, name)).result

    rig.mock.respond = respond
    assert await asyncio.gather(run("ALPHA"), run("BETA")) == ["ALPHA", "BETA"]
    assert len(first_requests(rig)) == 4
    assert not any("ALPHA" in request.text and "BETA" in request.text for request in rig.mock.served())


@in_a_loop
async def test_a_failing_callback_and_a_damaged_ledger_stop_nothing(rig):
    rig.home.mkdir()
    (rig.home / "ledger.sqlite").write_bytes(b"not a database" * 100)
    long_task(rig, 8)
    async with client(rig, budget=FIVE, on_rotation=lambda _: 1 / 0) as agent:
        assert (await ask(agent, "OLD-PROMPT")).result == "FINAL-ANSWER"
    assert len(first_requests(rig)) == 2 and "ZeroDivisionError" in log(rig)


@in_a_loop
async def test_a_callback_that_is_cancelled_does_not_hang_the_response(rig):
    async def on_rotation(_):
        raise asyncio.CancelledError

    long_task(rig, 8)
    async with client(rig, budget=FIVE, on_rotation=on_rotation) as agent:
        assert (await asyncio.wait_for(ask(agent, "OLD-PROMPT"), 60)).result == "FINAL-ANSWER"
    assert len(first_requests(rig)) == 2


@in_a_loop
async def test_a_killed_cli_raises_in_the_host(rig):
    long_task(rig, 40)
    async with client(rig) as agent:
        await agent.query("OLD-PROMPT")
        await until(rig.mock.served)
        psutil.Process((await agent.get_server_info())["pid"]).kill()
        with pytest.raises(ClaudeSDKError):
            await response(agent)
        assert await response(agent) == []


@in_a_loop
async def test_streamed_prompts_and_a_reader_that_breaks_off_at_each_result(rig):
    async def prompts():
        yield {"type": "user", "message": {"role": "user", "content": "STREAMED"}}

    rig.mock.script(say("one"), say("two"), say("three"))
    async with client(rig) as agent:
        for expected in ("one", "two"):
            await agent.query(prompts())
            async for message in agent.receive_response():
                if isinstance(message, ResultMessage):
                    break
            assert message.result == expected
    await agent.connect(prompts())
    assert [message async for message in agent.receive_messages()][-1].result == "three"
    await agent.disconnect()


def test_the_example_runs(rig):
    long_task(rig, 33)
    rig.configure("[budget]\ncontext_tokens = 0\ncached_input_tokens = 0")
    done = rig.run(sys.executable, str(Path(__file__).parents[2] / "examples" / "bounded_agent.py"), "OLD-PROMPT")
    assert "reader rotated (model_calls)" in done.stdout and "FINAL-ANSWER" in done.stdout, done.stderr
    assert len(first_requests(rig)) == 2
