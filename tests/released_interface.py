"""Lists what a program can rely on, by running whichever Pitboard is imported.

`python tests/released_interface.py COMMIT` prints the list for that commit's code; tests/fixtures keeps one a release.
"""

import argparse
import contextlib
import inspect
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parent.parent
JSON_COMMANDS = [
    "status --all",
    "report --by session",
    "why --since all",
    "replay",
    "compare",
    "audit project --all",
    "doctor",
    "handoff Checkout --extract",
    "handoff Checkout --use extracted --review",
    "status",
    "handoff Checkout --cancel",
]


def run(*arguments):
    from pitboard.cli.main import main

    with contextlib.redirect_stdout(printed := io.StringIO()):
        main(list(arguments))
    return printed.getvalue()


def command_line():
    """Each command, each of its flags with the number of values that it takes, and each choice."""
    from pitboard.cli.main import COMMANDS

    found = set(COMMANDS)
    for name in set(COMMANDS) - {"hook", "statusline"}:
        with mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse:  # noqa: SIM117
            with contextlib.suppress(SystemExit):
                run(name)
        top = parse.call_args.args[0]
        found |= top._option_string_actions.keys()
        positions = iter(range(1, 10))
        for action in top._subparsers._group_actions[0].choices[name]._actions:
            for flag in action.option_strings or [f"argument {next(positions)}"]:
                found.add(f"{name} {flag} takes {1 if action.nargs is None else action.nargs}")
                found |= {f"{name} {flag} {choice}" for choice in action.choices or ()}
    return sorted(found)


def python_api():
    from pitboard import sdk

    meter = sdk.Meter()
    meter.feed(
        {"type": "rate_limit_event", "rate_limit_info": {"unifiedWindows": {"five_hour": _window("utilization")}}}
    )
    found = set(sdk.__all__) | {f"Rotated.{n}.{name}" for n, name in enumerate(sdk.Rotated._fields)}
    found |= {f"Meter.total.{name}" for name in meter.total._fields}
    found |= {f"Meter.plan.{key}.{name}" for key, window in meter.plan.items() for name in window._fields}
    for made in (meter, sdk.BoundedClient()):
        owner = type(made).__name__
        for name in (name for name in dir(made) if name[0] != "_" or name in ("__init__", "__aenter__", "__aexit__")):
            found.add(f"{owner}.{name}")
            if name[-5:] not in ("ter__", "xit__") and inspect.ismethod(method := getattr(made, name)):
                for n, parameter in enumerate(inspect.signature(method).parameters.values()):
                    place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else n
                    found.add(f"{owner}.{name}({place}: {parameter.name})")
    return sorted(found)


def _window(key):
    return {key: 0.4, "resetsAt": int(time.time()) + 7200}


def _call(command, payload):
    environment = os.environ | {"CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_ENTRYPOINT": "cli"}
    program = [sys.executable, "-m", "pitboard", command]
    subprocess.run(program, input=json.dumps(payload).encode(), env=environment, check=True, capture_output=True)


def _furnish(folder):
    """A history with something in every list that a command prints."""
    from tests.logs import Transcript
    from tests.rollouts import Rollout

    (folder / "pitboard").mkdir(exist_ok=True)
    shutil.copy(ROOT / "tests/fixtures/ledger-1.sqlite", folder / "pitboard/ledger.sqlite")  # it has a rotation
    (folder / "pitboard/config.toml").write_text("[budget]\nmodel_calls = 20\n")
    steady = Transcript(folder / "claude", at=time.time() - 5000)  # Rotating this one pays on any plan.
    for n in range(600):
        steady.call(read=20_000 + min(170_000, 10_000 * n), write=100, output=10)
    (agents := folder / "project/.claude/agents").mkdir(parents=True)
    steps = "".join(f"{n}. Always check item {n} of the list before you answer.\n" for n in range(1, 200))
    (agents / "reviewer.md").write_text(f"---\nname: reviewer\ndescription: Reviews.\n---\n# Steps\n{steps}")
    (agents / "broken.md").write_text("---\nname: [\n---\n")
    (folder / "project/CLAUDE.md").write_text("Run the tests. See @missing.md\n")
    run("setup", "--yes")

    log = Transcript(folder / "claude", cwd=str(folder / "project"), at=time.time() - 900)
    log.prompt("Mend the checkout")
    log.title("Checkout")
    for n in range(120):
        read, write = (0, 400_000) if n == 100 else (20_000 + 4000 * n, 4000)
        log.run("Bash", command=f"cat part{n}", call={"read": read, "write": write})
    for name in ("a1", "a2", "a3"):
        launch = log.run("Agent", subagent_type="reviewer", description="review", prompt="Review it")
        helper = log.subagent(name, "reviewer", launched_by=launch["id"])
        helper.prompt("Review it")
        helper.run("Read", file_path=str(folder / "project/CLAUDE.md"))
        helper.call()
    log.call("Done.")
    log.register("idle").rename(folder / f"claude/sessions/{os.getpid()}.json")
    where = {"session_id": log.session, "transcript_path": str(log.path), "cwd": log.cwd}
    _call("hook", where | {"hook_event_name": "SessionStart", "source": "startup"})

    codex = Rollout(folder / "codex")
    codex.prompt("Search")
    for percent in (10, 20, 100):
        window = {"used_percent": percent, "window_minutes": 300, "resets_at": int(log.at) + 7200}
        codex.call(limits={"primary": window})
    limited = Transcript(folder / "claude")
    limited.call()
    limits = {"status": "rejected", "rateLimitType": "five_hour", "resetsAt": int(time.time()) + 3600}
    limited.call("Limit reached", model="<synthetic>", error="rate_limit", isApiErrorMessage=True, quotaLimits=limits)


def _paths(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _paths(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")


def json_keys(folder):
    """`folder` must be HOME, with the folders that conftest.py names under it."""
    _furnish(folder)
    found = set()
    with contextlib.chdir(folder):
        for command in JSON_COMMANDS:
            found.update(_paths(json.loads(run(*command.split(), "--json")), command.split()[0]))
    header = run("report", "--csv").splitlines()[0].split(",")
    return sorted(found | {f"report --csv {n}: {name}" for n, name in enumerate(header)})


def _config_lines(section, path):
    """A line of TOML for each key, with a value that it accepts."""
    for name, default in section._asdict().items():
        if hasattr(default, "_fields"):
            yield from _config_lines(default, f"{path}{name}.")
        elif isinstance(default, dict):
            for key, item in (default or {"example": type(section).__annotations__[name].__args__[1]()}).items():
                yield from _config_lines(item, f"{path}{name}.{key}.")
        else:
            yield f"{path}{name} = {json.dumps(1 if default == -1 else default)}"


def _survey():
    folder = Path(os.environ["HOME"])
    run("setup", "--yes", "--otel")
    installed = (folder / "claude/settings.json").read_text()
    run("setup", "--yes", "--remove")
    config = next(module for name, module in sys.modules.items() if name.startswith("pit") and name[-7:] == ".config")
    return {
        "command line": command_line(),
        "json": json_keys(folder),
        "python": python_api(),
        "config": list(_config_lines(config.Config(), "")),
        "settings": json.loads(installed.replace(sys.executable, "{python}").replace(str(folder), "{home}")),
    }


if __name__ == "__main__" and sys.argv[1] == "--here":
    print(json.dumps(_survey(), indent=1))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as code, tempfile.TemporaryDirectory() as home:
        subprocess.run(["tar", "-xC", code], input=subprocess.check_output(["git", "archive", sys.argv[1]]), check=True)
        homes = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "PITBOARD_HOME": "pitboard"}
        clean = {name: f"{home}/{part}" for name, part in homes.items()} | {"HOME": home, "PATH": "/usr/bin:/bin"}
        subprocess.run([sys.executable, __file__, "--here"], env=clean | {"PYTHONPATH": code}, cwd=code, check=True)
