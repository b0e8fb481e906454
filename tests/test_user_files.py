import os

import pytest

from pitboard.support import user_files


def test_a_link_stays_a_link_and_its_file_keeps_its_permissions(tmp_path):
    kept, link = tmp_path / "dotfile", tmp_path / "settings.json"
    kept.write_text("old")
    kept.chmod(0o666)
    link.symlink_to(kept)
    user_files.write(str(link), b"new")
    assert link.is_symlink() and kept.read_text() == "new"
    assert kept.stat().st_mode & 0o777 == 0o666


def test_a_read_only_file_is_left_as_it_is(tmp_path, monkeypatch):
    file = tmp_path / "settings.json"
    file.write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write to any file.
    with pytest.raises(PermissionError, match="read-only"):
        user_files.write(str(file), b"new")
    assert file.read_text() == "old"
