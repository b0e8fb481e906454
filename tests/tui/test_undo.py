import shlex
import time

import pytest

from pitboard.ledger import spool
from pitboard.support.home import Home


def rotate(old, new, root, provider):
    link = (old.session, new.session, old.at + 0.5, "key", "", "")
    spool.leave(Home.find(), str(root), provider, rotations=[link])


@pytest.mark.parametrize("width", [40, 80, 160])
async def test_the_key_shows_the_cost_and_the_lost_work_and_then_gives_the_command(monitor, transcript, live, width):
    old = transcript(at=time.time() - 100)
    old.prompt("Mend the parser")
    old.call(read=150_000)
    new = live("Go on")
    new.run("Edit", file_path="/home/dev/api/lexer.py")
    rotate(old, new, old.config, "claude")
    logged = old.path.read_bytes()
    async with monitor(width) as user:
        await user.press("U")
        await user.sees("Undo the rotation", "151k", "lexer.py")
        await user.press("escape")
        assert len(list(old.path.parent.glob("*.jsonl"))) == 2
        await user.press("U")
        await user.sees("Undo the rotation")
        await user.press("enter")
        await user.until(lambda: user.app.clipboard)
        *command, session = shlex.split(user.app.clipboard)
    assert command == ["cd", "/home/dev/api", "&&", "claude", "--resume"]
    copy = old.path.with_name(f"{session}.jsonl").read_text()
    assert "Mend the parser" in copy
    assert "lexer.py" in copy
    assert old.path.read_bytes() == logged


@pytest.mark.parametrize(("model", "cache"), [("claude-opus-5-6", "still warm"), ("claude-sonnet-5-6", "cold")])
def test_the_old_cache_is_warm_only_for_its_own_model(transcript, live, pitboard, model, cache):
    old = transcript(at=time.time() - 100)
    old.prompt("Mend the parser")
    old.call(read=150_000, model="claude-opus-5-6")
    new = live("Go on", model=model)
    rotate(old, new, old.config, "claude")
    assert f"Its cache is {cache}" in " ".join(pitboard("handoff", new.session, "--undo").split())


async def test_an_agent_that_never_rotated_has_nothing_to_undo(monitor, live):
    live("Mend the parser")
    async with monitor() as user:
        await user.press("U")
        await user.sees("no rotation to undo")


def test_a_codex_thread_is_reopened_by_a_command(rollout, pitboard):
    old, new = rollout(), rollout()
    for log in (old, new):
        log.prompt("Search")
        log.call()
    rotate(old, new, old.home, "codex")
    assert pitboard("handoff", new.session, "--undo", "--json")["command"].endswith(f"codex resume {old.session}")
