"""Which way of rotating applies to a running agent, and why."""

from typing import NamedTuple

from pitboard.control import bridge_presence
from pitboard.control.rotation.state import Method
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.interface import Ability
from pitboard.providers.plugin import PROTOCOL, Audience
from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home
from pitboard.system import SYSTEM
from pitboard.system.interface import Untried


class MethodChoice(NamedTuple):
    method: Method
    why: str  # completes "because"
    audience: Audience | None = None  # where a plugin has said

    @property
    def words(self) -> str:
        return f"{'in place' if self.method is Method.IN_PLACE else 'in a new session'}, because {self.why}"

    @property
    def why_off(self) -> str:
        """Return the sentence that says that this method is off on this system, or "" if it is not."""
        return SYSTEM.why_off(Untried.NEW_SESSION) if self.method is Method.NEW_SESSION else ""


def method_for(home: Home, configured: str, process: AgentProcess) -> MethodChoice:
    """Choose the method for an agent. `configured` is the config's rotation.method."""
    provider = PROVIDERS[process.provider]
    if process.hosted:
        return MethodChoice(Method.NEW_SESSION, "the program that hosts it always starts one")
    if not provider.can(Ability.ROTATE_IN_PLACE):
        return MethodChoice(Method.NEW_SESSION, f"{provider.label} cannot replace a history")
    if configured == Method.NEW_SESSION:
        return MethodChoice(Method.NEW_SESSION, "rotation.method says so")
    if bridge := bridge_presence.alive(home, process.pid):
        if bridge.audience is Audience.NOBODY:
            return MethodChoice(Method.NEW_SESSION, "a single headless run ends with its turn", bridge.audience)
        return MethodChoice(Method.IN_PLACE, "its plugin is alive", bridge.audience)
    if not (bridge := bridge_presence.last_seen(home, process.pid)):
        return MethodChoice(Method.NEW_SESSION, provider.why_no_plugin(process.root))
    if bridge.protocol != PROTOCOL:
        cure = "after `pitboard setup`, type /reload-plugins in it"
        return MethodChoice(Method.NEW_SESSION, f"its plugin is of another version: {cure}")
    return MethodChoice(Method.NEW_SESSION, "its plugin has stopped")
