"""Rules that load at every launch although only some files need them."""

import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

from pitboard.providers.definitions.blocks import words
from pitboard.providers.definitions.findings import Finding
from pitboard.providers.definitions.folders import Folders
from pitboard.providers.definitions.project import Instruction, Parts, Project, charges_for

FEWEST_TOKENS = 100
MOST_FILES = 0.6  # a rule for more of the source than this would load in nearly every task anyway
_OTHER_TOOLS_KEYS = ("globs", "glob", "path", "applyTo")
_TOPICS = {
    "python django flask fastapi": "py",
    "typescript": "ts tsx",
    "javascript": "js jsx",
    "react frontend web": "tsx jsx vue svelte css",
    "vue": "vue",
    "svelte": "svelte",
    "css scss tailwind": "css scss",
    "golang": "go",
    "rust": "rs",
    "java": "java",
    "kotlin": "kt",
    "swift swiftui": "swift",
    "ruby rails": "rb",
    "php laravel": "php",
    "csharp dotnet": "cs",
    "cpp": "cpp h",
    "dart flutter": "dart",
    "sql migrations": "sql",
    "terraform": "tf",
    "protobuf": "proto",
}
_SOURCE = tuple({f".{ending}" for endings in _TOPICS.values() for ending in endings.split()})
_PLACE = r"((?:[\w.-]+/)+(?:\*[\w*/.]*)?(?![\w/])|(?:\*\*/)?\*\.\w+)"
_DECLARED = re.compile(
    rf"\b(?:appl(?:y|ies)(?: only)? to|only (?:for|in|under)|when (?:editing|working|changing|writing|touching)|"
    rf"(?:rules|conventions) for)\b[^.\n]{{0,40}}?[\s`]{_PLACE}",
    re.IGNORECASE,
)
_MENTIONED = re.compile(r"(?<![\w/.-])((?:[\w-]+/){1,2})|(?<![\w/])(\*\.\w+)")


def check(project: Project, parts: Parts) -> Iterator[Finding]:
    for rule in project.at_launch:
        if rule.is_rule and (found := _diagnose(rule, project.folders)):
            line, cause, cure = found
            message = f"This rule (~{rule.tokens:,} tokens) loads at every launch: {cause}."
            charges = charges_for(parts, rule, rule.tokens)
            yield Finding("unscoped-rule", rule.document.path, line, message, cure, charges=charges)


def _diagnose(rule: Instruction, folders: Folders) -> tuple[int, str, str] | None:
    front = rule.document.front
    if front.error and "paths:" in front.source:
        return front.error_line, f"its `paths:` is lost in invalid YAML ({front.error})", "Quote each pattern."
    if "paths" in front.values or front.is_on("alwaysApply"):
        return None
    if key := next((key for key in _OTHER_TOOLS_KEYS if front.names(key)), None):
        return front.line(key), f"Claude Code ignores `{key}:`", "Rename the key to `paths:`."
    globs = _declared(rule) or (rule.tokens >= FEWEST_TOKENS and (_topic(rule) or _dominant(rule, folders)))
    if not globs or _share(globs, folders) > MOST_FILES:
        return None
    patterns = ", ".join(f'"{glob}"' for glob in globs)
    cure = f"Add frontmatter such as `paths: [{patterns}]`, and it loads once a matching file is read."
    return 1, f"it has no `paths:`, and seems to be only about {', '.join(globs)}", cure


def _glob(place: str) -> str:
    return f"{place}**" if place.endswith("/") else f"**/{place}" if place.startswith("*.") else place


def _declared(rule: Instruction) -> list[str]:
    """Its opening says which files it is for."""
    opening = (block for block in rule.blocks[:2] if block.kind in ("heading", "paragraph"))
    return [_glob(found[1].rstrip(".")) for block in opening if (found := _DECLARED.search(block.text))][:1]


def _topic(rule: Instruction) -> list[str]:
    """Its name or title is a language or a framework."""
    title = next((block.text for block in rule.blocks[:1] if block.kind == "heading"), "")
    named = set(words(f"{str(rule.document.path).rpartition('/rules/')[2]} {title}".replace("_", " ")))
    endings = next((endings for topics, endings in _TOPICS.items() if named & set(topics.split())), "")
    return [f"**/*.{ending}" for ending in endings.split()]


def _dominant(rule: Instruction, folders: Folders) -> list[str]:
    """Most of its statements name the same folder or kind of file."""
    statements = [block for block in rule.blocks if block.kind != "heading"]
    named = Counter(place for block in statements for place in sorted({*map("".join, _MENTIONED.findall(block.text))}))
    for place, mentions in named.most_common(1):
        if mentions >= max(2, len(statements) / 2) and (place[0] == "*" or (folders.directory / place).is_dir()):
            return [_glob(place)]
    return []


def _share(globs: list[str], folders: Folders) -> float:
    sources = [str(path.relative_to(folders.directory)) for path in folders.files if path.name.endswith(_SOURCE)]
    patterns = [glob.replace("**/", "") for glob in globs]
    return sum(any(fnmatchcase(path, pattern) for pattern in patterns) for path in sources) / max(1, len(sources))
