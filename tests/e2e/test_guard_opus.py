"""The Opus cap, with the real CLI and SDK, checked in the requests that the mock received."""

import asyncio
import threading
from contextlib import AsyncExitStack

import psutil
import pytest
from claude_agent_sdk import create_sdk_mcp_server
from claude_agent_sdk import tool as mcp_tool

from tests.e2e.hosting import ask, client, engine, in_a_loop, launch, log, notes, subagent_engines, until
from tests.e2e.rotating import first_turn, gated, next_request, release, until_idle
from tests.rig.driver import wait
from tests.rig.mock_api import say, tool


def cap(rig, size, over="sonnet"):
    rig.configure(f'[guards.opus]\ncap = {size}\nover = "{over}"\n')


def families(rig):
    """By the capitalised prompt of each request, in order."""
    names = ("FIRST", "SECOND", "THIRD", "AGAIN")
    return [(name, engine(r)[0]) for r in rig.mock.served() for name in names if f"PROMPT-{name}" in r.news]


@pytest.fixture
def held(rig):
    """The first agent's call is not answered until `go` is set."""
    entered, go = threading.Event(), threading.Event()

    def respond(request):
        if "PROMPT-FIRST" in request.news:
            entered.set()
            go.wait(60)

    rig.mock.respond = respond
    yield entered.is_set, go
    go.set()


@in_a_loop
async def test_over_the_cap_a_worktrees_agent_uses_sonnet_until_a_place_is_free(rig, held):
    cap(rig, 1)
    commit = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start"
    assert not rig.run(
        "sh", "-c", f"git init -q && {commit} && git worktree add -q ../tree && mkdir ../other"
    ).returncode
    entered, go = held
    async with client(rig) as first, client(rig, cwd=rig.root / "tree") as second:
        working = asyncio.create_task(ask(first, "PROMPT-FIRST"))
        await until(entered)
        await ask(second, "PROMPT-SECOND")
        assert "moved to Sonnet: the Opus cap of 1 was reached" in await asyncio.to_thread(notes, rig)
        async with client(rig, cwd=rig.root / "other") as elsewhere:
            await ask(elsewhere, "PROMPT-THIRD")
        go.set()
        await working
        await ask(second, "PROMPT-AGAIN")
    assert families(rig) == [("SECOND", "sonnet"), ("THIRD", "opus"), ("FIRST", "opus"), ("AGAIN", "opus")]
    assert log(rig) == ""


@in_a_loop
async def test_agents_wait_in_order_and_a_crash_frees_the_place(rig, held):
    cap(rig, 1, "wait")
    async with client(rig) as first, client(rig) as third, client(rig) as second:
        await first.query("PROMPT-FIRST")
        await until(held[0])
        waiting = [asyncio.create_task(ask(second, "PROMPT-SECOND"))]
        await until(lambda: "waiting for an Opus place: 1 of 1 at work, number 1 in line" in notes(rig))
        waiting.append(asyncio.create_task(ask(third, "PROMPT-THIRD")))
        await until(lambda: "number 2 in line" in notes(rig))
        assert families(rig) == []
        psutil.Process((await first.get_server_info())["pid"]).kill()
        await asyncio.gather(*waiting)
    assert families(rig) == [("SECOND", "opus"), ("THIRD", "opus")]


@in_a_loop
async def test_an_interrupt_ends_the_wait_and_the_task_never_runs(rig, held):
    cap(rig, 1, "wait")
    entered, go = held
    async with client(rig) as first, client(rig) as second:
        working = asyncio.create_task(ask(first, "PROMPT-FIRST"))
        await until(entered)
        waiting = asyncio.create_task(ask(second, "PROMPT-SECOND"))
        await until(lambda: "number 1 in line" in notes(rig))
        await second.interrupt()
        assert (await asyncio.wait_for(waiting, 30)).is_error
        go.set()
        await working
        await ask(second, "PROMPT-AGAIN")
    assert families(rig) == [("FIRST", "opus"), ("AGAIN", "opus")]


@in_a_loop
async def test_of_three_starting_together_one_takes_the_last_place(rig):
    cap(rig, 1)
    together = threading.Barrier(3)
    rig.mock.respond = lambda request: together.wait(60) and None
    async with AsyncExitStack() as stack:
        agents = [await stack.enter_async_context(client(rig)) for _ in range(3)]
        await asyncio.gather(*(ask(agent, "go") for agent in agents))
    assert sorted(engine(request)[0] for request in rig.mock.served()) == ["opus", "sonnet", "sonnet"]


@in_a_loop
async def test_a_parent_never_waits_for_its_own_subagent_or_child(rig):
    cap(rig, 1, "wait")

    async def delegate(_):
        async with client(rig) as child:
            return {"content": [{"type": "text", "text": (await ask(child, "PROMPT-SECOND")).result}]}

    server = create_sdk_mcp_server("team", tools=[mcp_tool("delegate", "", {})(delegate)])
    rig.mock.script(say(launch("Hello", model="opus")), say(tool("mcp__team__delegate")))
    async with client(rig, mcp_servers={"team": server}, allowed_tools=["Agent", "mcp__team"]) as parent:
        await ask(parent, "PROMPT-FIRST")
        assert "subagent launched on Sonnet: the Opus cap of 1" in await asyncio.to_thread(notes, rig)
    assert subagent_engines(rig)["Hello"][0] == "sonnet"
    assert families(rig) == [("FIRST", "opus"), ("SECOND", "sonnet")]


def test_subagents_share_what_their_parent_leaves_and_give_it_back(rig):
    cap(rig, 2)
    rig.pitboard("setup", "--yes")
    together = threading.Barrier(3)
    rig.mock.respond = lambda request: (
        request.lane == "sub" and "Later" not in request.text and not together.wait(60) and None
    )
    rig.mock.script(say(launch("One"), launch("Two"), launch("Three")), say(launch("Later")))
    rig.headless("go")
    found = {task: family for task, (family, _) in subagent_engines(rig).items()}
    assert found.pop("Later") == "opus" and sorted(found.values()) == ["opus", "sonnet", "sonnet"]
    assert log(rig) == ""


@pytest.mark.usefixtures("tmux")
def test_an_interactive_session_is_warned_and_goes_on(rig):
    cap(rig, 1)
    rig.pitboard("setup", "--yes")
    first, _ = first_turn(rig, say(gated(rig)))
    wait((rig.project / "entered").exists)
    second, obedient = rig.claude(), rig.claude()
    rig.mock.script(say(gated(rig)))
    assert engine(next_request(rig, second))[0] == "opus"
    second.wait_for("this makes 2 Opus agents at work here, over your cap of 1")
    wait(lambda: notes(rig).count("over the Opus cap: 2 of 1 at work here") == 2)
    obedient.submit("/model sonnet")
    next_request(rig, obedient)
    obedient.wait_for("● ok")
    assert "over your cap" not in first.screen() + obedient.screen()
    release(rig)
    until_idle(rig)
    wait(lambda: "Opus 0 of 1" in rig.pitboard("status"))
    assert log(rig) == ""
