"""The bottom bar: the keys that matter now, as far as they fit."""

from typing import Protocol, runtime_checkable

from textual.app import ComposeResult
from textual.widgets import Footer
from textual.widgets._footer import FooterKey

_GAP = 2
_WAYS_OUT = ("back", "leave", "help")


@runtime_checkable
class ChoosesKeys(Protocol):
    def keys_now(self) -> dict[str, str]:
        """Return the label of each action that the bar should show. With none, it has every shown binding."""


class FittedFooter(Footer):
    """It leaves whole keys off rather than cut one, and always keeps the way back, or else help."""

    def __init__(self) -> None:
        super().__init__(show_command_palette=False, compact=True)

    def compose(self) -> ComposeResult:
        keys = self._chosen_keys() or [key for key in super().compose() if isinstance(key, FooterKey)]
        kept = next((key for action in _WAYS_OUT for key in keys if key.action == action), None)
        while sum(len(key.key_display) + 1 + len(key.description) + _GAP for key in keys) > self.app.size.width:
            keys.remove(keys[-2] if keys[-1] is kept and len(keys) > 1 else keys[-1])
        return keys

    def _chosen_keys(self) -> list[FooterKey]:
        """Return the keys that the screen names, if they work now."""
        wanted = self.screen.keys_now() if isinstance(self.screen, ChoosesKeys) else {}
        active = {each.binding.action: each.binding for each in reversed(self.screen.active_bindings.values())}
        keys = []
        for action, label in wanted.items():
            if action in active:
                binding = active[action]
                key = FooterKey(binding.key, self.app.get_key_display(binding), label, action, tooltip=binding.tooltip)
                keys.append(key)
        return keys

    def on_resize(self) -> None:
        self.bindings_changed(self.screen)


class GridFooter(Footer):
    """Every key, in as many rows as that takes: a dialog's keys are its choices."""

    def __init__(self) -> None:
        super().__init__(show_command_palette=False, compact=True)

    def compose(self) -> ComposeResult:
        yield from super().compose()
        self.styles.grid_size_columns = 2 if self.app.size.width < 64 else 4
