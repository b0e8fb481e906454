"""The entry point. It imports only the command that was asked for."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import argparse
    from collections.abc import Collection

_GROUPS = {
    "Start here": {
        "monitor": "watch running agents (the default)",
        "setup": "add the hooks, the plugin and the status line, or remove them",
        "why": "say where the plan went, and what to change",
        "status": "print the board once",
        "demo": "try the monitor on simulated agents",
        "doctor": "check the set-up and say how to mend it",
    },
    "Rotate and pace agents": {
        "handoff": "rotate a running agent, undo that, or print a handoff",
        "resume": "start a fresh session from a saved handoff",
        "run": "run an agent so that it can be rotated outside tmux",
        "hold": "make agents wait before their next model call",
        "release": "let held agents go on",
        "priority": "say who waits first when the plan is short",
    },
    "Look closer": {
        "timeline": "list what happened while you were away",
        "show": "show one session by task, and what fills its context",
        "search": "find where something was said or done",
        "report": "list usage by day, session, model, project and more",
        "replay": "work out what rotating would have saved",
        "compare": "set two periods or projects side by side",
        "audit": "review what agent definitions and rules cost",
    },
    "Settings and data": {
        "config": "show, explain or change the settings",
        "alert": "send a trial alert, and say how it went",
        "export": "print, serve or push metrics, for Prometheus or OpenTelemetry",
        "forget": "remove a session's text, and keep its figures",
        "ingest": "bring the ledger up to date, and print nothing",
        "completions": "print a completion script for bash, zsh or fish",
    },
}
LISTED = {name: summary for group in _GROUPS.values() for name, summary in group.items()}
COMMANDS = LISTED | {
    "remote": "called over ssh by another machine's Pitboard",
    "hook": "called by Claude Code and Codex",
    "statusline": "called by Claude Code",
}

_WITHOUT_OPTIONS = ("hook", "statusline")
# These make many objects that last until they end, so looking for garbage often only slows them.
_READING = ("report", "replay", "why", "compare", "show", "timeline")
_STATUS_BAR = ["status", "--line"]


def run() -> None:
    arguments = sys.argv[1:]
    if sys._xoptions and not _take_options(sys._xoptions):
        return
    if arguments[:1] in ([], ["monitor"]):
        gc.disable()  # until it has made its imports: see tui/launch.py
    if arguments and arguments[0] in _READING:
        gc.set_threshold(1_000_000)
        status = main(arguments)
        gc.freeze()  # Python would search all that the command has made once more as it exits.
        sys.exit(status)
    if arguments[:1] not in (["hook"], ["statusline"]) and arguments != _STATUS_BAR:
        sys.exit(main(arguments))
    # These run at every step of an agent. Collecting garbage and tearing down modules would be a fifth of their time.
    gc.set_threshold(100_000)
    status = main(arguments)
    with suppress(OSError, AttributeError):  # the reader has gone, or there never was one
        sys.stdout.flush()
    os._exit(status)


def _take_options(options: dict[str, str]) -> bool:
    """Do what the shell does elsewhere for a command of providers/hook_commands.py, and tell whether to go on."""
    if options.get("PITBOARD_HOME"):
        os.environ["PITBOARD_HOME"] = options["PITBOARD_HOME"]
    if "if_exists" in options:
        folder, _, variable = options["if_exists"].rpartition("/")
        if not os.path.exists(os.path.join(folder, os.environ.get(variable, ""))):
            return False
    if "unless_equal" in options:
        first, second = (os.environ.get(name) for name in options["unless_equal"].split("/"))
        return not first or first != second
    return True


def main(arguments: list[str]) -> int:
    # These two come before argparse: it is slow to import, and its exit status 2 would block the user's prompts.
    if arguments[:1] == ["hook"]:
        from pitboard.cli.hook import hook

        return hook(arguments[1:])
    if arguments[:1] == ["statusline"]:
        from pitboard.cli.hook import statusline

        return statusline(arguments[1:])
    if arguments[:1] == ["bridge"]:  # it stays for as long as its session, so it too imports little
        from pitboard.cli.bridge import bridge

        return bridge(arguments[1:])
    if arguments == _STATUS_BAR:
        from pitboard.cli import status_summary

        return status_summary.run()
    return _command(arguments)


def _has_hosts() -> bool:
    """Tell whether the config names other hosts. A bad config is for the command itself to report, or to do without."""
    from pitboard.support import config
    from pitboard.support.errors import PitboardError
    from pitboard.support.home import Home

    try:
        return bool(config.load(Home.find().config_file).hosts)
    except PitboardError:
        return False


def _overview() -> str:
    lines = ["See which coding agent needs you and which is eating your plan."]
    for heading, group in _GROUPS.items():
        lines += ["", f"{heading}:", *(f"  {name:<13}{summary}" for name, summary in group.items())]
    return "\n".join(lines)


def parser_for(wanted: "Collection[str]") -> "argparse.ArgumentParser":
    """Return a parser for the commands that are wanted.

    If none of them exists, it lists them all, without their options.
    """
    import argparse
    from importlib import import_module

    from pitboard import __version__
    from pitboard.support.naming import FOR_HOSTS

    chosen = [name for name in COMMANDS if name in wanted]
    parser = argparse.ArgumentParser(
        prog="pitboard",
        usage="pitboard [COMMAND] [OPTIONS]",
        description=_overview(),
        epilog="`pitboard help COMMAND` explains one. In the monitor, ? lists the keys.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"pitboard {__version__}")
    listing = None if chosen else argparse.SUPPRESS  # The overview takes the place of argparse's flat list.
    commands = parser.add_subparsers(prog="pitboard", dest="command", metavar="COMMAND", required=True, help=listing)
    for name in chosen or COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name in wanted and name not in _WITHOUT_OPTIONS:
            import_module(f"pitboard.cli.{name}").add_arguments(command)
        if name in FOR_HOSTS:
            command.add_argument("--here", action="store_true", help="do not look on the other hosts")
    return parser


def _command(arguments: list[str]) -> int:
    from pitboard.support.errors import PitboardError, UsageError
    from pitboard.support.text import plain

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # whatever the locale says: JSON and handoffs must come out whole
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments = ["monitor", *arguments]
    parser = parser_for(arguments[:1])
    if arguments[0] not in COMMANDS and not arguments[0].startswith("-"):
        from difflib import get_close_matches

        close = get_close_matches(arguments[0], LISTED, 1)
        cure = f"Did you mean {close[0]}?" if close else "`pitboard --help` lists them."
        parser.error(f"unknown command {arguments[0]!r}. {cure}")
    args = parser.parse_args(arguments)
    # --version has left by now, and does without these.
    from pitboard.ledger.database import LedgerReplaced
    from pitboard.support import own_command

    if sys.stderr.isatty() and (warning := own_command.warning()):
        print(plain(warning), file=sys.stderr)
    try:
        try:
            status = _run(args, arguments)
        except LedgerReplaced:
            status = _run(args, arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 0
    except (PitboardError, OSError) as error:
        print(f"pitboard: {plain(own_command.respelled(str(error)))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130


def _run(args: "argparse.Namespace", arguments: list[str]) -> int:
    from functools import partial
    from importlib import import_module

    from pitboard.ledger.lifecycle.opening import explained
    from pitboard.support.home import Home
    from pitboard.support.naming import FOR_HOSTS

    with explained(Home.find().ledger):
        run_here = partial(import_module(f"pitboard.cli.{args.command}").run, args)
        is_local = args.command not in FOR_HOSTS or args.here or getattr(args, "paths", None)
        if is_local or not _has_hosts():
            return int(run_here())
        return int(import_module("pitboard.cli.forwarding").run(args, arguments[1:], run_here))
