"""What Pitboard asks of a coding tool. Hooks import every provider, so each imports its parts only on use."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from enum import Enum, StrEnum
from typing import TYPE_CHECKING, NamedTuple

from pitboard.parsers.base import Format, Json
from pitboard.parsers.events import Events
from pitboard.parsers.titles import RESUME_WORDS
from pitboard.support.errors import PitboardError
from pitboard.support.files import names_in, real_path
from pitboard.support.processes import ProcessId

if TYPE_CHECKING:
    from pathlib import Path

    from pitboard.providers.definitions.project import Project
    from pitboard.providers.hooks import Hooks
    from pitboard.providers.levers import Levers
    from pitboard.providers.live import LiveAgents
    from pitboard.providers.loaded import Loaded
    from pitboard.providers.plugin import Plugin
    from pitboard.providers.setup import Setup


class Ability(Enum):
    """What works for a provider beyond reading its logs. The values are for people."""

    HOOKS = "tells Pitboard what it is doing"
    ROTATE = "can be rotated while it runs"
    ROTATE_IN_PLACE = "can be rotated in place, by a plugin"
    HOLD = "can be made to wait before a call"
    PLAN_METER = "has a plan meter"
    GUARDS = "can be guarded"
    AUDIT = "has definitions to audit"
    SETUP = "has files that set-up changes"
    TELEMETRY = "reports its calls over OTLP"


class RunState(StrEnum):
    WORKING = "working"
    WAITING = "waiting"  # for the user's answer to a dialog
    IDLE = "idle"
    BACKGROUND = "background"  # idle, but for a background command
    UNKNOWN = ""


class RunningSession(NamedTuple):
    """What a running session says of itself."""

    session: str
    process: ProcessId
    state: RunState
    waiting_for: str = ""
    cwd: str = ""
    name: str = ""
    name_is_chosen: bool = False
    interactive: bool = True
    updated: float = 0
    wants_permission: bool = False  # as opposed to showing a menu that the user opened


class AutoCompaction(NamedTuple):
    """How a provider summarises a full conversation by itself."""

    setting: str  # what lowers its window, with {window} for the size
    default_window: int  # or the model's own, if that is smaller
    reserve: int  # it acts this far below the window
    summary_tokens: int
    idle_from: int  # From this context on, it also compacts an idle session just before a long cache expires.


def resume_prompt(file: str) -> str:
    return f"{RESUME_WORDS} {file} and read all of it first."


class Provider(ABC):
    name: str  # as `--agent` and the ledger spell it
    label: str
    abilities: frozenset[Ability] = frozenset()
    home_variable: str
    default_homes: tuple[str, ...]
    log_folders: tuple[str, ...]  # under a home; "" is the home itself, without its subfolders
    home_files: tuple[str, ...] = ()  # other files of a home that its parser reads
    registry_folder = ""  # under a home: where running sessions register
    cache_lifetimes: tuple[int, int] | None = None  # seconds for a plain write and for a long one, if it says
    auto_compaction: AutoCompaction | None = None
    assumed_read_weight: float | None = None  # on its plans, where that is thought to differ from the price list

    def can(self, ability: Ability) -> bool:
        return ability in self.abilities

    @property
    @abstractmethod
    def log(self) -> Format:
        """Return the format of the files in `log_folders`. It has the provider's name."""

    @property
    def captures(self) -> tuple[Format, ...]:
        """Return the formats that it keeps in no folder of its own: they are read from wherever the user saved them."""
        return ()

    @abstractmethod
    def resume_command(self, path: str) -> list[str]:
        """Return the command that starts it on the handoff in that file, if possible without a dialog."""

    def homes(self) -> list[str]:
        """Return its home folders, from the environment, or else its defaults."""
        named = [part for part in os.environ.get(self.home_variable, "").split(",") if part.strip()]
        return [real_path(path) for path in named or self.default_homes]

    def is_home(self, folder: str) -> bool:
        """Tell whether a folder that the user named has its layout."""
        return any(os.path.isdir(os.path.join(folder, name)) for name in self.log_folders)

    def log_places(self, home: str) -> list[str]:
        """Return the folders and files to read."""
        return [os.path.join(home, name) for name in (*self.log_folders, *self.home_files)]

    def sessions_held_open(self, home: str) -> list[str]:
        """Return the ids of the sessions whose logs it keeps open. Each id is part of its log's name."""
        return []

    def unread_sessions(self, home: str) -> PitboardError | None:
        """Return the fault, if a home has sessions in a form that Pitboard does not read."""
        return None

    def is_present(self) -> bool:
        """Tell whether it has been run on this machine, or could be."""
        from shutil import which

        return any(map(names_in, self.homes())) or bool(which(self.name))

    @property
    def setup(self) -> "Setup":
        """Return its set-up. This needs `Ability.SETUP`."""
        raise NotImplementedError

    def levers(self, root: str) -> "Levers":
        """Return the settings of that home folder which change its use. This needs `Ability.SETUP`.

        Raise PitboardError if they cannot be read.
        """
        raise NotImplementedError

    @property
    def hooks(self) -> "Hooks":
        """Return the reader of its hooks. This needs `Ability.HOOKS`."""
        raise NotImplementedError

    @property
    def live(self) -> "LiveAgents":
        """Return the means to act on its running agents. This needs `Ability.ROTATE`."""
        raise NotImplementedError

    def plugin(self, environment: Mapping[str, str]) -> "Plugin":
        """Return its plugin, in the process that the plugin started. This needs `Ability.ROTATE_IN_PLACE`."""
        raise NotImplementedError

    def why_no_plugin(self, root: str) -> str:
        """Say why a session's plugin has never been heard. This needs `Ability.ROTATE_IN_PLACE`."""
        raise NotImplementedError

    def read_telemetry(self, export: Json, events: Events) -> int:
        """Add its own calls in an OTLP logs export, and count its malformed events. This needs `Ability.TELEMETRY`."""
        raise NotImplementedError

    @property
    def cure_for_uncounted(self) -> str:
        """Return what helps when its logs have replies without counts."""
        return "Its model's server sent no usage. Have the server report that, which helps later calls only."

    def prune_state(self) -> None:  # noqa: B027
        """Remove what Pitboard keeps about its sessions that have ended, if it keeps anything."""

    def compacts_at(self, root: str, window: int, context: int) -> int | None:
        """Return the context at which it compacts by itself under that home's settings, or None if it is not known to.

        `context` is the size that the conversation has reached without being compacted.
        """
        return None

    def running(self, root: str) -> Iterator[RunningSession]:
        """Dead and remote ones too: an entry survives a kill, and travels with a synced folder."""
        return iter(())

    def running_as(self, root: str, pid: int) -> RunningSession | None:
        return None

    def definitions(self, directory: "Path") -> "Project":
        """Return what it loads when it starts in this directory. This needs `Ability.AUDIT`."""
        raise NotImplementedError

    def loaded_at_start(self, path: str, root: str) -> list["Loaded"]:
        """Return what this log shows every call to have carried, or nothing if the log is gone.

        This needs `Ability.AUDIT`.
        """
        return []

    def model_label(self, model: str) -> str:
        """Return a short name for one of its own models, or ""."""
        return ""
