"""The ledger survives damage."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from pitboard.cli.main import main
from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support.home import Home

FIXTURES = Path(__file__).parents[1] / "fixtures"
PAGE = 16_384


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "pitboard" / "ledger.sqlite"


@pytest.fixture
def logs(transcript, pitboard):
    """Thirty sessions of twenty calls, of which a third have lost their logs since they were read."""
    made = [transcript() for _ in range(30)]
    for log in made:
        for _ in range(20):
            log.call()
    pitboard("ingest")
    for log in made[:10]:
        log.path.unlink()
    settle()
    return made


def settle():
    """Move the latest changes into the ledger's own file, as the end of a command's process would."""
    with closing(sqlite3.connect(Home.find().ledger)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def zero_pages_of(ledger, table, pages=2):
    with closing(sqlite3.connect(ledger)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()
    with ledger.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(bytes(pages * PAGE))


HARMS = {
    "two pages zeroed": lambda ledger: zero_pages_of(ledger, "sessions"),
    "no header": lambda ledger: ledger.write_bytes(bytes(200) + ledger.read_bytes()[200:]),
    "cut in half": lambda ledger: os.truncate(ledger, ledger.stat().st_size // 2),
    "cut to nothing": lambda ledger: ledger.write_bytes(b""),
    "one byte": lambda ledger: ledger.write_bytes(b"\n"),
    "deleted": Path.unlink,
}


@pytest.mark.parametrize("harm", HARMS)
def test_it_is_restored_and_brought_up_to_date_and_the_user_is_told_once(logs, ledger, harm, capsys, totals):
    HARMS[harm](ledger)
    logs[-1].call()
    told = []
    for _ in range(2):
        assert main(["report"]) == 0
        told.append(capsys.readouterr().err)
    assert "restored from its backup" in told[0] and not told[1]
    assert totals()["model_calls"] == 601
    assert len(list(ledger.parent.glob("damaged/*.sqlite"))) == (harm != "deleted")


def test_a_restore_that_nobody_saw_is_told_by_doctor(logs, ledger, pitboard):
    ledger.write_bytes(b"")
    pitboard("ingest", "--unattended")
    checks = pitboard("doctor", "--json", status=1)["checks"]
    assert any(check["status"] == "warning" and "emptied" in check["message"] for check in checks)


def test_doctor_finds_damage_that_no_query_has_met(logs, ledger, pitboard, totals):
    zero_pages_of(ledger, "host_calls")
    assert "was damaged" in pitboard("doctor", status=1) and totals()["model_calls"] == 600


def test_what_came_after_the_backup_and_is_in_no_log_is_salvaged(logs, ledger, transcript, pitboard, totals, claude):
    (late := transcript()).call()
    spool.leave(Home.find(), str(claude), "claude", readings=[Reading(300, time.time() + 999, 42, time.time())])
    pitboard("ingest")
    late.path.unlink()
    settle()
    zero_pages_of(ledger, "logs")
    assert totals()["model_calls"] == 601
    assert pitboard("status", "--json")["plan"][0]["used_percent"] == 42


@pytest.mark.parametrize("table", ["sessions", "calls_by_session", "sqlite_autoindex_sessions_1"])
def test_without_a_backup_calls_are_salvaged_whatever_else_is_damaged(logs, ledger, table, totals, pitboard):
    shutil.rmtree(ledger.parent / "backups")
    zero_pages_of(ledger, table, pages=1)
    pitboard("doctor", status=1)
    assert totals()["model_calls"] == 600


def test_salvage_goes_on_after_a_damaged_page_of_calls(logs, ledger, totals, pitboard):
    for log in logs[10:]:
        log.path.unlink()
    shutil.rmtree(ledger.parent / "backups")
    with closing(sqlite3.connect(ledger)) as database:
        query = "SELECT pageno, ncell FROM dbstat WHERE name = 'calls' AND pagetype = 'leaf' ORDER BY path"
        page, lost = database.execute(query).fetchone()
    with ledger.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(bytes(PAGE))
    pitboard("doctor", status=1)
    assert 600 - lost * 1.05 <= totals()["model_calls"] <= 600 - lost


def test_damage_never_reaches_the_backup(logs, ledger, pitboard, totals):
    backup = ledger.parent / "backups/ledger-latest.sqlite"
    os.utime(backup, (0, 0))
    zero_pages_of(ledger, "host_calls")
    pitboard("ingest")
    assert list(ledger.parent.glob("damaged/*")) and totals()["model_calls"] == 600


def test_it_is_renewed_daily_and_there_is_only_one(logs, ledger, pitboard):
    (backup,) = ledger.parent.glob("backups/*.sqlite")
    for hours, is_renewed in ((23, False), (25, True)):
        os.utime(backup, (then := time.time() - hours * 3600, then))
        pitboard("ingest")
        assert (backup.stat().st_mtime > then + 1) is is_renewed
    assert list(ledger.parent.glob("backups/*.sqlite")) == [backup] and backup.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("format", [1, 2])
def test_a_migration_is_preceded_by_a_backup_that_restores(format, ledger, totals):
    ledger.parent.mkdir()
    shutil.copy(FIXTURES / f"ledger-{format}.sqlite", ledger)
    before = totals()
    with closing(sqlite3.connect(ledger.parent / "backups/ledger-before-migration.sqlite")) as backup:
        assert backup.execute("PRAGMA user_version").fetchone() == (format,)
    settle()
    for path in (ledger, ledger.parent / "backups/ledger-latest.sqlite"):
        path.write_bytes(b"rubbish" * 999)
    assert totals() == before


def test_a_process_that_has_the_old_file_open_loses_nothing_into_it(logs, ledger, workspace, totals):
    opened = workspace()
    ledger.unlink()
    assert totals()["model_calls"] == 600
    logs[-1].call()
    opened.refresh()
    logs[-1].path.unlink()
    assert totals()["model_calls"] == 601
