"""Reading, editing, copying and saving a handoff."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import TextArea

from pitboard.board import actions
from pitboard.board.model import AgentView
from pitboard.handoff import note, store
from pitboard.handoff.compose import extract
from pitboard.handoff.fit import fit
from pitboard.support.text import plain
from pitboard.tui.drawing import agent as pieces
from pitboard.tui.drawing.lines import Line, clip, span, wrap
from pitboard.tui.screens.page import Page
from pitboard.tui.widgets.outline import outline

_EDIT = Binding("e", "edit", "edit", tooltip="Edit the handoff")
_COPY = Binding("c", "copy", "copy", tooltip="Copy it through the terminal (OSC 52)")
_SAVE = Binding("s,ctrl+s", "save", "save", tooltip="Save it, for `pitboard resume`")
_LEAVE = Binding("escape", "leave", "back", tooltip="Leave the editor, then the screen; edits are saved")


class HandoffScreen(Page):
    """Edits are never dropped: leaving saves them."""

    def __init__(self, agent: AgentView) -> None:
        super().__init__()
        self.agent = agent
        self.path = self.fault = ""
        self._text = self._saved = ""
        self._editor: TextArea | None = None
        self._outline = outline("Reading…")

    @property
    def text(self) -> str:
        return self._editor.text if self._editor else self._text

    @property
    def text_to_save(self) -> str:
        return self.text

    @property
    def remark(self) -> str:
        raise NotImplementedError

    def open_text(self, text: str, path: str = "") -> None:
        self._text = self._saved = plain(text)
        self.path, self.fault = path, ""
        self.redraw()

    def open_file(self, path: str) -> None:
        self.load(lambda _: store.read(path).render(), lambda text: self.open_text(text, path), self.failed)

    def failed(self, error: Exception) -> None:
        self._text = self._saved = self.path = ""
        self.fault = str(error)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self._editor and action in ("edit", "copy", "approve", "cancel_rotation"):
            return False  # their keys type
        return bool(self._text) or action not in ("edit", "copy", "save", "approve")

    def draw_top(self, width: int) -> list[Line]:
        title = clip([span("Editing " if self._editor else "Handoff ", "bold cyan"), *pieces.name(self.agent)], width)
        return [title, *wrap("esc ends editing" if self._editor else self.remark, width, "dim")]

    def make_page(self) -> Widget:
        return VerticalScroll(self._outline, id="page")

    def redraw(self) -> None:
        super().redraw()
        rows = (row for row in self._text.split("\n") if not row.startswith((note.MARKER, "# Handoff")))
        shown = plain(self.fault) or "\n".join(rows)
        self._outline.set_class(bool(self.fault), "fault")
        if shown != self._outline.source:
            self._outline.update(shown)

    async def action_edit(self) -> None:
        self._editor = TextArea(self._text, compact=True)
        await self.mount(self._editor, after=self.page)
        self.page.display = False
        self._editor.move_cursor((2 if self._text.startswith(note.MARKER) else 0, 0))  # below the title
        self.set_focus(self._editor)
        self.redraw()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.text)
        self.say("Copied, if your terminal allows it (in tmux: set-clipboard on). If not, s saves it.")

    def action_save(self) -> None:
        with self.acting():
            self.save()

    def save(self) -> None:
        home = self.monitor.workspace.home
        self.path = self.path or store.save(home, note.parse(self.text_to_save))
        store.overwrite(self.path, self.text_to_save)
        store.keep(home, self.path)
        self._saved = self.text
        self.top.redraw()
        self.say(f"Saved as {self.path}", seconds=10)

    def save_edits(self) -> None:
        if self.text != self._saved:
            self.save()

    def before_quitting(self) -> None:
        self.save_edits()

    def action_leave(self) -> None:
        if self._editor:
            self._text, editor, self._editor = self._editor.text, self._editor, None
            editor.remove()
            self.page.display = True
            self.set_focus(self.page)
            self.call_after_refresh(self.redraw)
            return
        with self.acting():
            self.save_edits()
            self.action_back()


class ExtractedHandoff(HandoffScreen):
    BINDINGS: ClassVar[list[BindingType]] = [_EDIT, _COPY, _SAVE, _LEAVE]

    def __init__(self, agent: AgentView, goal: str = "") -> None:
        super().__init__(agent)
        self._goal = goal
        self._whole = self._fitted = ""

    def on_mount(self) -> None:
        session = self.agent.id
        if not self._goal and (saved := store.saved_since(self.monitor.workspace.home, session, self.agent.last_at)):
            self.open_file(saved)  # with the user's edits, and nothing has happened since
            return
        self.load(lambda workspace: extract(workspace.ledger, session, self._goal), self._extracted, self.failed)

    def _extracted(self, handoff: note.Note) -> None:
        self.open_text(fit(handoff))
        self._whole, self._fitted = handoff.render(), self.text

    @property
    def text_to_save(self) -> str:
        """Return the handoff to save. What shows is trimmed to fit; unless it was edited, the disk gets the whole."""
        return self._whole if self.text == self._fitted else self.text

    @property
    def remark(self) -> str:
        why = f"No live rotation: {self.agent.cannot_rotate} " if self.agent.cannot_rotate else ""
        return why + ("Saved. " if self.path else "Save this, and ") + "`pitboard resume` goes on from it."


class HandoffUnderReview(HandoffScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "approve", "rotate", tooltip="Go ahead with this handoff"),
        _EDIT,
        Binding("x", "cancel_rotation", "cancel", tooltip="Call off the rotation"),
        _COPY,
        _LEAVE,
    ]

    def on_mount(self) -> None:
        self.open_file(self.agent.rotation.handoff if self.agent.rotation else "")

    @property
    def remark(self) -> str:
        return "The rotation waits for your review."

    def action_approve(self) -> None:
        with self.acting():
            actions.approve(self.monitor.workspace.home, self.agent.id, self.text)
            self.action_back()

    def action_cancel_rotation(self) -> None:
        with self.acting():
            self.save_edits()
            actions.cancel(self.monitor.workspace.home, self.agent.id)
            self.action_back()


class SavedHandoffs(HandoffScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "earlier", "earlier", tooltip="The handoff of the rotation before"),
        _COPY,
        _LEAVE,
    ]
    _number = 0

    def on_mount(self) -> None:
        self.action_earlier()

    @property
    def remark(self) -> str:
        return f"Rotation {self._number + 1} of {len(self.agent.links)}: {self.agent.links[self._number].handoff}"

    def action_earlier(self) -> None:
        self._number = (self._number - 1) % len(self.agent.links)
        self.open_file(self.agent.links[self._number].handoff)
