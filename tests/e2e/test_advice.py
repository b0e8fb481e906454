"""Advice, held against the real CLI."""

import json
import re
import sys

import pytest

from benchmarks import compaction
from tests.rig.driver import PITBOARD
from tests.rig.mock_api import bash, say

SERVER = """
import json, sys
tools = [{"name": "find", "description": "SCHEMA-TEXT " * 300, "inputSchema": {"type": "object"}}]
for message in map(json.loads, sys.stdin):
    if "id" in message:
        version = message.get("params", {}).get("protocolVersion")
        about = {"protocolVersion": version, "capabilities": {"tools": {}}, "instructions": "SERVER-TEXT " * 50}
        result = about | {"serverInfo": {"name": "tracker", "version": "1"}, "tools": tools}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("tool_search", ["true", "false"])
def test_the_advised_settings_remove_what_was_claimed(rig, tool_search):
    words = "SKILL-TEXT", "AGENT-TEXT", "MEMORY-TEXT", "SERVER-TEXT", "PLUGIN-TEXT", "mcp__my_tracker"
    definition = "---\nname: {}\ndescription: {}\n---\nBody".format
    write(rig.config / "skills/pdfs/SKILL.md", definition("pdfs", "SKILL-TEXT " * 40))
    write(rig.config / "agents/critic.md", definition("critic", "AGENT-TEXT " * 40))
    folder = re.sub("[^A-Za-z0-9]", "-", str(rig.project))
    write(rig.config / "projects" / folder / "memory/MEMORY.md", "MEMORY-TEXT " * 40)
    market = {"name": "market", "owner": {"name": "test"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    write(rig.root / "market/.claude-plugin/marketplace.json", json.dumps(market))
    write(rig.root / "market/kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    write(rig.root / "market/kit/skills/lint/SKILL.md", definition("lint", "PLUGIN-TEXT " * 40))
    for command in (("marketplace", "add", rig.root / "market"), ("install", "kit@market")):
        rig.run("claude", "plugin", *command).check_returncode()
    rig.edit_state(mcpServers={"my.tracker": {"command": sys.executable, "args": ["-c", SERVER]}})
    rig.env["ENABLE_TOOL_SEARCH"] = tool_search
    rig.mock.script(*(say(bash(f"echo {number}")) for number in range(20)))
    rig.headless("Count")
    before = json.dumps(rig.mock.served()[0].body)
    assert all(word in before for word in words)

    (project,) = rig.pitboard("why", "--json")["unused"]["projects"]
    page = " ".join(rig.run(*PITBOARD, "why", "--all").stdout.split())
    setting, _ = json.JSONDecoder().raw_decode(page.split("settings.local.json: ")[1])
    write(rig.project / ".claude/settings.local.json", json.dumps(setting))
    rig.headless("Count")
    after = json.dumps(rig.mock.served()[-1].body)
    assert [word for word in words if word in after] == []
    claimed = sum(item["tokens"] for item in project["items"]) * 2.7
    assert 0.6 < claimed / (len(before) - len(after)) <= 1


def test_replay_predicts_the_real_auto_compaction():
    found = compaction.compare(calls=70)
    assert compaction.agrees(found), found
