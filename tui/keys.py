"""The keys of a screen, as `?` and the command palette list them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from textual import actions
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen

THIS_SCREEN = "This screen"
THE_AGENT = "The agent"
ROTATING = "Rotating"
PACING = "Pacing"
REPORTS = "Where the plan went"
ANYWHERE = "Anywhere"
AGENT_GROUPS = (THE_AGENT, ROTATING, PACING)
# These are names of actions. Any other action is in THIS_SCREEN.
_GROUPS = {
    THE_AGENT: ("open", "go_to", "mark_seen", "snooze"),
    ROTATING: ("hand_off", "cancel_rotation", "undo_rotation", "automatic", "open_handoff", "continue_elsewhere"),
    PACING: ("hold", "priority", "task_budget", "switch_pacing"),
    REPORTS: ("report", "timeline"),
    ANYWHERE: ("switch_theme", "quit", "help"),
}


class DescribedKey(NamedTuple):
    binding: Binding
    owner: DOMNode  # the widget, screen or app that answers it

    @property
    def is_usable(self) -> bool:
        _, name, parameters = actions.parse(self.binding.action)
        return bool(self.owner.check_action(name, parameters))

    async def run(self) -> None:
        """Do what the key does, unless its screen has closed since the key was chosen."""
        if self.owner.is_attached:
            await self.owner.app.run_action(self.binding.action, self.owner)

    @property
    def group(self) -> str:
        _, name, _ = actions.parse(self.binding.action)
        return next((group for group, names in _GROUPS.items() if name in names), THIS_SCREEN)


def described_keys(screen: Screen[Any]) -> Iterator[DescribedKey]:
    """Yield each key that has a tooltip. The focused widget's hides the screen's, and that hides the app's."""
    taken: set[str] = set()
    for owner in (screen.focused, screen, screen.app):
        if owner is None:
            continue
        for binding in _bindings_of(owner):
            keys = binding.key.split(",")
            if binding.tooltip and keys[0] not in taken:
                yield DescribedKey(binding, owner)
            if binding.tooltip or owner is screen:
                taken.update(keys)


def _bindings_of(node: DOMNode) -> Iterator[Binding]:
    """Yield Pitboard's own bindings, as they were declared. Textual's merged ones have lost their order."""
    for kind in type(node).__mro__:
        if kind.__module__.startswith("pitboard."):
            yield from vars(kind).get("BINDINGS", ())
