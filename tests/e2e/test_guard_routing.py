"""Routing, with the real CLI and SDK, checked in the requests that the mock received."""

import asyncio
import json

import pytest
from claude_agent_sdk import AgentDefinition, HookMatcher

from tests.e2e.hosting import ask, client, engine, in_a_loop, launch, log, long_task, notes, subagent_engines
from tests.e2e.in_place import RESUME, served
from tests.e2e.rotating import (
    ASK,
    HANDOFF,
    NO_TMUX,
    clear_by_hand,
    first_turn,
    fresh_requests,
    gated,
    next_request,
    rotate_while_busy,
    set_up,
    until,
    until_idle,
)
from tests.rig.driver import wait
from tests.rig.mock_api import say

ON = "[guards.routing]\nenabled = true\n"
FIVE = {"model_calls": 5, "context_tokens": 0}
IMPLEMENT = HANDOFF.replace("Run the tests.", "Implement the grammar.")
DESIGN = HANDOFF.replace("Run the tests.", "Design the storage layer.")


def saved_choices(rig):
    settings = json.loads((rig.config / "settings.json").read_text())
    return {key: value for key, value in settings.items() if "model" in key.lower() or "effort" in key.lower()}


def test_subagents_are_routed_unless_a_model_was_named(rig):
    rig.configure(ON)
    rig.pitboard("setup", "--yes")
    agents = rig.project / ".claude" / "agents"
    agents.mkdir(parents=True)
    for name, extra in {"pinned": "model: opus", "calm": "model: inherit\neffort: low"}.items():
        (agents / f"file-{name}.md").write_text(f"---\nname: {name}\ndescription: helps\n{extra}\n---\nHelp.")
    rig.mock.script(
        say(launch("Implement the cache")),
        say(launch("Design the schema")),
        say(launch("Whatever", subagent_type="Explore")),
        say(launch("Hello there")),
        say(launch("Find the callers", model="haiku")),
        say(launch("Find the tests", subagent_type="pinned")),
        say(launch("Find the docs", subagent_type="calm")),
    )
    rig.headless("go")
    assert subagent_engines(rig) == {
        "Implement the cache": ("sonnet", "high"),
        "Design the schema": ("opus", "high"),
        "Whatever": ("sonnet", "medium"),
        "Hello there": ("opus", "medium"),
        "Find the callers": ("haiku", "medium"),
        "Find the tests": ("opus", "medium"),
        "Find the docs": ("sonnet", "low"),
    }
    assert {engine(request) for request in rig.mock.served()} == {("opus", "medium")}
    assert log(rig) == ""


@in_a_loop
async def test_while_off_nothing_changes_and_only_the_effort_is_pointed_out(rig):
    rig.mock.script(say(launch("Implement the cache")), say(launch("Whatever", subagent_type="Explore")))
    async with client(rig, effort="xhigh") as agent:
        await ask(agent, "go")
        shown = await asyncio.to_thread(notes, rig)
    assert set(subagent_engines(rig).values()) == {("opus", "xhigh")}
    assert "routine work" not in shown and "xhigh effort on every call" in shown


@in_a_loop
async def test_a_hosts_definitions_and_rewrites_win(rig):
    rig.configure(ON)

    async def rewrite(payload, *_):
        if "Find the host" not in payload["tool_input"]["prompt"]:
            return {}
        changed = payload["tool_input"] | {"model": "haiku"}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": changed}}

    agents = {"pinned": AgentDefinition("helps", "Help.", model="opus"), "free": AgentDefinition("helps", "Help.")}
    rig.mock.script(
        say(launch("Find the tests", subagent_type="pinned")),
        say(launch("Find the host")),
        say(launch("Fix the failing tests", subagent_type="free")),
    )
    async with client(rig, agents=agents, hooks={"PreToolUse": [HookMatcher("Agent", [rewrite])]}) as agent:
        await ask(agent, "go")
        shown = await asyncio.to_thread(notes, rig)
    families = {task: family for task, (family, _) in subagent_engines(rig).items()}
    assert families == {"Find the tests": "opus", "Find the host": "haiku", "Fix the failing tests": "sonnet"}
    assert "subagent routed to Sonnet at medium effort for test repair" in shown


@pytest.mark.parametrize(("options", "after"), [({}, ("sonnet", "high")), ({"model": "opus"}, ("opus", "medium"))])
@in_a_loop
async def test_a_bounded_client_is_routed_at_a_rotation(rig, options, after):
    rig.configure(ON)
    long_task(rig, 8, handoff=IMPLEMENT)
    async with client(rig, budget=FIVE, **options) as agent:
        await ask(agent, "OLD-PROMPT")
        shown = await asyncio.to_thread(notes, rig)
    old = rig.mock.served()[0].session
    assert {engine(request) for request in rig.mock.served() if request.session == old} == {("opus", "medium")}
    assert {engine(request) for request in fresh_requests(rig, old)} == {after}
    assert ("routed to Sonnet at high effort for implementation" in shown) == (not options)
    assert saved_choices(rig) == {} and log(rig) == ""


@pytest.mark.usefixtures("tmux")
@pytest.mark.parametrize("method", ["auto", "new_session"])
def test_a_terminal_is_routed_before_the_first_call_and_back_again(rig, method):
    rig.configure(f'{ON}[rotation]\nmethod = "{method}"\n')
    set_up(rig, IMPLEMENT, plugin=True)
    pane, old = first_turn(rig, say(gated(rig)), say("Finished."))
    rotate_while_busy(rig, old)
    fresh = served(rig, pane, RESUME)
    assert engine(fresh) == ("sonnet", "high"), notes(rig) + log(rig)
    wait(lambda: "routed to Sonnet at high effort for implementation" in notes(rig))
    until_idle(rig)
    rig.mock.respond = lambda request: say(DESIGN) if ASK in request.news else None
    rig.pitboard("handoff", fresh.session, "--wait")
    assert engine(next_request(rig, pane)) == ("opus", "high")
    assert saved_choices(rig) == {} and log(rig) == ""


@pytest.mark.usefixtures("tmux")
@pytest.mark.parametrize("how", ["flag", "command"])
def test_a_model_named_in_a_terminal_wins(rig, how):
    rig.configure(ON)
    set_up(rig, IMPLEMENT, plugin=True)
    rig.mock.script(say(gated(rig)), say("Finished."))
    pane = rig.claude(*(["--model", "haiku"] if how == "flag" else []))
    if how == "command":
        pane.submit("/model haiku")
        pane.wait_for("Set model to")
    old = next_request(rig, pane, "OLD-PROMPT").session
    wait(lambda: rig.pitboard("status", "--json")["sessions"])
    rotate_while_busy(rig, old)
    assert engine(served(rig, pane, RESUME))[0] == "haiku"


@pytest.mark.usefixtures("tmux")
def test_without_the_plugin_it_advises(rig):
    rig.configure(ON)
    set_up(rig, IMPLEMENT)
    pane, old = first_turn(rig, prefix=NO_TMUX)
    rig.pitboard("handoff", old)
    until(rig, old, "ready", "you to type")
    clear_by_hand(rig, pane, old)
    assert engine(next_request(rig, pane))[0] == "opus"
    wait(lambda: "next is implementation, which suits Sonnet at high effort" in notes(rig))
