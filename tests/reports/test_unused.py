"""What is loaded on every call and never used."""

import json

import pytest
from pytest import approx

from tests.reports.histories import LONG_AGO, READ, WRITE_1H, Talk, filler

DAY = 86_400


def line(name, tokens):
    return f"- {name}: {filler(tokens)}"[: round(tokens * 2.7) - 1]


@pytest.fixture
def session(talk, tmp_path, claude):
    (project := tmp_path / "shop").mkdir()
    (claude / "settings.json").write_text('{"enabledPlugins": {"kit@market": true}}')

    def begin(day=0, skills=("pdfs", "deploy", "kit:lint"), calls=15):
        agent = talk(cwd=str(project), at=LONG_AGO + day * DAY)
        for attachment in (
            {"type": "skill_listing", "content": "\n".join(line(name, 1000) for name in skills)},
            {"type": "deferred_tools_delta", "addedLines": ["WebFetch", "mcp__db__query", "mcp__my_jira__find"]},
            {"type": "mcp_instructions_delta", "addedNames": ["my.jira"], "addedBlocks": [filler(3000)]},
            {"type": "agent_listing_delta", "addedTypes": ["Plan", "critic"], "addedLines": [line("x", 500)] * 2},
            {"type": "instructions", "files": [{"type": "AutoMem", "path": "/m/MEMORY.md", "content": filler(200)}]},
        ):
            agent.log.add("attachment", attachment=attachment)
        return agent.work(calls)

    return begin


@pytest.fixture
def unused(why):
    return lambda: {item["name"]: item for each in why("--since=all")["unused"]["projects"] for item in each["items"]}


def test_each_kind_is_sized_priced_and_has_its_setting(session, unused):
    session(0), session(1)
    found = unused()
    assert list(found) == ["my.jira", "pdfs", "deploy", "kit", "critic", "MEMORY.md", "db"]
    assert (found["pdfs"]["tokens"], found["pdfs"]["calls"]) == (1000, 30)
    assert found["pdfs"]["cost_usd_30_days"] == approx(2 * 1000 * (WRITE_1H + 14 * READ))
    assert found["my.jira"]["setting"] == {
        "permissions": {"deny": ["mcp__my_jira"]},
        "deniedMcpServers": [{"serverName": "my.jira"}],
    }
    assert found["kit"]["setting"] == {"enabledPlugins": {"kit@market": False}}


def test_a_use_by_anyone_in_the_30_days_clears_it(session, unused):
    session(0).tool("Skill", skill="pdfs")
    agent = session(40)
    agent.tool("Skill", skill="kit:lint")
    agent.tool("Read", file_path="/m/notes.md")
    agent.log.prompt("Base directory for this skill: /skills/deploy\nGo", isMeta=True)
    Talk(agent.log.subagent("a1", "critic")).tool("mcp__my_jira__find")
    session(41)
    assert list(unused()) == ["pdfs", "db"]


def test_only_what_was_measured_is_claimed(session, unused):
    first = session(0, calls=19)
    assert unused() == {}
    session(1, skills=("pdfs", "new"), calls=25)
    found = unused()
    assert "deploy" not in found and (found["pdfs"]["calls"], found["new"]["calls"]) == (44, 25)
    first.log.path.unlink()
    assert unused()["pdfs"]["calls"] == 25


def test_why_ranks_it_by_money_and_the_causes_still_add_up(session, why, prose):
    session(0, calls=60)
    found, page = why("--since=all"), prose("why", "--since=all", "--all")
    assert sum(cause["cost_usd"] for cause in found["causes"]) == approx(found["totals"]["cost_usd"])
    assert found["unused"]["cost_usd"] == approx(6713 * (WRITE_1H + 59 * READ), rel=0.001)
    assert page.index("fixed start, the rest") < page.index("fixed start, never used") < page.index(" output $")
    assert '"skillOverrides": {"pdfs": "user-invocable-only", "deploy": "user-invocable-only"}' in page


def test_the_audit_ranks_it_with_its_other_findings(session, pitboard):
    project = session(0, calls=60).log.cwd
    findings = pitboard("audit", project, "--json", "--ignore=unused-memory", status=1)["findings"]
    assert [each["rule"][7:] for each in findings] == ["mcp-server", "skill", "plugin", "agent", "mcp-server"]
    assert findings[1]["cost_usd"] == approx(2000 * (WRITE_1H + 59 * READ))
    assert json.dumps({"permissions": {"deny": ["Agent(critic)"]}}) in findings[3]["cure"]


def test_attachments_of_any_shape_are_survived(session, unused):
    agent = session(calls=0, skills=())
    for kind in ("skill_listing", "agent_listing_delta", "mcp_instructions_delta", "instructions", "prompt_snapshot"):
        for junk in (None, 7, [7, None, {}], {"a": 1}):
            keys = "content", "names", "addedNames", "addedBlocks", "addedLines", "addedTypes", "files", "tools"
            agent.log.add("attachment", attachment=dict.fromkeys(keys, junk) | {"type": kind})
    agent.work(30)
    assert "my.jira" in unused()
