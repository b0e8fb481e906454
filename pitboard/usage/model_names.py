"""What a model's id says: its name in the price table, its family, and any surcharge for a region or a tier."""

import re
from collections.abc import Iterable

from pitboard.parsers.events import FLEX

US_ONLY_FACTOR = 1.1  # also what Bedrock adds for keeping a call in any one region
_FLEX_FACTOR = 0.5
_FIRST_WITH_REGIONAL_PRICE = [4, 5]
_CLAUDE_FAMILIES = ("opus", "sonnet", "haiku", "fable", "mythos")
_NEWEST_VERSION = [100]
_LONGEST = 300  # characters of an id


def canonical(model: str) -> str:
    """Return the table's name for a model, without its date, `[1m]`, or a cloud's or a gateway's additions."""
    name = model[:_LONGEST].lower()
    name = re.sub(r"^.*(?:anthropic[./]|openai/|google/|[-./:_](?=claude-|gpt-\d|gemini-\d))", "", name)
    name = re.sub(r"\[.*|@.*|(?:-v\d+)?:(?:\d+$|\d+:|flex|thinking|beta|nitro|floor).*|-v\d+$|-thinking$", "", name)
    name = re.sub(r"-(?:\d{8}|\d{4}-\d\d-\d\d|latest)$", "", name).replace(".", "-")
    if name.startswith("gemini-"):
        name = re.sub(r"-(?:preview.*|exp.*|00\d)$", "", name).replace("-0-", "-")
    return re.sub(r"^claude-([\d-]+)-([a-z]+)$", r"claude-\2-\1", name).removesuffix("-0")


def family(model: str) -> str:
    """Return the model's name without its version, such as opus, gpt-mini or gemini-flash."""
    name = canonical(model)
    for word in _CLAUDE_FAMILIES:
        if word in name:
            return word
    line, _ = _line_and_version(name)
    return line


def is_among(model: str, named: str) -> bool:
    """Return whether a limit on the `named` model or family concerns this model. One that names none concerns all."""
    return not named or canonical(named) in (canonical(model), family(model))


def earlier_version(name: str, known: Iterable[str]) -> str:
    """Return the latest known model of which this name is plainly a newer version, or "" if there is none."""
    line, version = _line_and_version(name)
    if name in _CLAUDE_FAMILIES:  # An alias means the family's newest model.
        line = f"claude-{name}"
        version = _NEWEST_VERSION
    return _latest_up_to(line, version, known)


def newest_version(name: str, known: Iterable[str]) -> str:
    """Return the latest known version of this model, or "" if there is none."""
    line, _ = _line_and_version(name)
    return _latest_up_to(line, _NEWEST_VERSION, known)


def _latest_up_to(line: str, version: list[int], known: Iterable[str]) -> str:
    earlier = []
    for other in known:
        other_line, other_version = _line_and_version(other)
        if other_line == line and other_version and other_version <= version:
            earlier.append((other_version, other))
    return max(earlier)[1] if earlier else ""


def _line_and_version(name: str) -> tuple[str, list[int]]:
    """Split a name into its words and its small numbers. The Codex builds of a model cost what the model does."""
    parts = [part for part in name.split("-") if part != "codex"]
    numbers = [part for part in parts if re.fullmatch(r"[0-9]{1,2}", part)]
    return "-".join(part for part in parts if part not in numbers), [int(part) for part in numbers]


def surcharge(model: str) -> float:
    """Return the factor for the id's tier or region. Bedrock's `global.` profiles and older models have none."""
    if model.endswith(FLEX):
        return _FLEX_FACTOR
    is_regional = re.search(r"(?:^|/)(?!global\.)[a-z-]{2,6}\.anthropic\.", model[:_LONGEST].lower())
    if is_regional and _line_and_version(canonical(model))[1] >= _FIRST_WITH_REGIONAL_PRICE:
        return US_ONLY_FACTOR
    return 1
