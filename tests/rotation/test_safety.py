import json
import os

import pytest

from pitboard.control.rotation import safety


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
    assert safety.question(reply) == safety.ANSWER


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
    assert safety.question(reply) == ""


@pytest.mark.parametrize(
    ("task", "waiting"),
    [
        ({"type": "subagent"}, safety.SUBAGENTS),
        ({"type": "subagent", "status": "completed"}, ""),
        ({"type": "shell", "command": "cd api && pytest"}, safety.BACKGROUND_CHECK),
        ({"type": "shell", "command": "npm run dev"}, ""),
        ({"type": "shell", "command": "jest --watch"}, ""),
    ],
)
def test_background_work_at_the_end_of_a_turn(task, waiting):
    assert safety.at_stop({"background_tasks": [{"status": "running"} | task]}) == waiting


def test_background_work_between_tools(transcript):
    log = transcript()
    launched = {"tool_calls": [{"tool_input": {"command": "cargo test", "run_in_background": True}}]}
    assert safety.between_tools(launched, str(log.path)) == safety.BACKGROUND_CHECK
    meta = log.subagent("a1").path.with_suffix(".meta.json")
    meta.write_text(json.dumps({"requestShape": "background", "finished": True}))
    assert safety.between_tools({}, str(log.path)) == ""
    meta.write_text(json.dumps({"requestShape": "background"}))
    assert safety.between_tools({}, str(log.path)) == safety.SUBAGENTS
    os.utime(meta, (0, 0))
    assert safety.between_tools({}, str(log.path)) == ""
