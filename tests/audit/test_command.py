import io
import re
from pathlib import Path

import pytest
from rich.cells import cell_len
from rich.console import Console

from pitboard.audit.page import audit_page
from pitboard.providers.definitions.findings import RULES
from tests.audit.projects import prose


def test_ways_to_silence_a_rule(project, found, configure, audit):
    project.agent("a", maxTurns=None)
    project.agent("b", maxTurns=None, tools="Read\n# pitboard: ignore no-max-turns -- it runs all night")
    assert found() == [("no-max-turns", "a.md", 2)]
    assert found("--ignore", "no-tools,no-max-turns") == []
    configure('[audit]\nignore = ["no-max-turns"]')
    assert found() == []
    configure("")
    project.write("CLAUDE.md", "<!-- pitboard: ignore-everywhere no-max-turns, no-tols -->")
    report = audit()
    assert (report["findings"], report["silenced"]) == ([], 2)
    assert "did you mean no-tools?" in report["warnings"][0]["message"]


def test_mistakes_name_their_cause(project, pitboard, configure):
    project.agent()
    assert "did you mean long-body?" in pitboard("audit", project.path, "--ignore", "longbody", status=2)
    assert "did you mean reviewer?" in pitboard("audit", project.path, "--type", "reviewr", status=2)
    assert "one of --diff and --json" in pitboard("audit", project.path, "--diff", "--json", status=2)
    assert "is not a folder" in pitboard("audit", project.path / "nowhere", status=1)
    configure('[audit]\nignore = ["nothing"]')
    assert "audit.ignore: no audit rule is named 'nothing'" in pitboard("audit", project.path, status=1)


def test_an_empty_folder_says_so(project, pitboard):
    assert "Nothing to audit" in pitboard("audit", project.path)


def test_the_page_leads_with_a_few_findings(project, pitboard):
    for number in range(9):
        project.agent(f"a{number}", prose(90 + number, f"topic{number}x"), maxTurns=None)

    def listed(*arguments):
        page = pitboard("audit", project.path, *arguments, status=1)
        return re.findall(r"^([a-z-]+)  \.claude/agents/(\w+)\.md:\d", page, re.MULTILINE)

    assert listed() == [("long-body", "a8"), ("long-body", "a7"), ("no-max-turns", "a8"), ("no-max-turns", "a7")]
    assert len(listed("--all")) == 18
    assert listed("--type", "a3") == [("long-body", "a3"), ("no-max-turns", "a3")]


@pytest.mark.parametrize("width", [40, 80, 160])
def test_the_monitors_page_fits(project, workspace, transcript, width):
    name = "a-reviewer-with-a-rather-long-name-for-a-narrow-pane"
    project.agent(name, "## 役割と判断についての長い見出し\n" + prose(90), tools=None)
    transcript(cwd=str(project.path)).subagent("a1", name).run("Read", file_path=str(project.path / "notes.md"))
    console = Console(file=io.StringIO(), width=width)
    console.print(audit_page(workspace(), project.path))
    page = console.file.getvalue()
    assert max(map(cell_len, page.splitlines())) <= width
    assert all(text in page for text in ("long-body", "Measured", "a week", "notes.md", "turns only", "heuristic"))


def test_every_rule_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/audit.md").read_text()
    assert set(re.findall(r"^\| `([a-z]+(?:-[a-z]+)+)` \|", manual, re.MULTILINE)) == set(RULES)
