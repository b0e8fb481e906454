"""What a check reports. Rule names are stable: teams put them in CI and in comments."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from pitboard.providers.definitions.blocks import Block

# Something that its author expects to load or apply does not. These are listed first, whatever they cost.
FAULTS = (
    "invalid-agent",
    "invalid-frontmatter",
    "duplicate-name",
    "missing-skill",
    "dead-link",
    "unreadable-file",
)
# Providers add keys and values in most releases, so these never fail a run.
WARNINGS = ("unknown-key", "unknown-value")
RULES = (
    *FAULTS,
    "skipped-import",
    "import-cycle",
    "redundant-read",
    "shared-read",
    "repeats-rules",
    "repeated-text",
    "long-body",
    "long-preload",
    "long-claude-md",
    "long-description",
    "unscoped-rule",
    "vague-description",
    "no-tools",
    "tools-contradict-prose",
    "no-max-turns",
    "heavy-model",
    "heavy-effort",
    "agent-memory",
    "memory-only-preference",
    "unused-mcp-server",
    "unused-skill",
    "unused-plugin",
    "unused-agent",
    "unused-memory",
    *WARNINGS,
)


@dataclass(frozen=True)
class Charge:
    """What one agent type carries on each call of a launch because of a finding."""

    agent: str
    tokens: int
    in_prefix: bool = False  # in the tools or system prompt, which launches of one type share
    read: Path | None = None  # the tokens arrive through a Read of this file
    extra_calls: float = 0  # that the Read takes; reads that can go out together share one


@dataclass(frozen=True)
class Finding:
    rule: str
    path: Path
    line: int
    message: str
    cure: str
    agent: str = ""
    charges: tuple[Charge, ...] = ()
    lighter_model: str = ""  # the cost is the difference from this model's price
    removable: tuple[Block, ...] = ()  # these can go with no change of meaning
    spent: tuple[int, float] | None = None  # tokens and dollars, where they were measured over the history


def did_you_mean(word: str, known: tuple[str, ...] | list[str]) -> str:
    by_spelling = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_spelling, 1, 0.75)
    return f" (did you mean {by_spelling[close[0]]}?)" if close else ""


def unknown_rule(name: str) -> str:
    return f"no audit rule is named {name!r}" + (did_you_mean(name, RULES) or f"; the rules are {', '.join(RULES)}")


def listing(names: list[str], most: int = 3) -> str:
    """Join names as "a, b and c" or "a, b, c and 4 more"."""
    shown = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
