"""What is loaded on every call, and was never used."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pitboard.providers.definitions.findings import Finding, listing
from pitboard.providers.definitions.project import MAIN
from pitboard.providers.loaded import LoadedKind
from pitboard.reports.coverage import moment
from pitboard.reports.unused import DAYS, UnusedInProject, UnusedItem, setting_for
from pitboard.support.text import count, dollars, tokens

_NEVER = {
    LoadedKind.MCP_SERVER: "none of its tools was called",
    LoadedKind.SKILL: "none was invoked",
    LoadedKind.PLUGIN: "none of its skills, agents or tools was used",
    LoadedKind.AGENT: "none was launched",
    LoadedKind.MEMORY: "no memory file was read or written",
}
_MIND = {
    LoadedKind.SKILL: " You can still invoke each with its slash command.",
    LoadedKind.PLUGIN: " That switches its hooks off too.",
    LoadedKind.MEMORY: " The agent then no longer sees the index's own lines.",
}


def check(unused: UnusedInProject | None, directory: Path) -> Iterator[Finding]:
    """Skills and agents are many and small, so each of those kinds makes one finding."""
    if not unused:
        return
    groups: dict[tuple[LoadedKind, str], list[UnusedItem]] = defaultdict(list)
    for item in unused.items:
        kind = item.loaded.kind
        groups[kind, "" if kind in (LoadedKind.SKILL, LoadedKind.AGENT) else item.loaded.name].append(item)
    for (kind, name), items in groups.items():
        names, cost = listing([item.loaded.name for item in items], 5), sum(item.cost for item in items)
        what = f"The {kind.label} {name}" if name else f"{count(len(items), kind.label)} ({names})"
        file = items[0].loaded.settings_file
        size = tokens(sum(item.tokens for item in items))
        yield Finding(
            rule=f"unused-{kind}",
            path=directory / file,
            line=1,
            message=f"{what} added ~{size} tokens to each call, and {_NEVER[kind]}."
            f" That cost {dollars(cost, True)} in the {DAYS} days to {moment(unused.until)[:10]}.",
            cure=f"Add {setting_for(items)} to {file}.{_MIND.get(kind, '')}",
            agent=MAIN,
            spent=(sum(item.tokens * item.calls for item in items), cost),
        )
