"""Textual's command palette, made safe to close while a key or a click is still on its way."""

from textual import events, on
from textual.command import CommandPalette
from textual.message import Message
from textual.widgets import Input, OptionList


class Palette(CommandPalette):
    @on(events.Click)
    @on(Input.Changed)
    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _drop_if_closed(self, message: Message) -> None:
        """Drop what arrives too late. Textual would fill a list that is gone, or close the screen below."""
        if self not in self.app.screen_stack:
            message.prevent_default()
