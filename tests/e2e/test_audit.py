"""What the audit says an agent loads is what the real CLI sends."""

import json
import re
from pathlib import Path

import pytest

from pitboard.support.text import CHARACTERS_PER_TOKEN
from tests.audit.projects import Project, prose
from tests.rig.driver import PITBOARD
from tests.rig.mock_api import say, tool

MARK = re.compile(r"MARK_\w+")


def audit(rig):
    return json.loads(rig.run(*PITBOARD, "audit", "--json").stdout)


def launch(name):
    return say(tool("Agent", subagent_type=name, description="look", prompt="MARK_task", run_in_background=False))


def sent(request):
    """The system prompt and the messages, in the order that the API reads them."""
    contents = [request.body["system"], *(message["content"] for message in request.body["messages"])]
    return "\n".join(each if isinstance(each, str) else "\n".join(b.get("text", "") for b in each) for each in contents)


def reported(rig, agent, on_demand=False):
    """The mark in each file that the audit lists."""
    marks = []
    for part in agent["loads"]:
        if part["kind"] == "task" and not on_demand:
            marks.append("MARK_task")
        elif part["path"] and (part["cached"] == "on demand") == on_demand:
            marks.append(MARK.search((rig.project / part["path"].replace("~", str(rig.root))).read_text())[0])
    return marks


@pytest.fixture
def project(rig):
    rig.run("git", "init", "-q")
    return Project(rig.project, rig.config)


def test_the_load_order_matches_the_request(rig, project):
    files = {
        rig.config / "CLAUDE.md": "MARK_user",
        rig.config / "rules/mine.md": "MARK_user_rule",
        "CLAUDE.md": "\ufeffMARK_project @docs/1.md `@docs/unused.md`\r\n\r\n<!-- MARK_comment -->\r\n" + prose(40),
        **{f"docs/{n}.md": f"MARK_import{n} @{n + 1}.md @../CLAUDE.md" for n in range(1, 6)},
        "docs/unused.md": "MARK_unused",
        "docs/linked.md": "MARK_linked",
        "docs/from-scoped.md": "MARK_from_scoped",
        "AGENTS.md": "MARK_agents_md",
        ".claude/CLAUDE.md": "MARK_dot_claude",
        "CLAUDE.local.md": "MARK_local",
        **{f".claude/rules/{name}.md": f"MARK_rule_{name[-1]}" for name in ("z", "a", "deep/m")},
        ".claude/rules/cursor.md": "---\nglobs: src/**\n---\nMARK_globs",
        ".claude/rules/scoped.md": "---\r\npaths:\r\n  - src/**\r\n---\r\nMARK_scoped @../../docs/from-scoped.md",
        "src/CLAUDE.md": "MARK_nested",
        "src/app.py": "pass",
        ".claude/skills/one/SKILL.md": "---\ndescription: One\n---\nMARK_skill_one",
        ".claude/skills/two/SKILL.md": "---\ndescription: Two\n---\nMARK_skill_two",
        ".claude/skills/off/SKILL.md": "---\ndescription: Off\ndisable-model-invocation: true\n---\nMARK_skill_off",
        ".claude/agent-memory/full/MEMORY.md": "MARK_agent_memory",
        project.memory / "MEMORY.md": "MARK_auto_memory [note](note.md)",
        project.memory / "note.md": "---\ntype: feedback\n---\nMARK_note",
    }
    for name, text in files.items():
        project.write(name, text)
    (project.path / ".claude/rules/link.md").symlink_to("../../docs/linked.md")
    project.agent("full", "MARK_body @docs/unused.md\n" + prose(30), skills="two, off, one", memory="project")
    project.agent("bare", "MARK_bare", omitClaudeMd="true", tools="Read, Grep, Bash")
    project.agent("heir", "MARK_heir", tools=None, folder=rig.config)
    names = ["full", "bare", "heir", "general-purpose", "Explore", "Plan"]
    rig.mock.script(*map(launch, names))
    reads = (tool("Read", file_path=str(project.path / name)) for name in ("src/app.py", "CLAUDE.md"))
    rig.mock.script(say(*reads), lane="sub")
    rig.headless("MARK_task")

    types = {agent["name"]: agent for agent in audit(rig)["agents"]}
    first, after_reading, *others = rig.mock.served("sub")
    requests = dict(zip(["main session", *names], [rig.mock.served()[0], first, *others], strict=True))
    assert len(reported(rig, types["full"])) == 21
    for name, request in requests.items():
        assert reported(rig, types[name]) == MARK.findall(sent(request)), name
        size = len(json.dumps(request.body["tools"])) + len(sent(request).encode())
        assert types[name]["launch_tokens"] * CHARACTERS_PER_TOKEN == pytest.approx(size, rel=0.1), name
    for name in names:
        offered = sorted({each["name"] for each in requests[name].body["tools"]} - {"DeferredToolPlaceholder"})
        assert types[name]["loads"][0]["label"] == f"tools: {', '.join(offered)}"
    # Reading CLAUDE.md does send it again, and reading in src/ brings in what is loaded on demand.
    on_demand = reported(rig, types["full"], on_demand=True)
    assert sorted(MARK.findall(after_reading.news)) == sorted([*on_demand, "MARK_project", "MARK_comment"])
    assert types["full"]["measured"] == {
        "launches": 1,
        "calls": 2,
        "first_call_tokens": round(sum(first.usage[key] for key in first.usage if key.endswith("input_tokens"))),
        "first_call_cache_read": first.usage["cache_read_input_tokens"],
        "start_up_reads": [{"path": "CLAUDE.md", "launches": 1}, {"path": "src/app.py", "launches": 1}],
    }


def test_the_agents_called_invalid_are_those_that_the_cli_drops(rig, project):
    def agent(name, more="", description="Use it"):
        return f"---\nname: {name}\ndescription: {description}\n{more}---\nBody.\n"

    files = {
        "crlf": "\ufeff" + agent("crlf").replace("\n", "\r\n"),
        "cr": agent("cr").replace("\n", "\r"),
        "colon": agent("colon", description="Use when: it fits"),
        "twice": agent("twice", "tools: Read\ntools: Grep\n"),
        "odd": agent("odd", "maxTurns: many\neffort: huge\nnovel: 1\n"),
        "dashes": agent("dashes", description="one --- two"),
        "Two Words": agent("Two Words"),
        "обзор": agent("обзор"),
        "a:b": agent("a:b"),
        "empty": agent("empty", description=""),
        "number": agent("number", description="42"),
        "listed": agent("listed", description="\n  - one"),
        "broken": agent("broken", "tools:\n  - Read\n model: x\n"),
        "examples": agent("examples", "<example>\nuser: hello\n</example>\n"),
        "late": "\n" + agent("late"),
        "open": "---\nname: open\ndescription: Use it\n",
        "none": "Body.\n",
        "wide": agent("wide").encode("utf-16"),
    }
    for name, content in files.items():
        project.write(f".claude/agents/{name}.md", content)
    events = map(json.loads, rig.headless("hello").splitlines())
    accepted = set(next(event for event in events if event.get("subtype") == "init")["agents"]) & set(files)
    report = audit(rig)
    assert {each["name"] for each in report["agents"] if each["path"]} == accepted
    dropped = [each for each in report["findings"] if each["rule"] in ("invalid-agent", "unreadable-file")]
    assert {Path(each["path"]).stem for each in dropped} == set(files) - accepted
    assert 0 < len(accepted) < len(files)
