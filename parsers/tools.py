"""What tool calls and prompts are for, judged from their text. These are heuristics, shared by all formats."""

import re
from functools import cache
from zlib import crc32

from pitboard.parsers.events import PromptKind, ToolKind

_HALF = (1 << 31) - 1
_LAUNCHERS = (
    r"(?:(?:\w+=\S*|timeout \S+|time|sudo|npx|bunx|uvx|(?:uv|poetry|pdm|hatch) run|bundle exec|\S*python[\d.]* -m) +)*"
)
_CHECKS = (
    r"pytest|unittest|tox|nox|ruff check|mypy|pyright|ty check|flake8|pylint|jest|vitest|mocha|tsc|eslint|rspec|"
    r"phpunit|ctest|golangci-lint|shellcheck|playwright test|(?:cargo|go|dotnet|swift|mix|deno|mvnw?|gradlew?) "
    r"(?:test|check|clippy|build|vet|verify|nextest)|"
    r"(?:npm|pnpm|yarn|bun|make|just) (?:run )?(?:test|lint|check|typecheck|build|ci)"
)


@cache  # compiled on first use, which most hook runs never reach
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    return (
        re.compile(rf"(?:^|[;&|(\n]) *{_LAUNCHERS}(?:\S*/)?(?:{_CHECKS})\b"),
        re.compile(r"\bgit (?:revert|restore(?! --staged)|reset --hard|checkout (?:\S+ )?--) "),
        re.compile(
            r"\W*(?:no[,.!]|nope\b|wrong\b|stop\b|undo\b|revert\b|that'?s (?:not|wrong)|not what i|"
            r"i (?:already )?(?:said|told you)|you (?:forgot|missed|broke|already|didn'?t)|why did you)",
            re.IGNORECASE,
        ),
    )


def command_kind(command: str) -> ToolKind:
    check, revert, _ = _patterns()
    command = command[:600]
    if check.search(command):
        return ToolKind.CHECK
    return ToolKind.REVERT if "git " in command and revert.search(command + " ") else ToolKind.SHELL


def prompt_detail(prompt: str) -> PromptKind:
    if prompt.startswith("[Pitboard]"):
        return PromptKind.PITBOARD
    return PromptKind.CORRECTION if _patterns()[2].match(prompt[:80]) else PromptKind.PLAIN


def digest(payload: bytes) -> int:
    return (len(payload) & _HALF) << 31 | crc32(payload) & _HALF


def edit_digest(before: str, after: str) -> int:
    """The two texts' hashes side by side, so that an edit and its undoing can be matched without the texts."""
    return (crc32(before.encode()) & _HALF) << 31 | crc32(after.encode()) & _HALF


def undoing(edit: int) -> int:
    return (edit & _HALF) << 31 | edit >> 31
