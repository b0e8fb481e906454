"""One scripted task through the real SDK and CLI, with and without rotation. No real model takes part.

Exits 1 unless both runs complete the task and rotation at least halves its cached input.
"""

import argparse
import asyncio
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage

from benchmarks.billing import PrefixCache
from benchmarks.scripted_task import ANSWER, PROMPT, ScriptedTask
from pitboard.parsers.events import Call
from pitboard.sdk import BoundedClient
from pitboard.usage.prices import Prices
from tests.rig.driver import Rig
from tests.rig.mock_api import Mock, Reply, Request

_TARGET = 0.5
_ROWS = ("model_calls", "rotations", "largest_context", "input", "output", "cache_read", "cache_write", "cost_usd")


async def _work(rig: Rig, rotate: bool) -> ResultMessage:
    options = ClaudeAgentOptions(
        cwd=rig.project,
        model="opus",
        system_prompt={"type": "preset", "preset": "claude_code"},
        permission_mode="default",
        allowed_tools=["Bash"],
    )
    async with BoundedClient(options) if rotate else ClaudeSDKClient(options) as client:
        await client.query(PROMPT)
        return [message async for message in client.receive_response() if isinstance(message, ResultMessage)][-1]


def run(calls: int, rotate: bool, keep: Path | None) -> dict[str, Any]:
    cache = PrefixCache()

    def bill(request: Request, reply: Reply) -> dict[str, Any]:
        usage = cache.bill(request, reply)
        request.body["messages"] = []  # the mock keeps every request, and these add up to hundreds of megabytes
        return usage

    with Rig(Mock(bill)) as rig:
        task = ScriptedTask(rig.project, calls)
        rig.mock.respond = task.respond
        rig.mock.plan_headers = lambda number: {}  # It is billed in dollars, as an API key is.
        rig.subscribe()  # so that the CLI asks for the one-hour cache, whose writes make a rotation dearest
        outside = dict(os.environ)
        os.environ.clear()  # the SDK passes this process's environment on
        os.environ.update(rig.env)
        try:
            result = asyncio.run(_work(rig, rotate))
        finally:
            os.environ.clear()
            os.environ.update(outside)
        if keep:
            shutil.copytree(rig.config, keep, dirs_exist_ok=True)
        requests = rig.mock.requests
        return rig.mock.totals() | {
            "completed": task.completed and result.result == ANSWER,
            "rotations": len({request.session for request in requests}) - 1,
            "largest_context": max(_context(request.usage) for request in requests),
            "cost_usd": round(sum(map(cost_of, requests)), 2),
        }


def _context(usage: dict[str, Any]) -> int:
    return int(usage["input_tokens"] + usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"])


def cost_of(request: Request, prices: Prices = Prices()) -> float:  # noqa: B008
    usage = request.usage
    assert prices.of(request.model), f"{request.model} has no price"
    counts = (usage[f"{kind}_tokens"] for kind in ("input", "output", "cache_read_input", "cache_creation_input"))
    call = Call.of_tokens(request.model, *counts, usage["cache_creation"]["ephemeral_1h_input_tokens"])
    return prices.cost(call).total


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rotation", description=__doc__)
    parser.add_argument("--calls", type=int, default=300, help="the task's length without rotation (default: 300)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the config folders as DIR/plain and DIR/rotated")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if not 2 <= args.calls <= 330:
        parser.error("--calls must be from 2 to 330: beyond that, Claude Code compacts the plain run")
    if args.keep and any((args.keep / name).exists() for name in ("plain", "rotated")):
        parser.error(f"{args.keep} already holds a run")
    runs = {name: run(args.calls, name == "rotated", args.keep and args.keep / name) for name in ("plain", "rotated")}
    plain, rotated = runs.values()
    fall = 1 - rotated["cache_read"] / plain["cache_read"]
    if args.json:
        print(json.dumps(runs | {"cache_read_fall": round(fall, 4)}, indent=2))
    else:
        print(f"A scripted run, not a real model's.\n{'':16}{'plain':>12}{'rotated':>12}")
        for row in _ROWS:
            print(f"{row:16}{plain[row]:>12,}{rotated[row]:>12,}")
        print(f"Both completed: {plain['completed'] and rotated['completed']}. Cached input fell by {fall:.1%}.")
    return 0 if plain["completed"] and rotated["completed"] and fall >= _TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
