"""What every system must do, tried on the one that runs the tests."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from pitboard.control import bridge_presence
from pitboard.providers.claude.plugin import COMMAND_FILE, PLUGIN_FOLDER, SERVED_VARIABLE
from pitboard.support import background
from pitboard.support.files import is_locked, locked, remove, write_atomically
from pitboard.support.home import Home
from pitboard.support.processes import ProcessId, pid_exists
from pitboard.system import SYSTEM
from pitboard.system.interface import Untried
from pitboard.tui.app import Monitor
from tests.logs import Transcript


def wait(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@contextmanager
def python(code, *arguments, **options):
    """Run code, and keep its process until its input is closed."""
    command = [sys.executable, "-P", "-c", f"import sys\n{code}\nprint(flush=True); sys.stdin.read()", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as child:
        assert child.stdout.readline()
        yield child


def test_asking_whether_a_process_lives_leaves_it_alone():
    with python("") as child:
        named = ProcessId.of(child.pid, psutil.Process(child.pid).create_time())
        assert pid_exists(child.pid) and named.is_running()
        assert not named._replace(start_ticks="1", started=1).is_running()
    assert child.returncode == 0
    assert not pid_exists(child.pid) and not named.is_running()
    assert not pid_exists(1 << 70)


def test_a_lock_keeps_others_out_and_dies_with_its_process(tmp_path):
    path = str(tmp_path / "a lock")
    with python(
        "from pitboard.support.files import locked\nlock = locked(sys.argv[1], 1); lock.__enter__()", path
    ) as child:
        assert is_locked(path)
        with pytest.raises(TimeoutError), locked(path, 0.05):
            pass
        SYSTEM.kill_with_children(child.pid)
        child.kill()
    wait(lambda: not is_locked(path))


def test_a_lock_can_be_removed_while_it_is_held(tmp_path):
    with locked(str(tmp_path / "lease"), 1):
        remove(str(tmp_path / "lease"))
        assert not (tmp_path / "lease").exists()
    assert os.listdir(tmp_path) == []


def test_a_file_is_replaced_although_someone_reads_it(tmp_path):
    path = tmp_path / "state"
    path.write_bytes(b"old")
    reader = path.open("rb")
    threading.Timer(0.2, reader.close).start()
    write_atomically(str(path), b"new\n")
    assert path.read_bytes() == b"new\n"


def test_a_spawned_process_outlives_the_tree_that_started_it(tmp_path):
    (tmp_path / "lasting.py").write_text(
        "import os, sys, time\nprint(os.getpid(), file=sys.stderr, flush=True)\ntime.sleep(60)"
    )
    home = Home.find()
    home.make()
    code = "from pitboard.support import background, home\nbackground.spawn(home.Home.find(), 'lasting')"
    with python(code, env=os.environ | {"PYTHONPATH": str(tmp_path)}, start_new_session=True) as starter:
        lasting = psutil.Process(int(wait((tmp_path / "pitboard" / "pitboard.log").read_text)))
        try:
            assert lasting not in psutil.Process(starter.pid).children(recursive=True)
            SYSTEM.kill_with_children(starter.pid)
            assert starter.stdout.read() == b""
            assert pid_exists(lasting.pid)
        finally:
            lasting.kill()


def test_an_alarm_ends_a_process_that_hangs():
    with python("from pitboard.system import SYSTEM\nSYSTEM.set_alarm(1)") as child:
        assert child.wait(30) not in (0, 2)


def test_a_bell_is_heard_only_while_someone_listens(tmp_path):
    path = str(tmp_path / "bell")
    reading, writing = os.pipe()
    with closing(SYSTEM.hang_bell(path)) as bell:
        assert SYSTEM.reach_bell(path, ring=False) and bell.wait(reading, 0.05) == (False, None)
        assert SYSTEM.reach_bell(path, ring=True) and bell.wait(reading, 30) == (True, None)
        os.close(writing)
        assert bell.wait(reading, 30) == (False, b"")
    os.close(reading)
    assert not SYSTEM.reach_bell(path, ring=True)


@pytest.fixture
def awkward(tmp_path, monkeypatch, pitboard):
    """Set Pitboard up in folders with a space, an apostrophe and another script, and return Claude Code's."""
    folder = tmp_path / "Zoë's 作業 folder"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder / "claude"))
    monkeypatch.setenv("PITBOARD_HOME", str(folder / "pitboard"))
    (folder / "claude").mkdir(parents=True)
    pitboard("setup", "--yes")
    background.note_ingest(Home.find())
    return folder / "claude"


def agents_environment(**variables):
    """Return what an agent gives its children. It need not have our variable, nor any choice of encoding."""
    kept = {name: value for name, value in os.environ.items() if name not in ("PITBOARD_HOME", "PYTHONUTF8")}
    return kept | {"CLAUDE_PID": str(os.getpid())} | variables


def run_hook(root, event, log, **variables):
    hook = json.loads((root / "settings.json").read_bytes())["hooks"][event][0]["hooks"][0]
    command = [hook["command"], *hook["args"]] if "args" in hook else ["/bin/sh", "-c", hook["command"]]
    payload = {"hook_event_name": event, "session_id": log.session, "transcript_path": str(log.path), "cwd": log.cwd}
    subprocess.run(command, input=json.dumps(payload).encode(), env=agents_environment(**variables), check=True)


def test_an_installed_hook_runs_unless_the_bridge_has_served_its_event(awkward):
    log, seat = Transcript(awkward), awkward.parent / "pitboard" / "seats" / f"{os.getpid()}.json"
    log.call()
    run_hook(awkward, "UserPromptSubmit", log, **{SERVED_VARIABLE: str(os.getpid())})
    assert not seat.exists()
    run_hook(awkward, "UserPromptSubmit", log, **{SERVED_VARIABLE: "1"})
    assert os.path.samefile(json.loads(seat.read_bytes())["root"], awkward)


def test_set_up_knows_its_own_entries(awkward, pitboard):
    before = (awkward / "settings.json").read_bytes()
    pitboard("setup", "--yes")
    assert (awkward / "settings.json").read_bytes() == before
    pitboard("setup", "--remove", "--yes")
    assert not (awkward / "settings.json").exists() or json.loads((awkward / "settings.json").read_bytes()) == {}


def test_the_bridge_serves_as_the_plugin_drives_it(awkward, pitboard):
    log, home = Transcript(awkward), Home.find()
    log.call()
    log.register()
    run_hook(awkward, "UserPromptSubmit", log)
    installed = json.loads((awkward / PLUGIN_FOLDER / COMMAND_FILE).read_bytes())
    environment = agents_environment(CLAUDE_PLUGIN_ROOT=str(awkward / PLUGIN_FOLDER), **installed["env"])
    with subprocess.Popen([*installed["argv"], "terminal"], stdin=-1, stdout=-1, env=environment) as bridge:

        def before_call():
            call = {"thread": "", "begins_turn": True, "model": "claude-opus-5-6", "prompted": False}
            request = {"id": 1, "kind": "before_call", "session": log.session, "call": call}
            bridge.stdin.write(json.dumps(request).encode() + b"\n")
            bridge.stdin.flush()
            return next(order for order in map(json.loads, bridge.stdout) if order)

        wait(lambda: bridge_presence.alive(home, os.getpid()))
        bridge_presence.call(home, os.getpid())
        assert bridge.stdout.readline() == b"{}\n"
        pitboard("hold", log.session)
        assert before_call()["do"] == "wait"
        subprocess.run([*installed["pause"], "0.01"], check=True)
        pitboard("release", log.session)
        assert before_call()["do"] != "wait"
    assert bridge.returncode == 0 and not bridge_presence.alive(home, os.getpid())


def test_logs_of_windows_and_of_wsl_share_a_board(tmp_path, configure, agents):
    folders = {"win32:desk": "C:\\Users\\Zoë\\my shop", "linux:0123:pid:[4026531836]": "/home/zoe/api"}
    for number, (domain, cwd) in enumerate(folders.items()):
        log = Transcript(tmp_path / f"home {number}", at=time.time() - 5)
        log.cwd = cwd
        log.call()
        log.register(pidDomain=domain, procStart="134431955262572930", updatedAt=time.time() * 1000)
    configure(f"sources.folders = ['{tmp_path / 'home 0'}', '{tmp_path / 'home 1'}']")
    assert {(agent["project"], agent["state"]) for agent in agents()} == {("my shop", "working"), ("api", "working")}


def test_what_is_untried_stays_off_and_says_so(monkeypatch, pitboard, configure, claude, tmp_path):
    monkeypatch.setattr(SYSTEM, "untried", tuple(Untried))
    (tmp_path / "codex").mkdir()
    configure("guards.output.enabled = true")
    assert f"Rotating and holding Codex are off on {SYSTEM.name}" in " ".join(pitboard("setup", "--yes").split())
    assert not (tmp_path / "codex" / "hooks.json").exists()
    assert "PostToolUse" not in json.loads((claude / "settings.json").read_bytes())["hooks"]
    assert "The guards are off" in pitboard("config", "set", "guards.routing.enabled", "true", status=1)
    with pytest.raises(ImportError, match="BoundedClient is off"):
        from pitboard.sdk import BoundedClient  # noqa: F401


def test_the_installed_status_line_prints(awkward):
    log = Transcript(awkward)
    log.call()
    line = json.loads((awkward / "settings.json").read_bytes())["statusLine"]["command"]
    command = ["/bin/sh", "-c", line] if SYSTEM.is_posix else shlex.split(line.removeprefix("& "))
    payload = json.dumps({"session_id": log.session, "transcript_path": str(log.path)}).encode()
    done = subprocess.run(command, input=payload, capture_output=True, env=agents_environment(), check=True)
    assert done.stdout.decode().strip() and b"doctor" not in done.stdout


def test_the_monitor_follows_a_log(transcript, workspace):
    log = transcript()
    log.call()
    log.register()

    async def watch():
        monitor = Monitor(workspace())
        async with monitor.run_test() as pilot, asyncio.timeout(60):
            while not monitor.board.agents:
                await pilot.pause(0.1)
            before = monitor.board.agents[0].cost
            log.call()
            while monitor.board.agents[0].cost == before:
                await pilot.pause(0.1)

    asyncio.run(watch())


def test_without_the_plugin_no_rotation_begins_where_a_new_session_is_untried(awkward, monkeypatch, pitboard):
    monkeypatch.setattr(SYSTEM, "untried", (Untried.NEW_SESSION,))
    log = Transcript(awkward)
    log.call()
    log.register()
    run_hook(awkward, "UserPromptSubmit", log)
    assert "Rotation in a new session is off" in pitboard("handoff", log.session, status=1)
