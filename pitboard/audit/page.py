"""A review as a page, for the command and the monitor. It fits any width from 40 columns."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from pitboard.audit.costs import ASSUMED_CALLS, Expense
from pitboard.audit.evidence import Load
from pitboard.audit.patch import is_patched
from pitboard.audit.review import Priced, Review, review
from pitboard.audit.sections import FLAG_TOKENS, TARGET_TOKENS, Section
from pitboard.ledger.workspace import Workspace
from pitboard.providers.definitions.findings import FAULTS
from pitboard.providers.definitions.project import Kind
from pitboard.providers.registry import model_label
from pitboard.reports.layout import Cell, Column, FittedTable, heading, note
from pitboard.support.errors import PitboardError
from pitboard.support.text import UNKNOWN, as_prefix, count, dollars, one_line, percent, plain, tokens

_MOST_ROWS = 12
_CACHED = {"launches": "launches", "turns": "turns only", "on demand": "on demand"}
_IN_ORDER: dict[Column, tuple[Kind, ...]] = {
    Column("tools", 3): ("tools",),
    Column("body", 5): ("body",),
    Column("memory", 1): ("memory",),
    Column("rules", 4): ("rules", "auto-memory"),
    Column("skills", 2): ("skill",),
    Column("other", 0): ("harness", "listing"),
}
_SHARES = (Column("keep", 3), Column("move", 2), Column("delete", 1))
_LEADING, _LEADING_FAULTS, _OF_ONE_RULE = 6, 3, 2
_TYPES_IN_MONITOR = 12


def _estimate(amount: int | None) -> str:
    if amount is None:
        return UNKNOWN
    return f"~{tokens(amount)}" if amount else "-"


def _shares(section: Section) -> list[str]:
    parts = (section.keep, section.move, section.delete)
    return [percent(100 * part / section.tokens) if part else "-" for part in parts]


def _table(columns: tuple[Column, ...], rows: list[list[Cell]], everything: bool) -> Iterator[RenderableType]:
    yield FittedTable(columns, rows if everything else rows[:_MOST_ROWS])
    if not everything and rows[_MOST_ROWS:]:
        yield note(f"and {len(rows) - _MOST_ROWS} more")


def overview(found: Review, everything: bool) -> Iterator[RenderableType]:
    yield heading("Tokens at launch, in the order sent")
    rows: list[list[Cell]] = []
    for load, _ in found.types:
        unknown = () if load.is_complete else ("tools", "body")
        sizes = [None if kinds[0] in unknown else load.tokens(*kinds) for kinds in _IN_ORDER.values()]
        rows.append([load.name, *map(_estimate, (*sizes, None if unknown else load.tokens()))])
    yield from _table((Column("agent type"), *_IN_ORDER, Column("total", 6)), rows, everything)
    yield note("Tools, body and memory are cached across launches of one type; rules and skills across turns only.")
    yield from _measured(found, everything)
    yield from _bodies(found, everything)


def _measured(found: Review, everything: bool) -> Iterator[RenderableType]:
    rows: list[list[Cell]] = []
    for load, spend in found.types:
        if usage := load.usage:
            first_call = map(tokens, (usage.first_call_tokens, usage.first_call_cache_read))
            rows.append(
                [load.name, f"{len(usage.launches):,}", f"{len(usage.calls):,}", *first_call, dollars(spend.usd)]
            )
    if rows:
        yield heading("Measured")
        columns = (Column("launches", 4), Column("calls", 2), Column("first call", 3), Column("from cache", 1))
        yield from _table((Column("agent type"), *columns, Column("a week", 5)), rows, everything)


def _bodies(found: Review, everything: bool) -> Iterator[RenderableType]:
    rows: list[list[Cell]] = []
    for agent, split in sorted(found.evidence.splits.items(), key=lambda pair: -pair[0].document.tokens):
        size = agent.document.tokens
        colour = ""
        if size > FLAG_TOKENS:
            colour = "red"
        elif size > TARGET_TOKENS:
            colour = "yellow"
        rows.append([agent.name, Text(_estimate(size), colour), *_shares(split.whole), _estimate(split.whole.keep)])
    if rows:
        yield heading("Bodies, split by heuristics")
        yield from _table((Column("agent"), Column("now", 5), *_SHARES, Column("trimmed", 4)), rows, everything)
        yield note("Keep persona and judgment, move data and procedure out, and delete what the rules already say.")


def _short(found: Review, path: str) -> str:
    """Return a path without the project's folder.

    A narrow table cuts a name's end, so the start must tell files apart.
    """
    return path.removeprefix(as_prefix(str(found.project.folders.project_folder)))


def type_page(found: Review, load: Load) -> RenderableType:
    rows = [[_short(found, part.label), _estimate(part.tokens), _CACHED[part.cached]] for part in load.parts]
    columns = (Column("loads, in order"), Column("tokens", 2), Column("cached for", 1, left=True))
    parts: list[RenderableType] = [
        heading(one_line(f"{load.name} · {model_label(load.model)}")),
        FittedTable(columns, rows, ["at launch", _estimate(load.tokens() if load.is_complete else None), ""]),
    ]
    if usage := load.usage:
        launches = len(usage.launches)
        parts.append(
            Text(
                f"\nMeasured: {launches:,} {'launch' if launches == 1 else 'launches'} and "
                f"{count(len(usage.calls), 'call')}. The median first call held {tokens(usage.first_call_tokens)} "
                f"tokens and read {tokens(usage.first_call_cache_read)} from the cache."
            )
        )
        reads = [[found.project.folders.label(path), str(n)] for path, n in usage.start_up_reads.most_common(8)]
        parts += [FittedTable((Column("read at start-up"), Column("launches")), reads)] if reads else []
    if load.agent and (split := found.evidence.splits[load.agent]).sections:
        rows = [[s.title, str(s.line), _estimate(s.tokens), s.verdict, *_shares(s)] for s in split.sections]
        whole = ["body", "", _estimate(split.whole.tokens), "", *_shares(split.whole)]
        columns_of_sections = (
            Column("section"),
            Column("line", 4),
            Column("tokens", 5),
            Column("verdict", 6),
            *_SHARES,
        )
        parts += [Text(), FittedTable(columns_of_sections, rows, whole)]
        parts.append(note(f"By heuristic, {_estimate(split.whole.keep)} tokens would be left after trimming."))
    return Group(*parts)


def audit_page(workspace: Workspace, directory: Path) -> RenderableType:
    """Build the monitor's screen. It reads the ledger as it is, so give it a workspace that belongs to this thread."""
    try:
        found = review(workspace, directory)
    except PitboardError as error:
        return Text(plain(str(error)), "red")
    details = [] if _is_empty(found) else [type_page(found, load) for load, _ in found.types[:_TYPES_IN_MONITOR]]
    return Group(summary_page(found), *details)


def summary_page(found: Review, everything: bool = False) -> RenderableType:
    title = Text(f"Audit of {one_line(str(found.project.folders.directory))}", "bold")
    if _is_empty(found):
        return Group(
            title, note("Nothing to audit: no CLAUDE.md, .claude/rules or .claude/agents here or for the user.")
        )
    shown = found.findings if everything else _leading(found.findings)
    parts: list[RenderableType] = [title, _tally(found), *(_entries(found, shown))]
    if len(shown) < len(found.findings):
        parts += [heading("All findings, by rule"), _by_rule(found)]
    if everything or len(found.warnings) <= _OF_ONE_RULE:
        parts += _entries(found, [Priced(warning, None) for warning in found.warnings], "dim")
    parts += overview(found, everything)
    if everything:
        parts += [type_page(found, load) for load, _ in found.types]
    return Group(*parts, note("\n" + "\n".join(_notes(found, everything))))


def one_type_page(found: Review) -> RenderableType:
    warnings = _entries(found, [Priced(warning, None) for warning in found.warnings], "dim")
    return Group(type_page(found, found.types[0][0]), *_entries(found, found.findings), *warnings)


def _is_empty(found: Review) -> bool:
    return not (found.project.instructions or found.project.agents or found.findings)


def _leading(findings: list[Priced]) -> list[Priced]:
    """Return the few findings that matter, without letting one rule, or the faults, take every place."""
    if len(findings) <= _LEADING:
        return findings
    leading: list[Priced] = []
    for priced in findings:
        rules = [finding.rule for finding, _ in leading]
        is_crowded = priced.finding.rule in FAULTS and len(leading) >= _LEADING_FAULTS
        if len(leading) < _LEADING and rules.count(priced.finding.rule) < _OF_ONE_RULE and not is_crowded:
            leading.append(priced)
    return leading


def _tally(found: Review) -> Text:
    project = found.project
    read = f"{count(len(project.agents), 'agent')} and {count(len(project.instructions), 'instruction file')}"
    extras = [count(len(found.warnings), "warning")] if found.warnings else []
    if found.silenced:
        extras.append(f"{found.silenced} silenced")
    verdict = (count(len(found.findings), "finding"), "yellow") if found.findings else ("No findings", "green")
    return Text.assemble(verdict, f" in {read}", f" ({', '.join(extras)})." if extras else ".")


def _dollars(cost: Expense) -> str:
    """Format a cost. One launch often costs less than a cent, and the figure should still tell findings apart."""
    if cost.usd and cost.usd < 0.01:
        return f"~${cost.usd:.4f}" if cost.usd >= 0.0001 else "<$0.0001"
    return dollars(cost.usd, estimated=True)


def _cost_text(cost: Expense) -> str:
    figures = f"{_dollars(cost)} and ~{tokens(cost.tokens)} tokens a {cost.per}"
    return figures if cost.is_own else f"Adds no tokens itself; the agent uses {figures}"


def _entries(found: Review, findings: list[Priced], style: str = "") -> Iterator[RenderableType]:
    for finding, cost in findings:
        place = f"{one_line(found.project.folders.label(finding.path), 400)}:{finding.line}"
        colour = style or ("bold red" if finding.rule in FAULTS else "bold yellow")
        yield Text.assemble("\n", (finding.rule, colour), "  ", (place, "cyan"))
        lines = [Text(one_line(finding.message, 1000))]
        if cost and finding.rule not in FAULTS:
            lines.append(Text(_cost_text(cost), "bold" if cost.is_own else "dim"))
        in_diff = " (in --diff)" if is_patched(found.project, finding) else ""
        lines.append(Text.assemble(("Cure: ", "green"), one_line(finding.cure, 20_000), (in_diff, "green")))
        yield Padding(Group(*lines), (0, 0, 0, 2), expand=False)


def _by_rule(found: Review) -> FittedTable:
    rows = []
    for rule, number in Counter(finding.rule for finding, _ in found.findings).items():
        cost = next(cost for finding, cost in found.findings if finding.rule == rule)
        dearest = f"{_dollars(cost)} a {cost.per}" if cost and cost.is_own else ""
        rows.append([rule, str(number), dearest])
    return FittedTable((Column("rule"), Column("found", 2), Column("dearest", 1)), rows)


def _notes(found: Review, everything: bool) -> Iterator[str]:
    history = found.history
    if history.first and history.last:
        first, last = (time.strftime("%Y-%m-%d", time.localtime(at)) for at in (history.first, history.last))
        yield f"Weekly figures come from this project's calls, {first} to {last}."
    yield f"Where a type has no history, a launch is taken as {ASSUMED_CALLS} calls from a cold cache."
    yield "~ is an estimate. Dollars are at API prices. Findings overlap, so their costs do not add up."
    if not everything:
        yield "`pitboard audit --all` lists everything, and `--type NAME` explains one agent type."
