"""Following the dialogs of a plugin's session. No hook says that one has closed."""

from pitboard.alerts import attention, recording
from pitboard.control import processes
from pitboard.providers.interface import RunState
from pitboard.providers.plugin import Plugin
from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home


class Dialogs:
    def __init__(self, home: Home, provider: str, plugin: Plugin) -> None:
        self._home = home
        self._provider = provider
        self._plugin = plugin
        self.is_open = False
        self.provider_has_asked = False  # something of its own, since the last model call

    def poll(self) -> bool:
        """Take the state from the provider's registry, and return whether a dialog has just closed."""
        found, was_open = PROVIDERS[self._provider].running_as(self._plugin.root, self._plugin.pid), self.is_open
        if found and (found.state is RunState.WAITING) != was_open:
            self.changed(not was_open, found.waiting_for)
        return was_open and not self.is_open

    def changed(self, is_open: bool, waiting_for: str) -> None:
        has_closed, self.is_open = self.is_open and not is_open, is_open
        self.provider_has_asked |= self._plugin.shows_own_dialog(waiting_for)
        waits = self._plugin.waits(waiting_for)
        if not waits and not has_closed:
            return
        process = processes.load(self._home, self._plugin.pid)
        if not process:
            return
        known = attention.load(self._home, process.session)
        if waits:
            recording.waits(self._home, process, *waits)
        elif known.wants and known.wants.is_dialog:
            recording.goes_on(self._home, process, known.thread)
