"""Nothing is typed unless the title proves the thread and the box is empty. The screens are Codex 0.177's."""

import pytest

from pitboard.providers.codex.keyboard import CodexKeyboard
from pitboard.providers.live import GaveUp, Typed
from pitboard.terminals.screen import View

THREAD, OTHER = "01a2b4b0-22e6-7572-8966-efe2f41f5545", "01a2b4b0-4c8b-7a82-9c3a-ce85e208dc5a"
TITLE = f"Mend the parser | project | {THREAD[:29]}..."
RULE = "\x1b[38;5;244m" + "─" * 60
DIALOG = "  Would you like to run the following command?\n  $ touch x\n\x1b[1;7m› 1. Yes, proceed (y)\n\x1b[0m  2. No"


def screen(line):
    return f"• done\n{RULE}\n{line}\n{RULE}\n\x1b[39m  GPT-6.3-Astra default · ~/project\n  ? for shortcuts\n"


def box(text):
    return screen(f"\x1b[1m\x1b[39m›\x1b[0m {text}")


EMPTY = box("\x1b[2mAsk Codex to do anything\x1b[0m")


class Pane:
    def __init__(self, capture=EMPTY, title=TITLE, after_paste=None):
        self.shown, self.after_paste, self.keys = View(capture, "", title), after_paste, []

    def view(self):
        return self.shown

    def paste(self, text):
        self.keys.append(text)
        self.shown = self.after_paste or self.shown._replace(capture=box(text))

    def press(self, key):
        self.keys.append(key)


@pytest.fixture
def keyboard(tmp_path, monkeypatch):
    monkeypatch.setattr("pitboard.providers.keyboard._REDRAW_SECONDS", 0)
    return lambda pane: CodexKeyboard(pane, str(tmp_path), THREAD)


def clear(keyboard):
    keyboard.clear(Typed.NOTHING, lambda: True, lambda _: True)


def test_an_empty_box_of_the_right_thread_is_cleared(keyboard):
    pane = Pane()
    assert keyboard(pane).obstacle(Typed.NOTHING) == ""
    clear(keyboard(pane))
    assert pane.keys == ["/clear", "\r"]


@pytest.mark.parametrize(
    ("pane", "awaited"),
    [
        (Pane(box("half a thought")), "draft"),
        (Pane(box("")), "draft"),
        (Pane(box("\n  second line")), "draft"),
        (Pane(box("[Image #1]")), "draft"),
        (Pane(screen("!")), "prompt box"),
        (Pane(DIALOG), "prompt box"),
        (Pane(EMPTY + DIALOG), "prompt box"),
        (Pane(title="Mend the parser | project"), "this thread"),
        (Pane(title=f"project | {OTHER[:29]}..."), "this thread"),
        (Pane(title=f"Look at {THREAD} | project | {OTHER[:29]}..."), "this thread"),
    ],
)
def test_anything_else_is_waited_for(keyboard, pane, awaited):
    assert awaited in keyboard(pane).obstacle(Typed.NOTHING)
    with pytest.raises(GaveUp):
        clear(keyboard(pane))
    assert pane.keys == []


@pytest.mark.parametrize(
    "then", [View(DIALOG, "", TITLE), View(box("/clearx"), "", TITLE), View(box("/clear"), "", OTHER)]
)
def test_enter_is_not_pressed_if_the_pane_changes_after_the_paste(keyboard, then):
    with pytest.raises(GaveUp):
        clear(keyboard(pane := Pane(after_paste=then)))
    assert "delete" in keyboard(pane).take_back(lambda: True)
    assert pane.keys == ["/clear"]


def test_a_prompt_is_sent_though_the_box_wraps_it_but_never_after_a_draft(keyboard):
    keyboard(pane := Pane(after_paste=View(box("Carry on with\n  the task."), "", TITLE))).send(
        "Carry on with the task."
    )
    assert pane.keys == ["Carry on with the task.", "\r"]
    with pytest.raises(GaveUp):
        keyboard(pane := Pane(box("mine"))).send("Carry on.")
    assert pane.keys == []


def test_a_keymap_in_which_enter_does_not_send_leaves_the_clear_to_the_user(keyboard, tmp_path):
    (tmp_path / "config.toml").write_text('tui.keymap.composer.submit = ["ctrl-j"]')
    assert "you to run /clear" in keyboard(Pane()).obstacle(Typed.NOTHING)
