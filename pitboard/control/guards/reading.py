"""Whether a tool call shows a file, which the agent may be about to edit. In doubt it does."""

import re

from pitboard.parsers.base import Json, string

_VIEWER = re.compile(r"(?:\S*/)?(?:cat|bat|nl|head|tail|sed|awk|less|more)\s|git show \S*:")
_BEFORE_THE_PROGRAM = re.compile(r"^(?:[\s({]|(?:do|then|else|sudo|command)\s|\w+=\S*\s)+")
_READING_TOOL = re.compile(r"(?i)read|file|view|open|(?:^|_)cat(?:_|$)")


def shows_a_file(tool: str, arguments: Json) -> bool:
    if tool != "Bash":
        return bool(_READING_TOOL.search(tool.rpartition("__")[2]))
    # Only a pipeline's first program reads files: `pytest | tail` shows none.
    pipelines = re.split(r"&&|\|\||[;\n]", string(arguments.get("command"))[:10_000])
    programs = (_BEFORE_THE_PROGRAM.sub("", pipeline) for pipeline in pipelines)
    return any(_VIEWER.match(program) and not _writes(program) for program in programs) or any(
        re.search(r"(?:xargs|-exec) (?:\S+ ){0,3}?cat\b", pipeline) for pipeline in pipelines
    )


def _writes(pipeline: str) -> bool:
    return bool(re.match(r"cat\s*(?:>|<<)|sed -i", pipeline))
