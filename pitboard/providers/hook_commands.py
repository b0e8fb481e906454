"""The shell commands by which a provider runs Pitboard. They stay in users' files, so every form is a promise."""

import os
import re
import shlex
import sys
import tempfile

from pitboard import __version__
from pitboard.providers.verdicts import FAILED, WARNING, Verdict, output_of
from pitboard.support import background
from pitboard.support.home import Home

SET_UP = "Run `pitboard setup`."
_WORD = r"(?:'[^\n]*?'|\S+)"
_IF_GONE = r"\[ -x [^\n]*? \] \|\| (?:exit 0|\{ printf [^\n]*?; exit 0; \}); "
# Matches a command that set-up wrote, up to its arguments. A bare `pitboard` may be another program of that name.
PITBOARD = rf"(?:{_IF_GONE})?(?:PITBOARD_HOME={_WORD} )?{_WORD} -P -m pitboard"


def bare(*arguments: str) -> str:
    """Return a command that runs Pitboard.

    `python -m` exits 1 once Pitboard is uninstalled; a missing script would exit 2 and block every prompt.
    """
    home = os.environ.get("PITBOARD_HOME")
    prefix = f"PITBOARD_HOME={shlex.quote(os.path.abspath(os.path.expanduser(home)))} " if home else ""
    return prefix + shlex.join(background.command("pitboard", *arguments))


def own_search() -> str:
    """Return what an agent runs, with words after it, to search its own chain. Set-up allows exactly this."""
    return bare("search", "--mine")


def guarded(
    *arguments: str, if_gone: str = "", if_exists: str = "", unless_equal: tuple[str, str] | None = None
) -> str:
    """Return a command that outlives Pitboard.

    Once Pitboard has gone, this prints `if_gone` and succeeds, where a bare command would fail at every event. With
    `if_exists`, a path as the shell reads it, it starts Python only while that file is there. With
    `unless_equal`, two variables' names, it does not start Python while both are set to the same.
    """
    test = f"-x {shlex.quote(sys.executable)}"
    if os.path.exists(script := os.path.join(os.path.dirname(sys.executable), "pitboard")):
        test += f" -a -e {shlex.quote(script)}"  # `pip uninstall` takes this, and leaves Python
    test += f" -a -e {if_exists}" if if_exists else ""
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
    if os.sep in program[0] and not os.path.exists(program[0]):
        return Verdict(check, FAILED, f"The command runs {program[0]}, which has gone.", SET_UP)
    guard = re.match(f"(?:{_IF_GONE})?", command)
    version = output_of("/bin/sh", "-c", f"{guard[0] if guard else ''}{shlex.join(program)} --version") or ""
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
        line = f"PITBOARD_HOME={shlex.quote(folder)} {shlex.join([*program, *arguments])}"
        if output_of("/bin/sh", "-c", line, given=payload) is None:
            fault = "it ended with an error"
        elif os.path.exists(scratch.log):
            with open(scratch.log, errors="replace") as log:
                fault = log.readline().split(" ", 2)[-1].strip()
        else:
            return None
    return Verdict(check, FAILED, f"A trial of the command failed: {fault}.", "Install Pitboard again.")


def _parts(command: str) -> tuple[str, list[str], list[str]]:
    """Split a command into its PITBOARD_HOME, the words that start Pitboard, and Pitboard's arguments."""
    words = shlex.split(re.sub(f"^{_IF_GONE}", "", command))
    their_home = words.pop(0).partition("=")[2] if words[0].startswith("PITBOARD_HOME=") else ""
    end = 1 + max(n for n, word in enumerate(words) if os.path.basename(word) == "pitboard")
    return their_home, [os.path.expanduser(os.path.expandvars(word)) for word in words[:end]], words[end:]
