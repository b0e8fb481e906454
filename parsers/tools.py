"""What tool calls and prompts are for, judged from their text. These are heuristics, shared by all formats."""

import re
from functools import cache, lru_cache
from zlib import crc32

from pitboard.parsers.events import PromptKind, ToolKind

HANDOFF_MARKER = "<!-- pitboard handoff 1 "
_HALF = (1 << 31) - 1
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
# What may stand before a program: settings, and programs that only run another, with their options. No word can be
# read in two ways but the last, so that a long command takes no longer than its length.
LAUNCHERS = (
    r"(?:(?:\w+=(?:\"[^\"]*\"|'[^']*'|[^\s\"']*)|timeout \S+|"
    rf"{_WRAPPERS}(?: --?\w[\w-]*(?:=\S+| (?!{_WRAPPERS} |\w+=)[^\s-]\S*)??){{0,6}}(?: \S+@\S+)?(?: --)?|"
    r"docker(?:[ -]compose)? (?:run|exec)(?: -\S+){0,6} \S+|[\w./-]*python[\d.]* -m) +){0,6}"
)
# Programs that run a project's own tasks, up to the task's name.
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
_LONGEST_COMPARED = 200_000


@cache  # compiled on first use, which most hook runs never reach
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    return (
        re.compile(rf"(?:^|[;&|(\n]) *{LAUNCHERS}(?:\S*/)?(?:{_CHECKS})\b"),
        re.compile(r"\bgit (?:revert|restore(?! --staged)|reset --hard|checkout (?:\S+ )?--) "),
        re.compile(
            r"\W*(?:no[,.!]|nope\b|wrong\b|stop\b|undo\b|revert\b|that'?s (?:not|wrong)|not what i|"
            r"i (?:already )?(?:said|told you)|you (?:forgot|missed|broke|already|didn'?t)|why did you)",
            re.IGNORECASE,
        ),
    )


def plainly(tool: str) -> str:
    """A tool's name for the screen, with whatever follows it: `Shell ls` for `exec_command ls`."""
    name, gap, rest = tool.partition(" ")
    if name.startswith("mcp__"):
        name = name.removeprefix("mcp__").replace("__", ":", 1)
    return _EVERYDAY_NAMES.get(name, name) + gap + rest


def command_kind(command: str) -> ToolKind:
    return _kind_by_start(command[:600])


@lru_cache(maxsize=2048)  # agents run the same checks again and again
def _kind_by_start(command: str) -> ToolKind:
    check, revert, _ = _patterns()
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


def diff(before: str, after: str) -> str:
    from difflib import unified_diff

    old, new = before.splitlines(), after.splitlines()
    if len(before) + len(after) > _LONGEST_COMPARED:
        return "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])
    # The line numbers would count from the start of the snippet, not of the file.
    return "\n".join("@@" if line[:2] == "@@" else line for line in list(unified_diff(old, new, lineterm=""))[3:])
