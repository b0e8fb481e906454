"""The shell commands by which a provider runs Pitboard. They stay in users' files, so every form is a promise.

Windows may have no POSIX shell. What that would do before Python starts goes there in Python's `-X` options, which
cli/main.py carries out.
"""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence

from pitboard import __version__
from pitboard.parsers.base import Json
from pitboard.providers.verdicts import FAILED, WARNING, Verdict, output_of
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.system import SYSTEM

SET_UP = "Run `pitboard setup`."
_WORD = r"(?:'[^\n]*?'|\S+)"
_IF_GONE = r"\[ -x [^\n]*? \] \|\| (?:exit 0|\{ printf [^\n]*?; exit 0; \}); "
# Matches a command that set-up wrote, up to its arguments. A bare `pitboard` may be another program of that name.
PITBOARD = rf"(?:{_IF_GONE}|& )?(?:PITBOARD_HOME={_WORD} )?{_WORD}(?: -X {_WORD})* -P -m pitboard"


def bare(*arguments: str) -> str:
    """Return a command that runs Pitboard.

    `python -m` exits 1 once Pitboard is uninstalled; a missing script would exit 2 and block every prompt.
    """
    return _command(chosen_home(), arguments)


def chosen_home() -> str:
    """Return the data folder that the environment names, as a whole path, or ""."""
    home = os.environ.get("PITBOARD_HOME")
    return os.path.abspath(os.path.expanduser(home)) if home else ""


def _command(home: str, arguments: Sequence[str], conditions: Sequence[str] = ()) -> str:
    python, *words = background.command("pitboard", *arguments)
    if SYSTEM.is_posix:
        prefix = f"PITBOARD_HOME={shlex.quote(home)} " if home else ""
        return prefix + shlex.join([python, *words])
    options = [f"PITBOARD_HOME={SYSTEM.with_slashes(home)}", *conditions] if home else conditions
    python = SYSTEM.with_slashes(python)
    # Git Bash and PowerShell both run a path that is not quoted. PowerShell takes a quoted one for text, without `&`.
    if not re.fullmatch(r"[\w:/.~-]+", python):
        python = shlex.quote(python) if SYSTEM.agents_have_sh() else f"& {shlex.quote(python)}"
    return " ".join([python, *(f"-X {shlex.quote(option)}" for option in options), shlex.join(words)])


def as_fields(command: str) -> Json:
    """Return the fields of a Claude Code hook that runs this command. On Windows it runs without a shell."""
    if SYSTEM.is_posix:
        return {"type": "command", "command": command}
    program, *arguments = shlex.split(command.removeprefix("& "))
    return {"type": "command", "command": program, "args": arguments}


def command_in(hook: Json) -> str:
    """Return a hook's command as one line, whichever form it has."""
    arguments = hook.get("args")
    if isinstance(arguments, list):
        return shlex.join(map(str, [hook.get("command"), *arguments]))
    return str(hook.get("command"))


def own_search() -> str:
    """Return what an agent runs, with words after it, to search its own chain. Set-up allows exactly this."""
    return bare("search", "--mine")


def guarded(
    *arguments: str,
    if_gone: str = "",
    if_exists: tuple[str, str] | None = None,
    unless_equal: tuple[str, str] | None = None,
) -> str:
    """Return a command that outlives Pitboard.

    Once Pitboard has gone, this prints `if_gone` and succeeds, where a bare command would fail at every event. With
    `if_exists`, a folder and a variable that names a file in it, it starts Python only while that is there.
    With `unless_equal`, two variables' names, it does not start Python while both are set to the same.
    """
    if not SYSTEM.is_posix:
        conditions = [f"if_exists={SYSTEM.with_slashes(if_exists[0])}/{if_exists[1]}"] if if_exists else []
        if unless_equal:
            conditions.append(f"unless_equal={unless_equal[0]}/{unless_equal[1]}")
        return _command(chosen_home(), arguments, conditions)
    test = f"-x {shlex.quote(sys.executable)}"
    if os.path.exists(script := os.path.join(os.path.dirname(sys.executable), "pitboard")):
        test += f" -a -e {shlex.quote(script)}"  # `pip uninstall` takes this, and leaves Python
    if if_exists:
        test += f' -a -e {shlex.quote(if_exists[0])}/"${if_exists[1]}"'
    if unless_equal:
        test += f' -a "${{{unless_equal[0]}:-unset}}" != "${unless_equal[1]}"'
    otherwise = f"{{ printf %s {shlex.quote(if_gone)}; exit 0; }}" if if_gone else "exit 0"
    return f"[ {test} ] || {otherwise}; {bare(*arguments)}"


def is_guarded(command: str) -> bool:
    return bool(re.match(_IF_GONE, command))


def fault_of(check: str, home: Home, command: str) -> Verdict | None:
    """Return a fault unless an installed command runs this Pitboard, on this data folder."""
    try:
        their_home, program, _ = _parts(command)
    except ValueError:
        return Verdict(check, FAILED, f"The shell cannot read this command: {command}", SET_UP)
    if os.path.dirname(program[0]) and not os.path.exists(program[0]):
        return Verdict(check, FAILED, f"The command runs {program[0]}, which has gone.", SET_UP)
    guard = re.match(f"(?:{_IF_GONE})?", command)
    version = _output([*program, "--version"], guard[0] if guard else "") or ""
    if not version.startswith("pitboard "):
        return Verdict(check, FAILED, f"{program[0]} can no longer run Pitboard.", SET_UP)
    if their_home and os.path.realpath(os.path.expanduser(their_home)) != os.path.realpath(home.state):
        cure = f"Set PITBOARD_HOME={shlex.quote(their_home)} here too, or run `pitboard setup`."
        return Verdict(check, FAILED, f"The command writes to {their_home}, but this shell reads {home.state}.", cure)
    if not their_home and os.environ.get("PITBOARD_HOME"):
        message = f"The command writes to {home.state} only where the agent has this shell's PITBOARD_HOME."
        return Verdict(check, WARNING, message, SET_UP)
    if version != f"pitboard {__version__}":
        return Verdict(check, WARNING, f"The command runs {version}, and this is {__version__}.", SET_UP)
    return None


def trial(check: str, command: str, payload: str) -> Verdict | None:
    """Run the command on a made-up payload, in a data folder that is thrown away. Hooks only log their faults."""
    _, program, arguments = _parts(command)
    with tempfile.TemporaryDirectory(prefix="pitboard-doctor-") as folder:
        background.note_ingest(scratch := Home(folder))  # or it would start one
        if _output([*program, *arguments], home=folder, given=payload) is None:
            fault = "it ended with an error"
        elif os.path.exists(scratch.log):
            with open(scratch.log, encoding="utf-8", errors="replace") as log:
                fault = log.readline().split(" ", 2)[-1].strip()
        else:
            return None
    return Verdict(check, FAILED, f"A trial of the command failed: {fault}.", "Install Pitboard again.")


def _output(words: list[str], guard: str = "", home: str = "", given: str = "") -> str | None:
    """Run Pitboard as an agent would, and return what it prints, or None if it fails."""
    if SYSTEM.is_posix:
        prefix = f"PITBOARD_HOME={shlex.quote(home)} " if home else ""
        return output_of("/bin/sh", "-c", guard + prefix + shlex.join(words), given=given)
    return output_of(words[0], "-X", f"PITBOARD_HOME={home}", *words[1:], given=given)


def _parts(command: str) -> tuple[str, list[str], list[str]]:
    """Split a command into its PITBOARD_HOME, the words that start Pitboard, and Pitboard's arguments."""
    words = shlex.split(re.sub(f"^(?:{_IF_GONE}|& )", "", command))
    their_home = words.pop(0).partition("=")[2] if words[0].startswith("PITBOARD_HOME=") else ""
    while words[1:2] == ["-X"]:
        name, _, value = "".join(words[2:3]).partition("=")
        del words[1:3]
        if name == "PITBOARD_HOME":
            their_home = value
    end = 1 + max(n for n, word in enumerate(words) if os.path.basename(word) == "pitboard")
    return their_home, [os.path.expanduser(os.path.expandvars(word)) for word in words[:end]], words[end:]
