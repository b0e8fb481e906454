"""What tool calls and prompts are for, judged from their text. These are heuristics, shared by all formats.

The patterns are compiled and difflib is imported only on first use, which most runs of a hook never reach.
"""

import re
from functools import lru_cache
from zlib import crc32

from pitboard.parsers.events import PromptKind, ToolKind
from pitboard.parsers.titles import OWN_OPENINGS

HANDOFF_MARKER = "<!-- pitboard handoff 1 "
TASK_LIST_TOOLS = (
    "TodoWrite",
    "TaskCreate",
    "TaskUpdate",
    "update_plan",
    "todowrite",
    "write_todos",
    "update_todo",
)
_EVERYDAY_NAMES = {
    **dict.fromkeys(("exec", "exec_command", "local_shell", "run_shell_command", "shell", "shell_command"), "Shell"),
    "apply_patch": "Patch",
}
_WRAPPERS = (
    r"(?:env|time|sudo|nice|npx|bunx|uvx|xvfb-run|xcrun|(?:uv|poetry|pdm|hatch|pipenv|pixi|rye|conda) run|"
    r"(?:bundle|pnpm|npm|yarn|mise) exec)"
)
# These may stand before a program: settings, and programs that only run another, with their options. Only the last
# word can be read in two ways, so the time to match a command grows no faster than its length.
LAUNCHERS = (
    r"(?:(?:\w+=(?:\"[^\"]*\"|'[^']*'|[^\s\"']*)|timeout \S+|"
    rf"{_WRAPPERS}(?: --?\w[\w-]*(?:=\S+| (?!{_WRAPPERS} |\w+=)[^\s-]\S*)??){{0,6}}(?: \S+@\S+)?(?: --)?|"
    r"docker(?:[ -]compose)? (?:run|exec)(?: -\S+){0,6} \S+|[\w./-]*python[\d.]* -m) +){0,6}"
)
# This matches a program that runs a project's own tasks, up to the task's name.
TASK_RUNNERS = (
    r"(?:npm|pnpm|yarn|bun|make|just|task|mise|turbo|nx|rake|composer|gradlew?|mvnw?|bazel)"
    r"(?: (?:--?\w[\w-]*(?:[= ][^\s-]\S*)??|workspace \S+|run|clean)){0,6} "
)
_CHECKS = (
    r"pytest|unittest|tox|nox|ruff (?:check|format)|mypy|pyright|ty check|flake8|pylint|jest|vitest|mocha|tsc|eslint|"
    r"rspec|rubocop|phpunit|phpstan|ctest|golangci-lint|staticcheck|shellcheck|swiftlint|xcodebuild|pre-commit run|"
    r"biome (?:check|lint)|playwright test|node --test|cmake --build|"
    r"(?:cargo(?: \+\S+)?|go|dotnet|swift|mix|deno|zig|flutter|dart|rails|cabal|stack) "
    r"(?:test|check|clippy|build|vet|verify|nextest|compile|lint|analyze)|"
    rf"{TASK_RUNNERS}(?:[\w:-]*[:-])?(?:tests?|lint|check|typecheck|build|ci|verify|spec|e2e|compile)"
)
_CHECK_COMMAND = rf"(?:^|[;&|(\n]) *{LAUNCHERS}(?:\S*/)?(?:{_CHECKS})\b"
_REVERT_COMMAND = r"\bgit (?:revert|restore(?! --staged)|reset --hard|checkout (?:\S+ )?--) "
_CORRECTION = (
    r"(?i)\W*(?:no[,.!]|nope\b|wrong\b|stop\b|undo\b|revert\b|that'?s (?:not|wrong)|not what i|"
    r"i (?:already )?(?:said|told you)|you (?:forgot|missed|broke|already|didn'?t)|why did you)"
)
_COMMAND_START = 600  # characters that decide a command's kind
_PROMPT_START = 80  # characters that decide whether a prompt is a correction
_LONGEST_COMPARED = 200_000
_DIFF_HEADER_LINES = 3
# A digest is two halves of this many bits, so that it fits in one of SQLite's integers.
_HALF_BITS = 31
_HALF = (1 << _HALF_BITS) - 1


def plainly(tool: str) -> str:
    """Return a tool's name for the screen, with whatever follows it: `Shell ls` for `exec_command ls`."""
    name, gap, rest = tool.partition(" ")
    if name.startswith("mcp__"):
        name = name.removeprefix("mcp__").replace("__", ":", 1)
    return _EVERYDAY_NAMES.get(name, name) + gap + rest


def command_kind(command: str) -> ToolKind:
    """Tell whether a shell command checks work, reverts it or does something else."""
    return _kind_by_start(command[:_COMMAND_START])


@lru_cache(maxsize=2048)  # Agents run the same checks again and again.
def _kind_by_start(command: str) -> ToolKind:
    if re.search(_CHECK_COMMAND, command):
        return ToolKind.CHECK
    if "git " in command and re.search(_REVERT_COMMAND, command + " "):
        return ToolKind.REVERT
    return ToolKind.SHELL


def prompt_detail(prompt: str) -> PromptKind:
    """Tell whether a prompt is Pitboard's own, a correction or neither."""
    if prompt.startswith(OWN_OPENINGS):
        return PromptKind.PITBOARD
    if re.match(_CORRECTION, prompt[:_PROMPT_START]):
        return PromptKind.CORRECTION
    return PromptKind.PLAIN


def digest(payload: bytes) -> int:
    """Return a payload's length and hash side by side."""
    return (len(payload) & _HALF) << _HALF_BITS | (crc32(payload) & _HALF)


def edit_digest(before: str, after: str) -> int:
    """Return the two texts' hashes side by side, so that an edit and its undoing can be matched without the texts."""
    return (crc32(before.encode()) & _HALF) << _HALF_BITS | (crc32(after.encode()) & _HALF)


def undoing(edit: int) -> int:
    """Return the digest of the edit that would undo this one."""
    return (edit & _HALF) << _HALF_BITS | (edit >> _HALF_BITS)


def diff(before: str, after: str) -> str:
    """Return a unified diff without a header. Texts that are too long to compare are shown as wholly replaced."""
    from difflib import unified_diff

    old = before.splitlines()
    new = after.splitlines()
    if len(before) + len(after) > _LONGEST_COMPARED:
        return "\n".join([f"-{line}" for line in old] + [f"+{line}" for line in new])
    lines = list(unified_diff(old, new, lineterm=""))[_DIFF_HEADER_LINES:]
    # The line numbers would count from the start of the snippet, not of the file.
    return "\n".join("@@" if line.startswith("@@") else line for line in lines)
