import random

import pytest

from pitboard.cli.main import main
from tests.audit.projects import RULE

OTHER = "Name every test after the behaviour that it shows to the reader."


@pytest.fixture
def diff(project, capsysbinary):
    project.git("init", "-q")
    project.write(
        "CLAUDE.md",
        f"# Rules\n\n- {RULE}\n- {OTHER}\n\nIn legacy code:\n- Leave the old names as they are, however odd.\n",
    )

    def run(directory=project.path):
        main(["audit", str(directory), "--diff"])
        return capsysbinary.readouterr().out

    return run


@pytest.fixture
def cured(project, diff):
    def run(body, **keys):
        path = project.agent(body=body, **keys)
        if patch := diff():
            project.git("apply", input=patch)
        return path.read_text().split("---\n")[2]

    return run


@pytest.mark.parametrize("name", ["plain", "two words", 'ré"view'])
@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"], ids=["", "bom"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"], ids=["lf", "crlf"])
def test_the_patch_applies_and_keeps_every_other_byte(project, diff, name, bom, newline):
    front = "---\nname: a\ndescription: Use it\n---\n"
    before = f"{front}## Start-up\n\n1. Read `CLAUDE.md` first.\n\n## Role\nYou judge.\x0c 你好\n\n- Be kind.\n- {RULE}"
    after = f"{front}## Role\nYou judge.\x0c 你好\n\n- Be kind.\n"
    path = project.write(f".claude/agents/{name}.md", bom + before.encode().replace(b"\n", newline))
    project.git("apply", input=diff())
    assert path.read_bytes() == bom + after.encode().replace(b"\n", newline)
    assert diff() == b""


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"Judge.\n\n{RULE}\n\nReport.\n", "Judge.\n\nReport.\n"),
        (f"Judge.\n\nFollow these rules:\n- {RULE}\n- {OTHER}\n", "Judge.\n"),
        ("Before you start, read:\n- CLAUDE.md\n- docs/map.md\n", "Before you start, read:\n- docs/map.md\n"),
        ("**Before starting any task**, read [the rules](CLAUDE.md) in full.\n\nJudge.\n", "Judge.\n"),
        ("Judge.\n\n## Required reading\n- `CLAUDE.md` — project principles\n", "Judge.\n"),
        ("1. Read CLAUDE.md for our error-handling conventions.\n2. Judge.\n", "2. Judge.\n"),
    ],
)
def test_mechanical_cures(cured, body, left):
    assert cured(body) == left


@pytest.mark.parametrize(
    "body",
    [
        "Read CLAUDE.md and docs/map.md.\n",
        "Read the project files and CLAUDE.md.\n",
        "Check the code style:\n- Read CLAUDE.md\n",
        "Read CLAUDE.md, then run the tests.\n",
        "Read CLAUDE.md. Test the code.\n",
        "Review CLAUDE.md for outdated rules.\n",
        "Read the code first, then CLAUDE.md.\n",
        "Check the code style and read CLAUDE.md.\n",
        "1. Read CLAUDE.md\n   - Quote its first line.\n",
        RULE.replace("any error", "any failure") + "\n",
        f"{RULE} Tell the user if you cannot.\n",
        f"Report each breach of these:\n- {RULE}\n",
        f"1. Open the file.\n2. {RULE}\n",
        "Leave the old names as they are, however odd.\n",
    ],
)
def test_what_needs_judgment_is_left_alone(project, cured, body):
    project.write("docs/map.md", "A map.")
    assert cured(body) == body


@pytest.mark.parametrize("holder", ["CLAUDE.local.md", "{config}/CLAUDE.md", ".claude/rules/scoped.md"])
def test_only_the_projects_own_rules_replace_text(project, cured, holder):
    text = "Sign every commit with the release key of the team.\n"
    project.write(holder.format(config=project.config), "---\npaths: db/**\n---\n" * ("scoped" in holder) + text)
    assert cured(text) == text


def test_the_users_agents_are_not_patched(project, diff):
    project.agent(folder=project.config, body=f"Read CLAUDE.md.\n\n{RULE}")
    assert diff() == b""


def test_a_subfolders_rules_do_not_replace_text_in_an_agent_above(project, diff):
    text = "Sign every commit with the release key of the team.\n"
    project.write("web/CLAUDE.md", text)
    project.agent(body=text)
    below = project.agent("web", f"Judge.\n\n{text}", folder="web/.claude")
    project.git("apply", input=(patch := diff(project.path / "web")))
    assert b"reviewer" not in patch
    assert below.read_text().endswith("---\nJudge.\n")


def test_a_linked_agent_is_patched_where_it_lives(project, diff):
    real = project.agent(body=f"Judge.\n\n{RULE}\n", folder="shared")
    (project.path / ".claude").mkdir()
    (project.path / ".claude/agents").symlink_to("../shared/agents")
    project.git("apply", input=diff())
    assert real.read_text().endswith("---\nJudge.\n")


def test_any_mix_of_lines_loses_only_the_redundant_ones(project, diff):
    chance, paths = random.Random(6), {}
    for number in range(25):
        pieces = [
            chance.choice([RULE, f"- {OTHER}", "Read CLAUDE.md.", *[f"Own {number} {n}."] * 4]) for n in range(15)
        ]
        path = project.agent(f"a{number}", "\n\n".join(pieces) + chance.choice(["", "\n", "\n\n"]))
        path.write_bytes(path.read_bytes().replace(b"\n", chance.choice([b"\n", b"\r\n"])))
        paths[path] = [piece for piece in pieces if piece.startswith("Own")]
    project.git("apply", input=diff())
    for path, own in paths.items():
        assert list(filter(None, path.read_text().split("---\n")[2].splitlines())) == own
