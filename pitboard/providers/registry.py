"""The providers that Pitboard knows. A new one is a parser, a package, and one entry here."""

import os
from collections.abc import Iterator, Mapping
from functools import cache

from pitboard.parsers.base import Format
from pitboard.providers.claude import ClaudeCode
from pitboard.providers.codex import Codex
from pitboard.providers.copilot import CopilotCli
from pitboard.providers.gemini import GeminiCli
from pitboard.providers.interface import Ability, Provider
from pitboard.providers.opencode import OpenCode

PROVIDERS: dict[str, Provider] = {
    provider.name: provider for provider in (ClaudeCode(), Codex(), OpenCode(), GeminiCli(), CopilotCli())
}
DEFAULT = next(iter(PROVIDERS.values()))  # meant wherever a released command or file names none


def able_to(ability: Ability) -> list[Provider]:
    return [provider for provider in PROVIDERS.values() if provider.can(ability)]


def in_use() -> list[Provider]:
    """Return the providers on this machine. Where there is none yet, the default stands for the one to come."""
    return [provider for provider in PROVIDERS.values() if provider.is_present()] or [DEFAULT]


def to_set_up() -> list[Provider]:
    """Return the providers that set-up covers.

    Naming a provider's home folder in the environment asks for it, even before that folder exists.
    """
    used = in_use()
    return [each for each in able_to(Ability.SETUP) if each in used or os.environ.get(each.home_variable)]


class _Formats(Mapping[str, Format]):
    """A provider's log format has the provider's name, so asking for one imports no other provider's parser."""

    def __init__(self) -> None:
        self._loaded: dict[str, Format] = {}

    def __getitem__(self, name: str) -> Format:
        if name not in self._loaded:
            found = []
            if name in PROVIDERS:
                found.append(PROVIDERS[name].log)
            elif name:
                found += self._captures()
            self._loaded.update((each.name, each) for each in found)
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        """Yield the formats' names. Captures come first: they embed records that would pass for a log's."""
        return iter([*(capture.name for capture in self._captures()), *PROVIDERS])

    def __len__(self) -> int:
        return len(self._captures()) + len(PROVIDERS)

    def _captures(self) -> list[Format]:
        return [capture for provider in PROVIDERS.values() for capture in provider.captures]


@cache
def formats() -> Mapping[str, Format]:
    return _Formats()


def model_label(model: str) -> str:
    """Return a model's name for people, from whichever provider knows it."""
    labels = (provider.model_label(model) for provider in PROVIDERS.values())
    return next(filter(None, labels), model or "unknown model")
