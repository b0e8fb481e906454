"""The model for a conversation that began from a handoff. It is set on each request, and so is never saved."""

from pitboard.control import processes
from pitboard.control.rotation.state import Rotation
from pitboard.providers.hooks import ModelChoice
from pitboard.providers.plugin import Plugin
from pitboard.support import config
from pitboard.support.home import Home


class Router:
    def __init__(self, home: Home, plugin: Plugin) -> None:
        self._home, self._plugin = home, plugin
        self._choice = ModelChoice()
        self._own_model = ""  # the session's, when the route was chosen

    def choose(self, rotation: Rotation | None, own_model: str) -> str:
        """Choose the model for a fresh conversation, which has no cache to lose, and return the choice in words."""
        self._choice, self._own_model = ModelChoice(), own_model
        if not rotation:
            return ""
        routing = config.load(self._home.config_file).guards.routing
        if not routing.enabled:
            return ""
        from pitboard.control.guards import work_kinds

        process, named = processes.load(self._home, self._plugin.pid), self._plugin.named()
        if named.model or (process and process.model_named):
            return ""
        if not (route := work_kinds.for_handoff(routing, rotation.handoff)):
            return ""
        # Naming its own family again could swap its version or its window.
        model = "" if work_kinds.is_a(route.choice.model, own_model) else route.choice.model
        self._choice = ModelChoice(model, "" if named.effort else route.choice.effort)
        return f"routed to {self._choice.words} for {route.work}" if self._choice.words else ""

    def route(self, own_model: str) -> dict[str, str] | None:
        if any(self._choice):
            process = processes.load(self._home, self._plugin.pid)
            if own_model != self._own_model or (process and process.model_named):
                self._choice = ModelChoice()  # the user has picked one since
        return {key: value for key, value in self._choice._asdict().items() if value} or None
