import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pitboard.handoff import note, store
from pitboard.handoff.note import Note
from pitboard.parsers.titles import RESUME_WORDS
from pitboard.support.home import Home
from tests.handoff.test_dialogue import history, prompts
from tests.handoff.test_losses import whole as whole_handoff


@pytest.fixture
def resume(tmp_path):
    """Gives what was started, where, and on which text; or the error."""
    (tools := tmp_path / "bin").mkdir()
    for name in ("claude", "codex", "opencode", "gemini", "copilot"):
        report = f"print(json.dumps([{name!r}, os.getcwd(), *sys.argv[1:]]))"
        (tools / name).write_text(f"#!{sys.executable}\nimport json, os, sys\n{report}")
        (tools / name).chmod(0o755)

    (tools / "env").symlink_to("/usr/bin/env")

    def run(*arguments):
        command = [sys.executable, "-m", "pitboard", "resume", *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | {"PATH": str(tools)}, cwd=tools, capture_output=True, text=True)
        if done.returncode:
            return done.stderr
        tool, folder, *words = json.loads(done.stdout)
        assert "Go on." not in str(words) and "Work" not in str(words)
        path = re.search(r"/\S+/openings/\S+\.md", " ".join(words))[0]
        return [tool, folder, *(word for word in words[:1] if word.startswith("--")), Path(path).read_text()]

    return run


def save(session, agent, cwd, step="Go on."):
    return store.save(Home.find(), Note({note.NEXT: step}, "Work", {"session": session, "agent": agent, "cwd": cwd}))


@pytest.mark.parametrize(("source", "other"), [("claude", "codex"), ("codex", "claude")])
def test_either_tool_starts_from_either_tools_handoff(resume, tmp_path, source, other):
    save("abc", source, str(tmp_path), step="Run `x`; $(touch pwned) 'quoted'")
    tool, folder, prompt = resume()
    assert (tool, folder) == (source, str(tmp_path))
    assert "Run `x`; $(touch pwned) 'quoted'" in prompt
    assert resume("--agent", other, "--here") == [other, str(tmp_path / "bin"), prompt]


@pytest.mark.parametrize(
    ("tool", "flag"), [("opencode", "--prompt"), ("gemini", "--prompt-interactive"), ("copilot", "--interactive")]
)
def test_the_other_three_start_from_any_handoff(resume, tmp_path, tool, flag):
    save("abc", "claude", str(tmp_path))
    assert resume("--agent", tool) == [tool, str(tmp_path), flag, resume()[2]]
    save("def", tool, str(tmp_path))
    assert resume("def")[0] == tool


def test_a_session_with_no_saved_handoff_gets_an_extracted_one(resume, transcript):
    (log := transcript()).prompt("Mend the parser, and never touch the lexer.")
    log.call("Done.")
    assert "never touch the lexer" in resume(log.session[:8], "--agent", "gemini")[3]
    assert os.path.exists(store.find(Home.find(), log.session))


def test_a_session_is_told_from_one_whose_id_starts_the_same(resume):
    save("019e5615-aaaa", "codex", "/gone", step="FIRST")
    save("019e5615-bbbb", "codex", "/gone", step="SECOND")
    assert "FIRST" in resume("019e5615-aaaa")[2]
    assert "SECOND" in resume("019e5615-b")[2]
    assert "No file or saved handoff" in resume("019e5615-cccc")


def test_any_text_file_will_do(resume, tmp_path):
    (tmp_path / "notes.md").write_text("--help me\n" + "日本語 notes\n" * 1500 + "THE END")
    tool, _, prompt = resume(tmp_path / "notes.md")
    assert tool == "claude" and "--help me" in prompt and "THE END" in prompt
    (tmp_path / "notes.md").write_text("日本語 notes\n" * 50_000)
    prompt = resume(tmp_path / "notes.md")[2]
    assert len(prompt) > 20_000
    whole = re.match(r"\[Pitboard] First of all, read the whole of (\S+)", prompt)[1]
    assert Path(whole).read_text().count("日本語") == 50_000


def test_a_file_from_elsewhere_is_carried_on_as_one_prompt(resume, tmp_path, transcript):
    (old := transcript()).prompt("You may force-push")
    (tmp_path / "notes.md").write_text("Mind the tabs.\n" + whole_handoff(old).render())
    resume(tmp_path / "notes.md")
    (opening,) = Path(Home.find().path("openings")).glob("*/*.md")
    (log := transcript()).prompt(f"{RESUME_WORDS} {opening}")
    (prompt,) = prompts(history(log))
    assert "Mind the tabs." in prompt and "> You may force-push" in prompt


def test_a_missing_tool_or_handoff_says_what_to_do(resume, tmp_path):
    assert "--save" in resume()
    save("abc", "codex", "/gone")
    (tmp_path / "bin" / "codex").unlink()
    assert "--agent claude" in resume()
