"""Each action of `why` is applied, seen to work in what the real CLI sends, and undone to the same bytes."""

import json
import re
import time
from contextlib import contextmanager

import pytest

from tests.e2e.hosting import launch
from tests.e2e.in_place import assert_quiet, start
from tests.e2e.rotating import set_up
from tests.e2e.test_guard_output import results
from tests.e2e.test_pacing import Meter, steps, wait_until_held
from tests.logs import Transcript
from tests.reports.histories import Talk
from tests.rig.codex import PROGRAMS, CodexRig
from tests.rig.driver import CLI, wait
from tests.rig.mock_api import bash, bill_by_number, say, tool

SONNET = "claude-sonnet-5-6"


def files(rig):
    paths = rig.config / "settings.json", rig.home / "config.toml", rig.root / ".codex/config.toml"
    paths += (rig.project / ".claude/settings.local.json",)
    return {path: path.read_bytes() for path in paths if path.exists()}


@contextmanager
def applied(rig, action):
    before = files(rig)
    rig.pitboard("why", "--apply", action, "--yes")
    assert files(rig) != before
    yield
    rig.pitboard("why", "--undo", action, "--yes")
    assert files(rig) == before
    assert not (rig.home / "pitboard.log").exists() or not (rig.home / "pitboard.log").read_text()


def yesterday(rig, **options):
    """Begin a made-up conversation, for a habit that would take the real CLI long to show."""
    return Talk(Transcript(rig.config, at=time.time() - 86_400), **options)


def request(rig, *replies, lane="main"):
    """Run the real CLI once, and return its last request."""
    rig.mock.script(*replies)
    rig.headless("Go on")
    return rig.mock.served(lane)[-1]


@pytest.mark.parametrize(("settings", "dear", "cheap"), [({}, "opus", "sonnet"), ({"model": "fable"}, "fable", "opus")])
def test_a_cheaper_default_model(rig, settings, dear, cheap):
    rig.edit_settings(**settings)
    assert dear in request(rig).model
    with applied(rig, "model"):
        assert cheap in request(rig).model
    assert dear in request(rig).model


def test_a_lower_effort(rig):
    rig.edit_settings(modelSettings={"claude-opus-5-6": {"effortLevel": "xhigh"}})
    assert request(rig).body["output_config"]["effort"] == "xhigh"
    with applied(rig, "effort"):
        assert request(rig).body["output_config"]["effort"] == "high"


def test_fast_mode_off(rig, tmux):
    def speed():
        known = len(rig.mock.served())
        pane = rig.claude()
        pane.submit("Hello")
        pane.wait_for("ok")
        return wait(lambda: rig.mock.served()[known:])[0].body.get("speed")

    rig.env["CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK"] = "1"  # The mock has no organisation to ask about.
    rig.edit_settings(fastMode=True)
    rig.mock.bill = lambda request, reply: bill_by_number(request, reply) | {"speed": request.body.get("speed")}
    assert speed() == "fast"
    wait(lambda: "speed" in str(rig.pitboard("why", "--json")["actions"]))
    with applied(rig, "speed"):
        assert speed() is None


def test_routine_subagents_on_a_cheaper_model(rig):
    def model_of_subagent():
        task = launch("Find the callers of parse")
        return request(rig, say(task), lane="sub").model

    rig.pitboard("setup", "--yes")
    assert "opus" in model_of_subagent()
    with applied(rig, "subagents"):
        assert "sonnet" in model_of_subagent()


def test_the_long_cache(rig):
    yesterday(rig, hour=False, start=50_000).work(6, wait=600)
    assert '"ttl": "1h"' not in json.dumps(request(rig).body)
    with applied(rig, "cache"):
        assert '"ttl": "1h"' in json.dumps(request(rig).body)


@pytest.mark.parametrize("settings", [{}, {"modelSettings": {"claude-opus-5-6": {"autoCompactWindow": 400_000}}}])
def test_compaction_in_a_smaller_window(rig, settings):
    def compactions():
        request(rig, *(say(bash("echo 1"), cache_read=size) for size in (20_000, 40_000, 60_000, 190_000)))
        return len(rig.mock.served("compact"))

    rig.edit_settings(**settings)
    yesterday(rig, hour=False).work(120, result=2000, wait=400)
    assert compactions() == 0
    with applied(rig, "compact"):
        assert compactions() == 1


def test_automatic_rotation(rig, tmux):
    rig.edit_settings(autoCompactEnabled=False)
    set_up(rig, plugin=True)
    yesterday(rig).work(250, model=SONNET)
    with applied(rig, "rotate"):
        rig.mock.script(*(say(bash(f"echo {size}"), cache_read=size) for size in (20_000, 300_000, 310_000, 320_000)))
        agent = start(rig)
        agent.submit("Count")
        wait(lambda: any("NEW-MARKER" in each.text for each in rig.mock.served()), explain=agent.screen)


def test_what_is_never_used(rig):
    (rig.config / "skills/pdfs").mkdir(parents=True)
    (rig.config / "skills/pdfs/SKILL.md").write_text(f"---\nname: pdfs\ndescription: {'SKILL-TEXT ' * 90}\n---\nBody")
    assert "SKILL-TEXT" in request(rig, *(say(bash(f"echo {number}")) for number in range(20))).text
    with applied(rig, "unused"):
        assert "SKILL-TEXT" not in request(rig).text


def test_deferring_tools_that_are_never_called(rig):
    def sent_whole(request):
        return {each["name"] for each in request.body["tools"] if not each.get("defer_loading")}

    rig.env["ENABLE_TOOL_SEARCH"] = "true"
    rig.pitboard("setup", "--yes")
    request(rig, say(tool("ListAgents")), *(say(bash(f"echo {number}")) for number in range(20)))
    before = request(rig)
    (action,) = (each for each in rig.pitboard("why", "--json", "--all")["actions"] if each["id"] == "defer")
    with applied(rig, "defer"):
        after = request(rig)
        assert sent_whole(before) - sent_whole(after) == {"ReportFindings", "ScheduleWakeup", "Workflow"}
        claimed = float(re.search(r"~([\d.]+)k", action["text"])[1]) * 2700
        assert claimed == pytest.approx(len(json.dumps(before.body)) - len(json.dumps(after.body)), rel=0.1)
        looked_up = request(rig, say(tool("ToolSearch", query="select:Workflow")))
        assert "Workflow" in {each["name"] for each in looked_up.body["tools"]}


def test_bounded_output_needs_no_second_set_up(rig):
    def sizes():
        request(rig, say(bash("seq 5000")), say(bash("seq 5000 && seq none")))
        return [len(result) for result in results(rig)]

    rig.pitboard("setup", "--yes")
    agent = yesterday(rig)
    agent.tool("Bash", 10_000, command="make")
    agent.work(5)
    assert min(sizes()) > 8000
    with applied(rig, "output"):
        assert max(sizes()) < 5000
        assert "nothing to change" in rig.pitboard("setup", "--yes").lower()


def test_pacing_for_someone_who_hits_the_limit(rig, tmux):
    Meter(rig, 100)
    rig.pitboard("setup", "--yes")
    rig.mock.script(*steps(3))
    assert "FINISHED" in rig.headless("Go on")
    assert rig.pitboard("why", "--json")["limits"]["hit"] == 1
    with applied(rig, "pace"):
        known = len(rig.mock.served())
        rig.mock.script(*steps(3))
        agent = rig.open(CLI, "-p", "Go on")  # A person's own task would go on.
        wait_until_held(rig, agent)
        assert_quiet(rig, 1)
        assert len(rig.mock.served()) - known < 4


@pytest.mark.parametrize(
    ("action", "sent", "dear", "cheap"),
    [
        ("model", lambda body: body["model"], "gpt-5.6-sol", "gpt-6.2-sol"),
        ("effort", lambda body: body["reasoning"]["effort"], "xhigh", "high"),
        ("speed", lambda body: body.get("service_tier"), "priority", None),
    ],
)
def test_codex(program, action, sent, dear, cheap):
    def next_request():
        rig.run("codex", "exec", "--skip-git-repo-check", "Hello").check_returncode()
        return sent(rig.mock.requests[-1].body)

    program(str(PROGRAMS / "codex")), program("node"), program("tmux")
    with CodexRig() as rig:
        config = rig.codex_home / "config.toml"
        config.write_text(
            'model = "gpt-5.6-sol"\nmodel_reasoning_effort = "xhigh"\nservice_tier = "fast"\n' + config.read_text()
        )
        assert next_request() == dear
        with applied(rig, action):
            assert next_request() == cheap
