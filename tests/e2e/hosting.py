"""What the tests of the bounded client and the guards share."""

import asyncio
import functools
import re

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage

from pitboard.sdk import BoundedClient
from tests.e2e.rotating import ASK, HANDOFF
from tests.rig.mock_api import bash, say, tool

LARGE = 340_000  # a context at which a rotation pays within five calls


def in_a_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 150))

    return run


def client(rig, *, name="", budget=None, on_rotation=None, env=None, **options):
    options = {"cwd": rig.project, "permission_mode": "default", "allowed_tools": ["Bash", "Agent"]} | options
    made = ClaudeAgentOptions(env=rig.env | (env or {}), **options)
    return BoundedClient(made, name=name, budget=budget, on_rotation=on_rotation)


async def response(agent):
    return [message async for message in agent.receive_response()]


async def ask(agent, prompt):
    """The task's one result."""
    await agent.query(prompt)
    (result,) = [message for message in await response(agent) if isinstance(message, ResultMessage)]
    return result


async def until(condition, timeout=40):
    async with asyncio.timeout(timeout):
        while not (value := await asyncio.to_thread(condition)):
            await asyncio.sleep(0.1)
    return value


def long_task(rig, steps, handoff=HANDOFF, last=None, last_size=LARGE):
    """An agent that runs so many commands in a large context, and writes a handoff when it is asked to."""
    todo = [bash(f"echo OLD-OUTPUT step-{step}.") for step in range(steps)]

    def respond(request):
        if ASK in request.news:
            return say(handoff, cache_read=LARGE)
        size = LARGE if len(todo) > 2 else last_size
        if '"role": "assistant"' not in request.text:
            size = 1000
        # Slow enough for the transcript, which budgets are counted from, to keep up.
        return say(todo.pop(0) if todo else last or "FINAL-ANSWER", cache_read=size, delay=0.15)

    rig.mock.respond = respond


def on_the_board(rig):
    return rig.pitboard("status", "--json")["sessions"]


def notes(rig):
    return "\n".join(note for session in on_the_board(rig) for note in session["notes"])


def log(rig):
    path = rig.home / "pitboard.log"
    return path.read_text() if path.exists() else ""


def engine(request):
    """The model's family and the effort."""
    return request.model.split("-")[1], request.body.get("output_config", {}).get("effort")


def launch(task, **arguments):
    return tool("Agent", description=task, prompt=f"TASK {task}.", **{"run_in_background": False} | arguments)


def subagent_engines(rig):
    """By each one's task."""
    return {re.search(r"TASK (.*?)\.", request.text)[1]: engine(request) for request in rig.mock.served("sub")}
