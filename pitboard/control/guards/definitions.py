"""The model and effort that a type of subagent is defined with."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pitboard.hook_context import Context
from pitboard.parsers.base import string

_INHERITING_BUILT_INS = ("general-purpose", "Explore", "Plan", "claude")
_FRONTMATTER_CHARACTERS = 1 << 16


class Definition(NamedTuple):
    model: str = ""
    effort: str = ""


def find(context: Context, agent_type: str) -> Definition | None:
    """None for one that we cannot see, such as a plugin's: it may name a model."""
    if agent_type in context.defined_agents:
        found: Definition | None = Definition(*context.defined_agents[agent_type])
    else:
        found = next(_in_files(context, agent_type), Definition() if agent_type in _INHERITING_BUILT_INS else None)
    return found._replace(model="") if found and found.model == "inherit" else found


def _folders(context: Context) -> Iterator[str]:
    """The nearest project's first, and the user's last."""
    folder = os.path.abspath(context.environment.get("CLAUDE_PROJECT_DIR") or string(context.payload.get("cwd")))
    while folder != context.environment.get("HOME"):
        yield os.path.join(folder, ".claude")
        if os.path.exists(os.path.join(folder, ".git")) or folder == (folder := os.path.dirname(folder)):
            break
    yield context.seat.root


def _in_files(context: Context, agent_type: str) -> Iterator[Definition]:
    for folder in _folders(context):
        for path in filter(os.path.isfile, glob.iglob(f"{glob.escape(folder)}/agents/**/*.md", recursive=True)):
            with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                if agent_type in (text := file.read(_FRONTMATTER_CHARACTERS)):
                    from pitboard.providers.claude.frontmatter import parse_frontmatter  # YAML is slow to import

                    if (front := parse_frontmatter(text)).text("name") == agent_type:
                        yield Definition(front.text("model"), front.text("effort"))
