"""The providers that Pitboard knows. A new one is a parser, a package, and one entry here."""

import os
from functools import cache

from pitboard.parsers.base import Format
from pitboard.providers.claude import ClaudeCode
from pitboard.providers.codex import Codex
from pitboard.providers.interface import Ability, Provider

PROVIDERS: dict[str, Provider] = {provider.name: provider for provider in (ClaudeCode(), Codex())}
DEFAULT = next(iter(PROVIDERS.values()))  # meant wherever a released command or file names none


def able_to(ability: Ability) -> list[Provider]:
    return [provider for provider in PROVIDERS.values() if provider.can(ability)]


def in_use() -> list[Provider]:
    """Those on this machine. Where there is none yet, the default stands for the one to come."""
    return [provider for provider in PROVIDERS.values() if provider.is_present()] or [DEFAULT]


def to_set_up() -> list[Provider]:
    """Naming a provider's home folder in the environment asks for it, even before that folder exists."""
    used = in_use()
    return [each for each in able_to(Ability.SETUP) if each in used or os.environ.get(each.home_variable)]


@cache
def formats() -> dict[str, Format]:
    """Captures come first: they embed records that would pass for a log's."""
    captures = [capture for provider in PROVIDERS.values() for capture in provider.captures]
    return {each.name: each for each in (*captures, *(provider.log for provider in PROVIDERS.values()))}


def model_label(model: str) -> str:
    """A model's name for people, from whichever provider knows it."""
    labels = (provider.model_label(model) for provider in PROVIDERS.values())
    return next(filter(None, labels), model or "unknown model")
