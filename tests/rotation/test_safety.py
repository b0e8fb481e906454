import json
import os

import pytest

from pitboard.control.rotation import safety
from pitboard.control.rotation.state import Obstacle


@pytest.mark.parametrize(
    "reply",
    [
        "Postgres or SQLite?",
        "**Shall I push it?**",
        "Which do you want?\n\n1. The quick fix, which leaves the cache as it is and ships today\n\n2. A rewrite",
        "Ready to delete 40 files. Please confirm.",
        "Should I go on? The rest takes an hour.\n\nThanks.",
        "どちらにしますか？",
    ],
)
def test_a_question_waits_for_its_answer(reply):
    assert safety.question(reply) == Obstacle.ANSWER


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Done. Let me know if you need more.",
        "I used `user?.name` and `x ? a : b`, as https://example.test/?q=1 advises.",
        "Added:\n```sql\nSELECT ? \n```",
        "Why did it fail? The cache.\n\nI cleared the cache, ran the tests again, and they now pass on every platform.",
    ],
)
def test_other_replies_hold_nothing_up(reply):
    assert safety.question(reply) is None


@pytest.mark.parametrize(
    ("task", "waiting"),
    [
        ({"type": "teammate"}, None),
        ({"type": "subagent"}, Obstacle.SUBAGENTS),
        ({"type": "subagent", "status": "completed"}, None),
        ({"type": "shell", "command": "cd api && pytest"}, Obstacle.BACKGROUND_CHECK),
        ({"type": "shell", "command": "npm run dev"}, None),
        ({"type": "shell", "command": "jest --watch"}, None),
    ],
)
def test_background_work_at_the_end_of_a_turn(agent, task, waiting):
    agent.request()
    asked = agent.stop("Done.", background_tasks=[{"status": "running"} | task])
    assert (agent.rotation.obstacle, bool(asked)) == (waiting, not waiting)


def test_a_check_that_was_just_sent_to_the_background(agent):
    agent.request()
    launched = [{"tool_input": {"command": "cargo test", "run_in_background": True}}]
    assert agent.hook("PostToolBatch", tool_calls=launched) == ""
    assert agent.rotation.obstacle is Obstacle.BACKGROUND_CHECK


@pytest.mark.parametrize(
    ("finished", "silent", "waits"), [(False, False, True), (True, False, False), (False, True, False)]
)
def test_a_background_subagent_between_tools(agent, finished, silent, waits):
    meta = agent.log.subagent("a1").path.with_suffix(".meta.json")
    meta.write_text(json.dumps({"requestShape": "background", "finished": finished}))
    os.utime(meta, (0, 0) if silent else None)
    agent.request()
    assert (agent.hook("PostToolBatch") == "") == (agent.rotation.obstacle is Obstacle.SUBAGENTS) == waits
