"""The settings of a provider's own that change what it uses. Each is given as data, for the caller to write."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pitboard.parsers.base import Json


class CheaperModel(NamedTuple):
    """One step down from a model. The price table and the provider's settings both know `own` and `name`."""

    own: str
    own_label: str
    name: str
    label: str


class Levers(ABC):
    """For one home folder. A setting is empty where the provider has none, or where it would do nothing."""

    file: str  # the settings file, which is JSON or TOML by its name

    @abstractmethod
    def cheaper_than(self, model: str) -> CheaperModel | None:
        """Return the next cheaper model that is fit to lead a task, if there is one."""

    @abstractmethod
    def default_model(self, step: CheaperModel) -> Json:
        """Return the setting that makes the cheaper model the default."""

    @abstractmethod
    def high_effort(self, models: list[str]) -> Json:
        """Return the setting that brings these models down to high effort. They are named as in the price table."""

    @abstractmethod
    def normal_speed(self) -> Json:
        """Return the setting that switches fast mode off."""

    def long_cache(self) -> Json:
        """Return the setting that asks for the 1-hour cache."""
        return {}

    def compaction_window(self) -> int | None:
        """Return the window for auto-compaction that the user has chosen, if any."""
        return None

    def compaction(self, window: int) -> Json:
        """Return the setting that has it compact in a smaller window."""
        return {}

    def output_hooks(self) -> Json:
        """Return the entries that the output guard needs, beyond those that set-up has installed."""
        return {}

    def deferrable_tools(self, log: str) -> dict[str, int]:
        """Return the built-in tools that this log shows every call to carry, and that could be deferred, by size."""
        return {}

    def can_defer_tools(self) -> bool:
        """Return whether the plugin that is installed can defer tools."""
        return False
