"""YAML frontmatter, accepted and refused as Claude Code accepts and refuses it."""

import json
import re

import yaml

from pitboard.providers.definitions.frontmatter import Frontmatter

# Claude Code ends the block at the first three dashes, even in the middle of a line.
_BLOCK = re.compile(r"---[ \t]*\n(.*?)---", re.DOTALL)
_ENTRY = re.compile(r"^([A-Za-z_-]+): +(\S.*)$", re.MULTILINE)
_NEEDS_QUOTES = re.compile(r"[{}\[\]*&#!|>%@`]|: ")


def parse_frontmatter(text: str) -> Frontmatter:
    if not (block := _BLOCK.match(text)):
        return Frontmatter()
    first_try = _load(block[0], block[1])
    if not first_try.error:
        return first_try
    # Claude Code tries once more with awkward values quoted, so `description: Use when: x` loads.
    return _load(block[0], _ENTRY.sub(_quote, block[1].replace("\t", "  ")))


def _load(source: str, text: str) -> Frontmatter:
    try:
        values = yaml.load(text, yaml.BaseLoader) or {}  # builds strings, lists and dicts only
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "scanning" in (error.context or "") else error.problem_mark
        return Frontmatter({}, source, str(error.problem), mark.line + 2 if mark else 1)
    except yaml.YAMLError:
        return Frontmatter({}, source, "it holds a control character")
    except RecursionError:
        return Frontmatter({}, source, "it is nested too deeply")
    if not isinstance(values, dict):
        return Frontmatter({}, source, "it is not a list of `key: value` lines", 2)
    return Frontmatter(values, source)


def _quote(entry: re.Match[str]) -> str:
    key, value = entry[1], entry[2].rstrip()
    is_quoted = value[0] in "'\"" and value[-1] == value[0]
    if is_quoted or not _NEEDS_QUOTES.search(value):
        return entry[0]
    return f"{key}: {json.dumps(value, ensure_ascii=False)}"
