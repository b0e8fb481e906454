import itertools
import json
import os
import subprocess

import pytest

from pitboard.providers import keyboard
from pitboard.providers.claude.keyboard import ClaudeKeyboard, PromptBox, prompt_box
from pitboard.providers.live import GaveUp, Typed
from pitboard.terminals.mirror import Mirror
from pitboard.terminals.screen import View, foreground_obstacle
from pitboard.terminals.tmux import TmuxPane

RULE = "\x1b[38;5;244m" + "─" * 40 + "\x1b[39m"
DIALOG = f"{RULE}\n Bash command\n Do you want to proceed?\n ❯ 1. Yes\n   2. No"


def screen(box, hint="", footer="  ⏸ manual mode on"):
    return f"❯ an earlier prompt\n● Done.\n{hint}\n{RULE}\n{box}\n{RULE}\n{footer}\n\n"


@pytest.mark.parametrize(
    ("capture", "expected"),
    [
        (screen("❯\xa0\x1b[7m \x1b[0m"), ("", False)),
        (screen("❯\xa0draf\x1b[7mt\x1b[0m\n  more"), ("draft\nmore", False)),
        (screen("❯\xa0\n  below an empty line"), ("\nbelow an empty line", False)),
        (screen("❯\xa0\x1b[7mr\x1b[0;2mun the tests\x1b[0m"), ("", False)),
        (screen("❯\xa0\x1b[38;2;2;2;2mcoloured\x1b[39m"), ("coloured", False)),
        (screen("❯\xa0/clear \x1b[2m[name]\x1b[22m"), ("/clear", False)),
        (screen("❯\xa0", hint="  ◐ medium · draft stashed"), ("", True)),
        (screen("❯\xa0x", hint="● I stashed your changes.", footer="main · 2 stashed"), ("x", False)),
        (screen("!\xa0ls"), None),
        (screen("❯ 1. Yes"), None),
        (screen("❯\xa0") + DIALOG, None),
        (DIALOG, None),
        ("", None),
    ],
)
def test_the_prompt_box_reads_the_same_from_tmux_and_from_the_mirror(capture, expected):
    mirror = Mirror(30, 60)
    for byte in ("\x1b[>1u\x1b[?2026$p" + capture.replace("\n", "\r\n")).encode():
        mirror.feed(bytes([byte]))
    assert prompt_box(capture) == prompt_box(mirror.capture()) == (expected and PromptBox(*expected))


class Prompt:
    """Claude Code's prompt box, as it was seen to behave. Something may happen just before its nth look."""

    def __init__(self, text="", stash="", at_look=0, event=None):
        self.text, self.stash, self.at_look, self.event = text, stash, at_look, event
        self.looks, self.dialog, self.submitted, self.keys_to_dialog = 0, False, [], []

    def view(self):
        self.looks += 1
        if self.looks == self.at_look:
            self.event(self)
        return View(DIALOG if self.dialog else screen("❯\xa0" + self.text, "draft stashed" * bool(self.stash)))

    def press(self, key):
        if self.dialog:
            self.keys_to_dialog.append(key)
        elif key == "\x13":
            self.text, self.stash = ("", self.text) if self.text else (self.stash, "")
        elif key == "\x15":
            self.text = ""
        elif key == "\r":
            self.submitted.append(self.text)
            self.text, self.stash = self.stash, ""
        else:
            self.text += key

    paste = press

    def clear(self, typed=Typed.NOTHING, root="/nowhere"):
        """What it waits for, or what is left for the user to do."""
        keys = ClaudeKeyboard(self, root)
        try:
            return keys.obstacle(typed) or keys.clear(typed, lambda: True, lambda _: True)
        except GaveUp:
            return keys.take_back(lambda: True)


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    class Clock:
        monotonic, sleep = itertools.count().__next__, staticmethod(lambda _: None)

    monkeypatch.setattr(keyboard, "time", Clock)


def open_dialog(prompt):
    prompt.dialog = True


@pytest.mark.parametrize("event", [open_dialog, lambda prompt: prompt.press("+")], ids=["dialog", "typing"])
def test_whenever_something_happens_nothing_is_approved_submitted_or_lost(event):
    calm = Prompt()
    calm.clear()
    assert (calm.submitted, calm.text) == (["/clear"], "")
    for look in range(1, calm.looks + 1):
        prompt = Prompt(at_look=look, event=event)
        chores = prompt.clear()
        assert prompt.keys_to_dialog == [] and prompt.submitted == []
        assert prompt.dialog or "+" in prompt.text
        assert ("/clear" in prompt.text) <= ("delete any /clear" in (chores or ""))


def test_a_successor_does_not_paste_twice():
    prompt = Prompt("/clear")
    prompt.clear(Typed.COMMAND)
    assert (prompt.submitted, prompt.text) == (["/clear"], "")


@pytest.mark.parametrize(("text", "stash"), [("new", "old"), ("new", ""), ("", "old"), ("/clear", "")])
def test_a_draft_is_never_touched(text, stash):
    prompt = Prompt(text, stash)
    assert "draft" in prompt.clear()
    assert (prompt.text, prompt.stash, prompt.submitted) == (text, stash, [])


@pytest.mark.parametrize(
    ("context", "bindings", "types"),
    [
        ("Chat", {"enter": "chat:newline", "ctrl+s": "chat:submit"}, False),
        ("Chat", {"Return": None}, False),
        ("Global", {"ctrl+u ctrl+u": "app:exit"}, False),
        ("Chat", {"enter": "chat:submit", "ctrl+s": "chat:submit", "shift+enter": "chat:newline"}, True),
        ("Confirmation", {"enter": "confirm:no"}, True),
    ],
)
def test_nothing_is_typed_where_a_key_that_is_needed_has_another_job(tmp_path, context, bindings, types):
    saved = json.dumps({"bindings": [{"context": context, "bindings": bindings}]}, indent=2)
    (tmp_path / "keybindings.json").write_text(saved, encoding="utf-8-sig", newline="\r\n")
    prompt = Prompt()
    assert ("keybindings.json" in (prompt.clear(root=str(tmp_path)) or "")) != types
    assert (prompt.submitted, prompt.text) == (["/clear"] * types, "")


@pytest.mark.parametrize(
    ("flags", "waits_for"), [("1 0 0", "copy mode"), ("0 1 0", "synchronize"), ("0 0 1", "accept")]
)
def test_nothing_is_typed_into_a_pane_whose_keys_would_go_astray(monkeypatch, flags, waits_for):
    monkeypatch.setattr("pitboard.terminals.tmux.foreground_obstacle", lambda *_: "")
    monkeypatch.setattr(TmuxPane, "_run", lambda *_: f"/dev/pts/1 {flags} a title\n" + screen("❯\xa0"))
    assert waits_for in ClaudeKeyboard(TmuxPane("socket", "%0", 1), "/nowhere").obstacle(Typed.NOTHING)


@pytest.mark.parametrize("sequence", [b"\x1b[3K", b"\x1b[4J", b"\x1b[1;2;3;4H"])
def test_a_sequence_that_the_mirror_cannot_follow_costs_nothing_else(sequence):
    mirror = Mirror(3, 20)
    mirror.feed(sequence)
    mirror.feed(b"after")
    assert "after" in mirror.capture()


def test_a_terminal_opened_after_the_first_look_is_recognised():
    assert foreground_obstacle(os.getpid(), "/no/such/tty") is None
    master, slave = os.openpty()
    tty = os.ttyname(slave)
    with subprocess.Popen(["cat"], preexec_fn=lambda: os.login_tty(slave)) as program:
        try:
            assert foreground_obstacle(program.pid, tty) == ""
            assert foreground_obstacle(os.getpid(), tty) is None
        finally:
            program.kill()
            os.close(master)
            os.close(slave)
