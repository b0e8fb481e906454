"""History never stops in silence, and no command waits without saying for whom."""

import fcntl
import json
import os
import pty
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

import pytest

from pitboard.board.snapshot import Snapshots
from pitboard.ledger import spool
from pitboard.ledger.schema import VERSION
from pitboard.parsers.events import Session
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

ANY_SCAN_IS_LONG = "from pitboard.ledger.intake import ingest\ningest.LONG_SCAN = 1"


@pytest.fixture
def status_line(transcript, start):
    (log := transcript()).call()

    def run():
        background.note_ingest(Home(Home.find().make()))  # so that it starts none
        payload = {"session_id": log.session, "transcript_path": str(log.path), "model": {"display_name": "Opus"}}
        return start("statusline").communicate(json.dumps(payload))[0]

    return run


@pytest.fixture
def doctor(start):
    return lambda: " ".join(start("doctor").communicate()[0].split())


def set_format(version):
    with closing(sqlite3.connect(Home.find().ledger)) as ledger:
        ledger.execute(f"PRAGMA user_version = {version}")


def test_a_bad_config_shows_and_the_usual_folders_are_still_read(status_line, configure, pitboard, totals, claude):
    configure("budget = [")
    assert "config.toml has an error" in status_line() and "1 of 50 calls" in status_line()
    assert "config.toml" in pitboard("ingest", status=1)
    assert not os.listdir(Home.find().spool)
    next(claude.rglob("*.jsonl")).unlink()
    configure("")
    assert totals()["model_calls"] == 1
    assert "▲" not in status_line()


def test_a_newer_ledger_shows(status_line, workspace, doctor, transcript):
    monitor = workspace()
    set_format(VERSION + 1)
    assert "history has stopped: the ledger is from a newer Pitboard" in status_line()
    assert "from a newer Pitboard" in doctor()
    transcript().call()
    with pytest.raises(PitboardError, match="from a newer Pitboard"):
        monitor.refresh()


def test_an_ingest_that_fails_unseen_shows_until_one_succeeds(status_line, pitboard, doctor, tmp_path):
    Home.find().make()
    (ledger := tmp_path / "pitboard" / "ledger.sqlite").mkdir()
    pitboard("ingest", status=1)
    assert "history has stopped" in status_line()
    assert "last update of the ledger failed" in doctor()
    ledger.rmdir()
    pitboard("ingest")
    assert "▲" not in status_line()


def test_a_growing_spool_shows(status_line, doctor, workspace):
    opened = workspace()
    for _ in range(500):
        spool.leave(opened.home, "", "claude", sessions=[Session("s")])
    assert "the spool is growing" in status_line()
    assert any("notes in the spool" in notice for notice in Snapshots(opened).board().notices)
    assert "notes in the spool" in doctor()
    assert not Snapshots(opened.refresh()).board().notices


@contextmanager
def holding(code):
    """Another process that has run this."""
    script = f"import fcntl, sqlite3, sys\n{code}\nprint(flush=True)\nsys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            holder.stdout.readline()
            yield holder
        finally:
            holder.kill()


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "held = sqlite3.connect({home.ledger!r}); held.execute('BEGIN IMMEDIATE')",
        "held = open({home.state!r} + '/scan.lock', 'w'); fcntl.flock(held, fcntl.LOCK_EX)",
    ],
    ids=["the ledger", "a scan"],
)
def test_a_command_that_waits_names_the_holder(transcript, start, pitboard, code):
    pitboard("ingest")
    transcript().call()
    with holding(code.format(home=Home.find())) as holder:
        report = start("report", "--json", first=ANY_SCAN_IS_LONG)
        said = report.stderr.readline()
    assert "waiting for" in said and f"process {holder.pid} " in said
    assert json.loads(report.communicate()[0])["totals"]["model_calls"] == 1


@pytest.mark.slow
def test_a_suspended_scan_holds_nobody_up(transcript, start):
    transcript().call()
    with holding(
        f"held = open({Home.find().make()!r} + '/scan.lock', 'w'); fcntl.flock(held, {fcntl.LOCK_EX})"
    ) as scan:
        scan.send_signal(signal.SIGSTOP)
        printed, said = start("report", "--json", first=ANY_SCAN_IS_LONG).communicate(timeout=120)
    assert f"process {scan.pid} " in said and "is stopped" in said
    assert json.loads(printed)["totals"]["model_calls"] == 1


@pytest.mark.slow
def test_ctrl_z_in_the_middle_of_a_commit_leaves_the_ledger_free(transcript, start):
    transcript().call()
    ctrl_z = """import os, signal, time
from pitboard.ledger.store import writing
write = writing.write
writing.write = lambda *given: (os.kill(os.getpid(), signal.SIGTSTP), time.sleep(0.2), write(*given))[-1]"""
    with start("report", "--json", first=f"{ANY_SCAN_IS_LONG}\n{ctrl_z}", process_group=0) as report:
        try:
            assert os.WIFSTOPPED(os.waitpid(report.pid, os.WUNTRACED)[1])
            with closing(sqlite3.connect(Home.find().ledger, timeout=0, isolation_level=None)) as other:
                other.execute("BEGIN IMMEDIATE")
        finally:
            report.send_signal(signal.SIGCONT)
        assert json.loads(report.communicate()[0])["totals"]["model_calls"] == 1


def test_a_scan_of_named_logs_keeps_nothing_on_disk(history, claude, start, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    no_room = "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    report = start("report", "--json", "--from", claude, first=no_room, env=os.environ | {"TMPDIR": str(temporary)})
    assert json.loads(report.communicate()[0])["totals"].items() >= history.items()
    assert not list(temporary.iterdir())


@pytest.mark.slow
def test_a_long_scan_shows_progress_on_a_terminal_and_clears_it(transcript):
    for _ in range(4):
        transcript().call()
    slowly = """import time
from pitboard.cli.main import run
from pitboard.ledger.logs import reader
read = reader.read
reader.read = lambda *arguments: time.sleep(0.6) or read(*arguments)
run()"""
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", slowly, "report"], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while more := terminal.read(4096):
            shown += more
    assert b"75%" in shown and shown.endswith(b"\r\x1b[K")
