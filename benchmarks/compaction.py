"""Check replay against the real CLI: one scripted task, as it is and with a lower auto-compaction.

Exits 1 unless replay, given only the first run's logs, predicts the second run's compactions and comes near its cost.
"""

import argparse
import json
import sys
from typing import Any

from benchmarks.billing import PrefixCache
from benchmarks.rotation import cost_of
from benchmarks.scripted_task import PROMPT, ScriptedTask
from tests.rig.driver import CLI, Rig
from tests.rig.mock_api import Mock, Reply, Request

WINDOW = 100_000
TOLERANCE = 0.1


class _ScriptedMock(Mock):
    task: ScriptedTask

    def reply_to(self, request: Request) -> Reply:
        return self.task.summary(request) if request.lane == "compact" else super().reply_to(request)


def run(calls: int, window: int | None) -> dict[str, Any]:
    cache, compactions = PrefixCache(), []

    def bill(request: Request, reply: Reply) -> dict[str, Any]:
        compactions.extend([request] * (request.lane == "compact"))
        usage = cache.bill(request, reply)
        request.body["messages"] = []  # the mock keeps every request, and these add up
        return usage

    with Rig(mock := _ScriptedMock(bill)) as rig:
        mock.task = task = ScriptedTask(rig.project, calls)
        mock.respond = task.respond
        rig.subscribe()
        if window:
            rig.edit_settings(autoCompactWindow=window)
        rig.run(CLI, "-p", PROMPT, "--model", "opus", "--allowedTools", "Bash", timeout=900)
        if not task.completed:
            raise SystemExit("The scripted task was not completed.")
        served = {"cache_read": mock.totals()["cache_read"], "cost_usd": sum(map(cost_of, mock.requests))}
        return served | {"rotations": len(compactions), "replay": rig.pitboard("replay", "--json")}


def compare(calls: int) -> dict[str, dict[str, float]]:
    plain, lowered = run(calls, None), run(calls, WINDOW)
    predicted = next(each for each in plain["replay"]["policies"] if each["name"] == "auto-compaction at 100k")
    keys = "rotations", "cache_read", "cost_usd"
    runs = {"plain": plain, "lowered": lowered, "predicted": predicted}
    return {name: {key: figures[key] for key in keys} for name, figures in runs.items()}


def agrees(found: dict[str, dict[str, float]]) -> bool:
    real, predicted = found["lowered"], found["predicted"]
    near = all(abs(predicted[key] / real[key] - 1) <= TOLERANCE for key in ("cache_read", "cost_usd"))
    return near and predicted["rotations"] == real["rotations"] > 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compaction", description=__doc__)
    parser.add_argument("--calls", type=int, default=150, choices=range(60, 331), metavar="N", help="default 150")
    found = compare(parser.parse_args().calls)
    print(json.dumps(found, indent=2))
    return not agrees(found)


if __name__ == "__main__":
    sys.exit(main())
