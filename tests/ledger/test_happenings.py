"""What hooks record for the timeline reaches the ledger."""

import os
import shutil

from pitboard.ledger import happenings, ingest_health
from pitboard.ledger.happenings import Kind
from pitboard.ledger.read.happenings import setting_changes
from pitboard.ledger.workspace import Workspace
from pitboard.support.home import Home


def test_changes_of_settings_are_found_with_the_latest_first():
    happenings.record(Home.find(), Kind.SETTING_CHANGED, text="pacing turned on")
    happenings.record(Home.find(), Kind.SETTING_CHANGED, text="pacing turned off")
    changes = setting_changes(Workspace.open().refresh().ledger)
    assert [change.text for change in changes] == ["pacing turned off", "pacing turned on"]


def test_a_note_that_is_taken_up_twice_gives_one_row(tmp_path):
    home = Home.find()
    happenings.record(home, Kind.SETTING_CHANGED, text="pacing turned on")
    shutil.copytree(home.spool, tmp_path / "notes")
    Workspace.open().refresh()
    shutil.copytree(tmp_path / "notes", home.spool, dirs_exist_ok=True)
    assert len(setting_changes(Workspace.open().refresh().ledger)) == 1


def test_recording_does_not_fail_where_nothing_can_be_written(tmp_path):
    (tmp_path / "file").write_text("")
    home = Home(str(tmp_path / "file" / "state"))
    happenings.record(home, Kind.SETTING_CHANGED, text="pacing turned on")
    assert not os.path.exists(home.spool)


def test_many_notes_start_one_ingest_before_the_spool_passes_for_stuck(monkeypatch):
    started = []
    monkeypatch.setattr("pitboard.support.background.spawn", lambda home, *arguments: started.append(arguments))
    home = Home.find()
    for _ in range(300):
        happenings.record(home, Kind.HELD)
    assert [arguments[1] for arguments in started] == ["ingest"]
    assert ingest_health.stoppages(home) == []
