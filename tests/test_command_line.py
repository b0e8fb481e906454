import os
import re
import subprocess
import sys

import pytest

from pitboard.cli.main import COMMANDS, main


@pytest.mark.parametrize(
    ("arguments", "status", "said"), [(["stauts"], 2, "Did you mean status?"), (["help", "why"], 0, "pitboard why")]
)
def test_slips(capsys, arguments, status, said):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == status and said in "".join(capsys.readouterr())


def test_output_is_utf_8_in_any_locale(transcript):
    (log := transcript()).prompt("Translate 日本語 for the menu")
    log.call()
    command = [sys.executable, "-m", "pitboard", "status", "--all"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert "日本語" in printed.decode()


def test_the_ids_that_status_prints_name_sessions_begun_in_one_minute(rollout, pitboard):
    for start in ("019e5b82-0001", "019e5b82-0002"):
        log = rollout(id=f"{start}-7000-8000-000000000000")
        log.prompt(f"Job {start[-1]}")
        log.call()
    shown = [word for word in pitboard("status").split() if word.startswith("019e5b82")]
    assert sorted("Job 1" in pitboard("handoff", each, "--extract") for each in shown) == [False, True]


ASK_FOR_COMPLETIONS = {
    "bash": "source $0; COMP_WORDS=(pitboard status --li); COMP_CWORD=2; _shtab_pitboard; echo ${COMPREPLY[@]}",
    "zsh": "zsh -n $0 && grep -o -e --line $0",
    "fish": "source $argv[1]; complete -C 'pitboard status --li'",
}


@pytest.mark.parametrize("shell", ASK_FOR_COMPLETIONS)
def test_completions(shell, program, pitboard, tmp_path):
    program(shell)
    (script := tmp_path / "script").write_text(pitboard("completions", shell))
    offered = subprocess.check_output([shell, "-c", ASK_FOR_COMPLETIONS[shell], script], text=True)
    assert offered.split()[0] == "--line"


def test_the_line_for_a_bar_imports_no_screen_and_no_argument_parser():
    code = "import sys; from pitboard.cli.main import main; main(['status', '--line']); print(*sys.modules)"
    line, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert line == "○ idle" and not {"argparse", "rich", "textual", "pitboard.board.model"} & set(modules.split())


def test_help_leads_with_six_commands_and_hides_those_that_agents_call(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    said = capsys.readouterr().out
    first = said.partition("Start here:\n")[2].partition("\n\n")[0]
    assert [line.split()[0] for line in first.splitlines()] == ["monitor", "setup", "why", "status", "demo", "doctor"]
    listed = re.findall(r"(?m)^ +([a-z]+) ", said)
    assert sorted(listed) == sorted(set(COMMANDS) - {"hook", "statusline", "remote"})
    assert max(map(len, said.splitlines())) <= 80
