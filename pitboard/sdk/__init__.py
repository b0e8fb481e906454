"""The whole public Python API, which is for Agent SDK hosts. docs/sdk.md describes it.

`BoundedClient` and `Rotated` need the `sdk` extra, so each name is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pitboard.support.errors import PitboardError, extra_cure
from pitboard.system import SYSTEM
from pitboard.system.interface import Untried

if TYPE_CHECKING:
    from pitboard.sdk.client import BoundedClient
    from pitboard.sdk.meter import Meter
    from pitboard.sdk.rotation_driver import Rotated

__all__ = ["BoundedClient", "Meter", "PitboardError", "Rotated"]
_MODULES = {"BoundedClient": "client", "Rotated": "rotation_driver", "Meter": "meter"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "BoundedClient" and SYSTEM.why_off(Untried.BOUNDED_CLIENT):
        raise ImportError(f"{SYSTEM.why_off(Untried.BOUNDED_CLIENT)} It runs under WSL.")
    try:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name != "claude_agent_sdk":
            raise
        raise ImportError(f"{name} needs the Claude Agent SDK. {extra_cure('sdk')}") from None
