import pytest

from tests.audit.projects import PERSONA, RULE, prose


def test_a_lean_project_has_no_findings(project, audit):
    project.write("CLAUDE.md", f"# Shop\n\nRun `make test`. Ask @maria about billing.\n\n@docs/terms.md\n\n- {RULE}\n")
    project.write("docs/terms.md", "An order is a paid basket.\n")
    project.write("docs/payments.md", prose(30))
    project.write("src/shop/orders.py", "")
    project.write(".claude/rules/python.md", "# Python\n\n" + prose(10, "module"))
    project.write(".claude/rules/testing.md", "# Testing\n\n" + prose(10, "test"))
    project.write(".claude/rules/sql.md", '---\npaths:\n  - "db/**/*.{sql,psql}"\n---\n' + prose(10, "query"))
    project.write(".claude/skills/release/SKILL.md", "---\nname: release\ndescription: Cut a release\n---\nTag it.\n")
    project.write(".claude/agents/README.md", "Our agents live here.\n")
    on_demand = "Follow CLAUDE.md. Read docs/payments.md only when the change touches payments.\n"
    project.agent("reviewer", PERSONA + "Never modify files.\n\n" + on_demand, tools="Read, Grep, Glob", model="opus")
    project.agent("fixer", "Do not modify existing tests.\n\n" + on_demand, tools="[Read, Edit, Bash(make *)]")
    project.agent("finder", on_demand, description="Finds files. Use for look-ups.", model="haiku", skills="release")
    report = audit()
    assert (report["findings"], report["warnings"]) == ([], [])


@pytest.mark.parametrize(
    ("keys", "rule", "line"),
    [
        ({"description": None}, "invalid-agent", 1),
        ({"name": "a:b"}, "invalid-agent", 2),
        ({"tools": "Read\n  model: [x\n y: z"}, "invalid-agent", 5),
        ({"tools": "read, grep"}, "invalid-frontmatter", 4),
        ({"tools": ""}, "invalid-frontmatter", 4),
        ({"maxTurns": "many"}, "invalid-frontmatter", 5),
        ({"model": "gpt-5"}, "invalid-frontmatter", 6),
        ({"effort": "huge"}, "invalid-frontmatter", 6),
        ({"skills": "nowhere"}, "missing-skill", 6),
        ({"description": "Expert in code quality"}, "vague-description", 3),
        ({"description": "Use when " + "it seems fit and " * 60}, "long-description", 3),
        ({"tools": None}, "no-tools", 2),
        ({"maxTurns": None}, "no-max-turns", 2),
        ({"name": "tidy", "description": "Formats code. Use after edits.", "model": "opus"}, "heavy-model", 6),
        ({"name": "tidy", "description": "Fixes typos. Use on docs.", "effort": "max"}, "heavy-effort", 6),
        ({"memory": "project"}, "agent-memory", 6),
        ({"body": prose(90)}, "long-body", 7),
    ],
)
def test_one_flaw_gives_one_finding(project, found, keys, rule, line):
    path = project.agent(**keys)
    assert found() == [(rule, path.name, line)]


@pytest.mark.parametrize(
    "keys",
    [
        {"description": "Use when: a diff needs review"},  # Claude Code quotes it and tries again
        {"description": "Spawned by the release command."},
        {"description": "Проверяет изменения перед слиянием"},
        {"description": "Debugs lint failures. Use when CI is red.", "model": "opus", "effort": "max"},
        {"model": "claude-sonnet-5-6[1m]", "effort": 30},
        {"tools": "[]"},
        {"tools": "mcp__github__*, TodoWrite"},
        {"skills": "plugin:skill"},
        {"body": prose(65)},
    ],
)
def test_what_only_looks_like_a_flaw(project, found, keys):
    project.agent(**keys)
    assert found() == []


def test_an_unknown_key_warns_without_failing(project, audit):
    project.agent(maxturn=3, color="teal")
    report = audit()
    assert report["findings"] == []
    assert [(each["rule"], each["line"]) for each in report["warnings"]] == [("unknown-value", 7), ("unknown-key", 6)]
    assert "did you mean maxTurns?" in report["warnings"][1]["message"]


def test_memory_names_what_it_costs_and_grants(project, audit):
    project.agent(memory="project")
    project.write(".claude/agent-memory/reviewer/MEMORY.md", "x" * 26 + "\n" + "\n" * 200 + "never sent " * 99)
    # 13,000 bytes of instructions, 26 of memory, and the schemas of Write and Edit
    message = "`memory:` adds ~5,443 tokens to each of reviewer's calls, and grants Write and Edit"
    assert audit()["findings"][0]["message"].startswith(message)


@pytest.mark.parametrize(
    ("body", "tools", "named"),
    [
        ("You are read-only.", "Read, Edit, Write", "Write and Edit"),
        ("**Never** modify files.", "Read, Edit", "Edit"),
        ("Do not edit or write any files.", "Read, Write", "Write"),
        ("Do not use the `Bash` tool.", "Read, Bash", "Bash"),
        ("Never run commands.", "Read, Bash", "Bash"),
        ("Never edit code. Write your report to `review.md`.", "Edit, Write", "Edit"),
        ("Do not modify files outside the scope.", "Edit", None),
        ("Never edit code unless asked.", "Edit", None),
        ("## Phase 1\n\nDo not modify files.", "Edit", None),
        ("Plan files are read-only.", "Edit", None),
        ("Do not execute any commands.\n\nUse only Read and Bash to verify.", "Read, Bash", None),
    ],
)
def test_prose_that_forbids_a_tool(project, audit, body, tools, named):
    project.agent(body=body, tools=tools)
    said = [(each["rule"], each["message"].rpartition("it has ")[2]) for each in audit()["findings"]]
    assert said == ([("tools-contradict-prose", f"{named}.")] if named else [])


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("First, read CLAUDE.md.", 7),
        ("Be brief.\nThen read `./CLAUDE.md` if it exists. Follow it.", 8),
        ("## Required reading\n\n- **docs/terms.md**", 9),
        ("Read these first:\n1. [the terms](docs/terms.md)", 8),
        ("Read @CLAUDE.md", 7),
        ("Load everything in `.claude/rules/`.", 7),
        ("Read .claude/rules/*.md before you start.", 7),
        ("```bash\ncat CLAUDE.md\n```", 8),
        ("首先阅读CLAUDE.md。", 7),
        ("Прочитай CLAUDE.md", 7),
        ("Do not read CLAUDE.md again.", None),
        ("Follow CLAUDE.md when you review.", None),
        ("Read CLAUDE.md. Then update CLAUDE.md with what changed.", None),
        ("Read other/CLAUDE.md.", None),
        ("Read .claude/rules/sql.md.", None),  # it is scoped, so not yet loaded
    ],
)
def test_reading_what_is_already_loaded(project, found, body, line):
    project.write("CLAUDE.md", "@docs/terms.md")
    project.write("docs/terms.md", "An order is a paid basket.")
    project.write(".claude/rules/git.md", "Rebase.")
    project.write(".claude/rules/sql.md", "---\npaths: db/**\n---\nIndex it.")
    project.agent(body=body)
    assert found() == ([("redundant-read", "reviewer.md", line)] if line else [])


def test_an_agent_without_the_rules_may_read_and_repeat_them(project, found):
    project.write("CLAUDE.md", RULE)
    project.agent(body=f"Read CLAUDE.md.\n\n{RULE}", omitClaudeMd="true")
    assert found() == []


def test_a_file_that_many_agents_read_to_start(project, found):
    project.write("docs/map.md", prose(20))
    for name in "ab":
        project.agent(name, "Before you start, read `docs/map.md`.")
    assert found() == []
    project.agent("c", "1. Read docs/map.md")
    assert found() == [("shared-read", "a.md", 7)]


@pytest.mark.parametrize(
    ("body", "is_repeat"),
    [
        (f"- {RULE}", True),
        (RULE.replace(", and ", ",\nand "), True),
        ("Always wrap every database write in a transaction, and roll it back on any failure.", True),
        (f"## Anti-patterns\n\n{RULE}", False),
        ("Wrap long lines in every database migration.", False),
    ],
)
def test_text_that_the_rules_already_hold(project, found, body, is_repeat):
    project.write(".claude/rules/data.md", RULE)
    project.agent(body=body)
    assert found() == [("repeats-rules", "reviewer.md", 7)] * is_repeat


def test_repeats_in_a_script_without_spaces(project, found):
    project.write("CLAUDE.md", "所有数据库写入都必须放在事务中。")
    project.agent(body="你是审查员。\n\n所有数据库写入都必须放在事务中。")
    assert found() == [("repeats-rules", "reviewer.md", 9)]


def test_text_shared_by_agents_or_by_rules(project, found):
    project.write("CLAUDE.md", prose(5, "rule"))
    project.write(".claude/rules/again.md", "# Again\n\n" + prose(5, "rule"))
    project.agent(
        "a", "You plan.\n\n" + prose(5).replace("cost", "price").replace("Weigh", "Set").replace("say", "see")
    )
    project.agent("b", prose(5).replace("cost", "price").replace("Weigh", "Set").replace("say", "see"))
    assert found() == [("repeated-text", "a.md", 9), ("repeats-rules", "again.md", 3)]


def test_imports_count_toward_a_long_claude_md_and_comments_do_not(project, found):
    project.write("CLAUDE.md", "Be kind.\n" * 150 + "<!--\n" + "a note\n" * 100 + "-->\n@more.md\n")
    project.write("more.md", "Be brief.\n" * 40)
    assert found() == []
    project.write("more.md", "Be brief.\n" * 60)
    assert found() == [("long-claude-md", "CLAUDE.md", 1)]


def test_a_long_preload(project, found):
    project.write(".claude/skills/manual/SKILL.md", prose(200))
    project.agent(skills="[manual]")
    assert found() == [("long-preload", "reviewer.md", 6)]


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [
        ("react", prose(6), "**/*.tsx"),
        ("db", "These rules apply to `db/migrations/`.", '"db/migrations/**"'),
        ("ui", "- Keep web/ free of state.\n- Name files in web/ by route.\n" + prose(5), '"web/**"'),
        ("cursor", "---\nglobs: '*.ts'\n---\nNo any.", "Rename the key"),
        ("broken", "---\npaths: [a\n  b: : [\n---\nNo any.", "Quote"),
    ],
)
def test_a_rule_that_only_some_files_need(project, audit, name, text, cure):
    for source in ("api/a.py", "api/b.py", "web/App.tsx"):
        project.write(source, "")
    project.write(f".claude/rules/{name}.md", text)
    (finding,) = audit()["findings"]
    assert finding["rule"] == "unscoped-rule"
    assert cure in finding["cure"]


def test_preferences_that_only_auto_memory_holds(project, found):
    project.write(
        project.memory / "MEMORY.md", "- [Mocks](mocks.md) — never mock\n- Prefers pnpm over yarn\n- CI is slow\n"
    )
    project.write(project.memory / "mocks.md", "---\ntype: feedback\n---\nIntegration tests hit a real database.\n")
    assert found() == []  # no subagent is there to miss them
    project.agent()
    assert found() == [("memory-only-preference", "MEMORY.md", 2), ("memory-only-preference", "mocks.md", 4)]
    project.write("CLAUDE.md", "- Use pnpm, not yarn.\n- Run integration tests against a real database.\n")
    assert found() == []


def test_a_body_splits_into_keep_move_and_delete(project, agent_type):
    project.write("CLAUDE.md", RULE)
    table = "| code | meaning |\n|---|---|\n" + "".join(f"| E{n} | fault number {n} |\n" for n in range(40))
    steps = "".join(f"{n}. Run stage {n} of the build and note what it prints.\n" for n in range(1, 15))
    project.agent(body=f"# Reviewer\n## Role\n{prose(8)}\n## Codes\n{table}\n## Release\n{steps}\n## Data\n{RULE}\n")
    reviewer = agent_type("reviewer")
    body, verdicts = reviewer["body"], {each["title"]: each["verdict"] for each in reviewer["body"]["sections"]}
    assert verdicts == {"Reviewer": "keep", "Role": "keep", "Codes": "move", "Release": "move", "Data": "delete"}
    assert body["keep"] + body["move"] + body["delete"] == reviewer["loads"][1]["tokens"]
    assert body["keep"] == pytest.approx(len(prose(8)) / 2.7, rel=0.06)
