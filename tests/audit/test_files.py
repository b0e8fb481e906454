"""Files as people save them."""

import os

import pytest

from tests.audit.projects import RULE


def loaded(agent):
    return [(part["path"], part["cached"]) for part in agent["loads"] if part["path"]]


@pytest.mark.parametrize(
    "save", [lambda raw: raw.replace(b"\n", b"\r\n"), lambda raw: b"\xef\xbb\xbf" + raw, bytes.rstrip]
)
def test_line_ends_and_a_bom_change_nothing(project, audit, save):
    files = [
        project.write("CLAUDE.md", f"@more.md\n\n{RULE}\n"),
        project.write("more.md", "Übung macht den Meister.\n"),
        project.write(".claude/rules/sql.md", "---\npaths: db/**\n---\nIndex it.\n"),
        project.agent(body=f"Read CLAUDE.md first.\n\n{RULE}\n", maxTurns=None),
    ]
    clean = audit()
    assert len(clean["findings"]) == 3
    for file in files:
        file.write_bytes(save(file.read_bytes()))
    assert audit() == clean


@pytest.mark.parametrize(
    ("content", "rule", "cause"),
    [
        (b"You review.\n", "invalid-agent", "no frontmatter"),
        (b"", "invalid-agent", "no frontmatter"),
        (b"---\nname: a\ndescription: Use when\n", "invalid-agent", "not closed"),
        (b"\n---\nname: a\ndescription: Use when\n---\n", "invalid-agent", "comes before"),
        (b"---\rname: a\rdescription: Use when\r---\r", "unreadable-file", "bare CR"),
        (b"---\n- a\n---\n", "invalid-agent", "key: value"),
        ("---\nname: a\n---\n".encode("utf-16"), "unreadable-file", "not UTF-8"),
        (b"x" * 500_001, "unreadable-file", "over 500 kB"),
    ],
    ids=range(8),
)
def test_an_unusable_agent_gets_its_cause(project, audit, content, rule, cause):
    project.write(".claude/agents/a.md", content)
    (finding,) = audit()["findings"]
    assert (finding["rule"], finding["path"]) == (rule, ".claude/agents/a.md")
    assert cause in finding["message"]


def test_a_rule_with_bare_cr_line_ends_gets_its_cause(project, found):
    project.write(".claude/rules/old.md", "---\rpaths: src/**\r---\rRebase.\r")
    assert found() == [("unreadable-file", "old.md", 1)]


def test_cycles_dead_links_and_depth(project, found, agent_type):
    project.write("CLAUDE.md", "@1.md\n@gone.md\n`@code.md`\n```\n@fenced.md\n```\n")
    for number in range(1, 6):
        project.write(f"{number}.md", f"@{number + 1}.md" + "\n@CLAUDE.md" * (number == 2))
    rules = project.write(".claude/rules/git.md", "Rebase.").parent
    (rules / "dead.md").symlink_to("nowhere.md")
    (rules / "loop").symlink_to(".")
    os.mkfifo(rules / "pipe.md")
    assert found() == [
        ("dead-link", "CLAUDE.md", 2),
        ("dead-link", "dead.md", 1),
        ("import-cycle", "2.md", 2),
        ("skipped-import", "4.md", 1),
    ]
    paths = [path for path, _ in loaded(agent_type("general-purpose"))]
    assert paths == ["CLAUDE.md", "1.md", "2.md", "3.md", "4.md", ".claude/rules/git.md"]


def test_what_is_cached_and_for_how_long(project, agent_type):
    project.write(project.config / "CLAUDE.md", "Be brief.")
    project.write("src/CLAUDE.md", "Keep it flat.")
    project.write(".claude/rules/sql.md", "---\npaths: db/**\n---\nIndex it.")
    project.write(".claude/skills/release/SKILL.md", "Tag it.")
    project.agent(skills="release")
    project.agent("small", model="claude-haiku-4-5")
    assert loaded(agent_type("reviewer")) == [
        (".claude/agents/reviewer.md", "launches"),
        ("~/claude/CLAUDE.md", "turns"),
        (".claude/skills/release/SKILL.md", "turns"),
        (".claude/rules/sql.md", "on demand"),
        ("src/CLAUDE.md", "on demand"),
    ]
    assert loaded(agent_type("small"))[0] == (".claude/agents/small.md", "turns")  # below the model's minimum


def test_the_projects_agent_replaces_the_users_and_twins_are_reported(project, found, agent_type):
    project.agent(folder=project.config, maxTurns=None)
    assert found() == [("no-max-turns", "reviewer.md", 2)]
    ours = project.agent()
    assert found() == []
    assert agent_type("reviewer")["path"] == ".claude/agents/reviewer.md"
    project.write(".claude/agents/old/reviewer.md", ours.read_bytes())
    assert found() == [("duplicate-name", "reviewer.md", 2)]


def test_nothing_is_run_or_changed(project, audit, tmp_path):
    touch = f"touch {tmp_path}/ran"
    project.write(".claude/skills/s/SKILL.md", f"!`{touch}`")
    project.agent(skills="s", body=f"$({touch})", hooks=f"\n  x: !!python/object/apply:os.system ['{touch}']")
    before = {path: path.read_bytes() for path in project.path.rglob("*.md")}
    audit()
    assert not (tmp_path / "ran").exists()
    assert {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()} == before


def test_odd_names_reach_json_and_the_screen_as_text(project, audit, pitboard):
    front = '---\nname: "[red]a\\0\\ud800\\e[2J"\ndescription: x\nmemory: project\n---\n'
    project.write(os.fsdecode(b".claude/agents/caf\xe9.md"), front)
    assert audit()["findings"][0]["path"] == ".claude/agents/caf�.md"
    page = pitboard("audit", project.path, "--all", status=1)
    assert "[red]a" in page
    assert "\x1b" not in page
