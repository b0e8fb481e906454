"""What set-up says before it asks."""

import io
import json


def asked(pitboard, monkeypatch, answers, *flags, status=1):
    monkeypatch.setattr("sys.stdin", io.StringIO(answers))
    monkeypatch.setenv("COLUMNS", "80")
    return pitboard("setup", *flags, status=status)


def test_a_screenful_says_what_changes_and_why(pitboard, monkeypatch, claude):
    shown = asked(pitboard, monkeypatch, "n\n").partition("Make this change?")[0]
    assert len(shown.splitlines()) < 24 and "{" not in shown
    for words in ("Add the hooks. They", "Add the status line. It", "Add the permission. A", "Add the plugin. It"):
        assert words in shown
    assert str(claude / "settings.json") in shown and "variables" not in shown


def test_d_shows_the_diff_and_asks_again(pitboard, monkeypatch, claude):
    assert '+    "SessionStart": [' in asked(pitboard, monkeypatch, "d\n")
    assert not (claude / "settings.json").exists()
    assert asked(pitboard, monkeypatch, "d\ny\n", status=0).count("Make this change?") == 2
    assert (claude / "settings.json").exists()


def test_it_names_only_what_does_change(pitboard, monkeypatch, claude):
    pitboard("setup", "--yes", "--no-search")
    settings = json.loads((claude / "settings.json").read_text())
    del settings["hooks"]["SessionEnd"]
    (claude / "settings.json").write_text(json.dumps(settings))
    shown = asked(pitboard, monkeypatch, "", "--no-search")
    assert [line.partition(".")[0] for line in shown.splitlines() if line.startswith("  - ")] == [
        "  - Update the hooks"
    ]
    shown = asked(pitboard, monkeypatch, "", "--remove")
    assert "Take out Pitboard's plugin." in shown and "permission" not in shown
