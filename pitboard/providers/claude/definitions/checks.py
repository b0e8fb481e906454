"""The audit's checks that depend on how Claude Code reads a definition: its keys, tools, memory and scoped rules."""

import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from pitboard.providers.claude.definitions.parts import (
    EDITING,
    SCHEMA_BYTES,
    inherits_tools,
    listed_tools,
    schema_tokens,
)
from pitboard.providers.definitions.blocks import SENTENCE_END, Block, words
from pitboard.providers.definitions.documents import Document
from pitboard.providers.definitions.findings import Charge, Finding, did_you_mean, listing
from pitboard.providers.definitions.folders import Folders
from pitboard.providers.definitions.project import (
    AgentDefinition,
    Instruction,
    Part,
    Parts,
    Project,
    charges_for,
    tokens_at_launch,
)
from pitboard.support.text import count, one_line

_EVERYDAY = ("Read", "Edit", "Write", "Bash")
_NEVER = r"(?:never|do not|don[’']t|must not|may not|cannot|should not) (?:ever )?"
_END = r"(?: yourself| directly| at all)?(?=\s*(?:$|[.!;:—–]|- |, (?:only|just|you)\b))"
_CHANGE = r"(?:modify|edit|change|write|create|delete|touch|alter)"
_NO_CHANGES = re.compile(
    rf"{_NEVER}(?:{_CHANGE}(?:,? or |, |/)){{0,3}}(?:modify|edit|change|write|touch|alter)(?: or {_CHANGE})?(?: to)? "
    rf"(?:any |the )?(?:files?|(?:source )?code|anything){_END}|{_NEVER}make (?:any )?(?:changes|edits){_END}|"
    r"\byou(?: are|[’']re) (?:an? |strictly )?read-only\b|^read-only(?: agent)?(?=\s*(?:$|[.:—–]))",
    re.IGNORECASE,
)
_NO_COMMANDS = re.compile(rf"{_NEVER}(?:run|execute) (?:any )?(?:shell |bash )?commands{_END}", re.IGNORECASE)
_NO_TOOL = re.compile(
    rf"(?i:{_NEVER}(?:use|call) (?:the )?)([A-Z]\w+(?:(?:,? or |, |/)[A-Z]\w+){{0,5}})(?: tools?)?{_END}"
)
_EXCEPTION = re.compile(r"\b(?:unless|except|until|if|when|while|during|before|without|phase|step|mode)\b", re.I)
_USES = re.compile(r"\buse\b", re.IGNORECASE)
_WRITES_A_FILE = re.compile(r"\b(?:write|save|create|produce)s?\b[^.\n]{0,60}(?:\.md|\.json|\bto `|\bfile\b)", re.I)
_CHOICES = {
    "effort": ("low", "medium", "high", "xhigh", "max"),
    "memory": ("user", "project", "local"),
    "isolation": ("worktree", "remote"),
    "permissionMode": ("default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan"),
}
_COLOURS = ("red", "blue", "green", "yellow", "purple", "orange", "pink", "cyan")
_KEYS = (
    *_CHOICES,
    *("name", "description", "model", "color", "tools", "disallowedTools", "maxTurns", "skills", "mcpServers"),
    *("hooks", "background", "initialPrompt", "omitClaudeMd", "experimental", "autoCompactWindow", "observer"),
    "observerMessage",
)
_MODEL = re.compile(r"(?:sonnet|opus|haiku|fable|inherit|opusplan|best|default)(?:\[1m\])?$|.*(?:claude|arn:)", re.I)
COVERED = 0.6  # of a preference's words, in one block of the rules or of an agent
_PREFERENCE = re.compile(
    r"\b(?:prefers?|dislikes|(?:user|they) (?:wants?|likes?|hates?))\b|"
    r"(?:^|[:—–.] )\W*(?:always|never|don[’']t|do not|avoid)\b",
    re.IGNORECASE,
)
_FEEDBACK = re.compile(r"^ *type: *[\"']?feedback\b", re.MULTILINE)
_LINK = re.compile(r"\[[^\[\]]*\]\([^()]*\.md\)")
_COMMON = frozenset(words("the user prefers prefer wants likes always and for with use uses using not that this over"))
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


def check_grants(agent: AgentDefinition, parts: list[Part]) -> Iterator[Finding]:
    yield from (*_unlisted(agent, parts), *_contradictions(agent))


def _unlisted(agent: AgentDefinition, parts: list[Part]) -> Iterator[Finding]:
    if "tools" in agent.front.values:
        return
    spare, listed = (
        schema_tokens([tool for tool in agent.tools if tool not in _EVERYDAY]),
        tokens_at_launch(parts, "listing"),
    )
    message = (
        f"{agent.name} has no `tools` list, so it inherits the session's tools, MCP servers included: "
        f"~{spare + listed:,} tokens beyond {listing(list(_EVERYDAY))}."
    )
    charges = Charge(agent.name, spare, in_prefix=True), Charge(agent.name, listed)
    cure = "List what it needs, as in `tools: Read, Grep, Glob`."
    yield agent.finding("no-tools", agent.front.line("name"), message, cure, *charges)


def _statements(agent: AgentDefinition) -> Iterator[tuple[str, int]]:
    """Yield an agent's sentences that hold at all times."""
    prose = [(agent.front.text("description"), agent.front.line("description"))]
    for block in agent.document.blocks:
        if block.kind in ("paragraph", "item") and not _EXCEPTION.search(block.context):
            prose.append((block.wording, block.line))
    for text, line in prose:
        for sentence in SENTENCE_END.split(re.sub(r"[*`]", "", text)):
            if not _EXCEPTION.search(sentence):
                yield sentence, line


def _forbidden(sentence: str, has_report: bool, asked_for: set[str]) -> list[str]:
    if named := _NO_TOOL.search(sentence):
        return re.findall(r"[A-Z]\w+", named[1])
    if _NO_CHANGES.search(sentence):
        # An agent that must leave the code alone may still have a report to write.
        return [tool for tool in EDITING if tool not in asked_for and not (tool == "Write" and has_report)]
    return ["Bash"] if _NO_COMMANDS.search(sentence) and "Bash" not in asked_for else []


def _contradictions(agent: AgentDefinition) -> Iterator[Finding]:
    # What `memory:` grants has a finding of its own.
    allowed = [tool for tool in agent.tools if not (agent.memory_file and tool in ("Write", "Edit"))]
    statements = dict(_statements(agent))
    # A ban in one procedure is no contradiction if another part of the body asks for the tool.
    orders = [each for each in statements if not re.search(_NEVER, each, re.IGNORECASE)]
    asked_for = {tool for each in orders if _USES.search(each) for tool in re.findall(r"(?<=[ (])[A-Z]\w+", each)}
    has_report = any(map(_WRITES_A_FILE.search, orders))
    for sentence, line in statements.items():
        if tools := [tool for tool in _forbidden(sentence, has_report, asked_for) if tool in allowed]:
            allowed = [tool for tool in allowed if tool not in tools]
            message = f'{agent.name} is told "{one_line(sentence, 80)}", but it has {listing(tools)}.'
            cure = f"Leave {listing(tools)} out of `tools`. The list is enforced, and prose is not."
            charge = Charge(agent.name, schema_tokens(tools), in_prefix=True)
            yield agent.finding("tools-contradict-prose", line, message, cure, charge)


def check_keys(agent: AgentDefinition, longest_launch: int | None) -> Iterator[Finding]:
    for rule, key, problem, cure in (*_values(agent), *_tools(agent), *_keys(agent)):
        yield agent.finding(rule, agent.front.line(key), f"{agent.name}: {problem}.", cure)
    if agent.front.ends_mid_line:
        message = f"{agent.name}: three dashes end the frontmatter here, and the keys below become part of the body."
        yield agent.finding("invalid-frontmatter", agent.document.body_line, message, "Take the dashes out.")
    if "maxTurns" not in agent.front.values:
        message = f"{agent.name} has no `maxTurns`, so nothing stops a launch that is going nowhere."
        cure = "Add `maxTurns:` with about twice the calls that a good run takes."
        if longest_launch:
            cure += f" Its longest launch made {count(longest_launch, 'call')}."
        yield agent.finding("no-max-turns", agent.front.line("name"), message, cure)


def _values(agent: AgentDefinition) -> Iterator[tuple[str, str, str, str]]:
    front = agent.front
    for key, choices in _CHOICES.items():
        value = front.text(key)
        if value and value not in choices and not (key == "effort" and value.isdecimal()):
            yield "invalid-frontmatter", key, f"`{key}: {one_line(value, 40)}` is ignored", f"Use {_either(choices)}."
    if "maxTurns" in front.values and not re.fullmatch(r"0*[1-9][0-9]*", front.text("maxTurns")):
        yield "invalid-frontmatter", "maxTurns", "`maxTurns` is ignored", "Use a whole number from 1 up."
    if (model := front.text("model")) and not _MODEL.match(model):
        problem = f"`model: {one_line(model, 40)}` is no Claude model, and is sent to the API as it stands"
        yield "invalid-frontmatter", "model", problem, "Use sonnet, opus, haiku, fable, inherit or a full model id."
    if not re.fullmatch(r"[a-z0-9-]+", agent.name):
        yield "unknown-value", "name", "the name is outside the documented form", "Use lowercase letters and hyphens."
    if (colour := front.text("color")) and colour not in _COLOURS:
        yield "unknown-value", "color", f"{one_line(colour, 40)} is no known colour", f"Use {_either(_COLOURS)}."


def _either(choices: tuple[str, ...]) -> str:
    return f"{', '.join(choices[:-1])} or {choices[-1]}"


def _tools(agent: AgentDefinition) -> Iterator[tuple[str, str, str, str]]:
    if inherits_tools(agent.front):
        return
    if agent.front.values["tools"] == "":
        yield "invalid-frontmatter", "tools", "an empty `tools:` gives it no tools", "List them, or write `tools: []`."
    # Built-in tools come and go, but their names are always capitalised.
    names = agent.front.names("tools")
    strays = [name for name in names if not name[0].isupper() and not name.startswith("mcp__")]
    if strays:
        named = listing([one_line(name, 40) + did_you_mean(name, list(SCHEMA_BYTES)) for name in strays])
        outcome = ", so Claude Code refuses to launch it" if strays == names else ""
        is_fault = outcome or any(name.capitalize() in SCHEMA_BYTES for name in strays)
        cure = "Use the tools' exact names. Programs run through Bash, and MCP tools are mcp__server__tool."
        yield (
            "invalid-frontmatter" if is_fault else "unknown-value",
            "tools",
            f"no tool is named {named}{outcome}",
            cure,
        )


def _keys(agent: AgentDefinition) -> Iterator[tuple[str, str, str, str]]:
    if unknown := [key for key in agent.front.values if key not in _KEYS]:
        suggestions = dict.fromkeys(("allowed-tools", "allowedTools", "allowed_tools"), " (did you mean tools?)")
        named = listing(
            [one_line(key, 40) + (suggestions.get(key) or did_you_mean(key[:40], _KEYS)) for key in unknown]
        )
        yield "unknown-key", unknown[0], f"Claude Code 2.1.358 ignores {named}", "Mend the spelling, or delete it."


def check_agent_memory(agent: AgentDefinition, parts: list[Part]) -> Iterator[Finding]:
    if agent.memory_file:
        granted = [tool for tool in agent.tools if tool not in listed_tools(agent.front)]
        tokens = tokens_at_launch(parts, "memory") + schema_tokens(granted)
        message = f"`memory:` adds ~{tokens:,} tokens to each of {agent.name}'s calls"
        message += f", and grants {listing(granted)}, which `tools` leaves out." if granted else "."
        cure = "Remove it unless the agent must learn between launches. If it must, silence this rule in its file."
        charge = Charge(agent.name, tokens, in_prefix=True)
        yield agent.finding("agent-memory", agent.front.line("memory"), message, cure, charge)


def _stated(note: Document) -> list[Block]:
    prose = [block for block in note.blocks if block.kind in ("paragraph", "item", "step")]
    if _FEEDBACK.search(note.front.source):
        return prose[:1]  # the rest says why and how
    # A line of the index that links to a note is judged by that note.
    return [block for block in prose if _PREFERENCE.search(block.text) and not _LINK.search(block.text)]


def check_preferences(project: Project, notes: Path, index: Document | None) -> Iterator[Finding]:
    sources = [rule.blocks for rule in project.instructions] + [agent.document.blocks for agent in project.agents]
    for path in sorted(project.folders.reader.markdown_under(notes)):
        if not (note := project.folders.reader.read(path)):
            continue
        unshared = [block for block in _stated(note) if not _is_covered(block, sources)]
        if unshared:
            more = f" (and {len(unshared) - 1} more here)" if unshared[1:] else ""
            reach = "Subagents are never sent this note."
            if note is index:
                reach = (
                    "Subagents cannot count on it: some versions send them the top of this file, and others nothing."
                )
            message = f'"{one_line(unshared[0].text, 80)}"{more} is only in auto-memory. {reach}'
            cure = "Put it in CLAUDE.md, a rule, or the body of the agents that need it."
            yield Finding("memory-only-preference", note.path, unshared[0].line, message, cure)


def _is_covered(preference: Block, sources: list[list[Block]]) -> bool:
    telling = {word for word in preference.words if len(word) > 2 or not word.isascii()} - _COMMON
    needed = COVERED * len(telling)
    return any(len(telling.intersection(block.words)) >= needed for blocks in sources for block in blocks)


def check_scopes(project: Project, parts: Parts) -> Iterator[Finding]:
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
    if place.endswith("/"):
        return f"{place}**"
    return f"**/{place}" if place.startswith("*.") else place


def _declared(rule: Instruction) -> list[str]:
    """Return the pattern of files that a rule's opening says it is for."""
    opening = (block for block in rule.blocks[:2] if block.kind in ("heading", "paragraph"))
    return [_glob(found[1].rstrip(".")) for block in opening if (found := _DECLARED.search(block.text))][:1]


def _topic(rule: Instruction) -> list[str]:
    """Return the patterns of the language or framework in a rule's name or title."""
    title = next((block.text for block in rule.blocks[:1] if block.kind == "heading"), "")
    named = set(words(f"{rule.document.path.as_posix().rpartition('/rules/')[2]} {title}".replace("_", " ")))
    endings = next((endings for topics, endings in _TOPICS.items() if named & set(topics.split())), "")
    return [f"**/*.{ending}" for ending in endings.split()]


def _dominant(rule: Instruction, folders: Folders) -> list[str]:
    """Return the pattern of the folder or kind of file that most of a rule's statements name."""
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
