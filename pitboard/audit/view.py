"""A review as a page, for the command and the monitor. It fits any width from 40 columns."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from pitboard.audit.costs import ASSUMED_CALLS, Expense
from pitboard.audit.patch import is_patched
from pitboard.audit.review import Priced, Review, review
from pitboard.audit.type_views import overview, type_page
from pitboard.ledger.workspace import Workspace
from pitboard.providers.definitions.findings import FAULTS
from pitboard.reports.layout import Column, FittedTable, heading, note
from pitboard.support.errors import PitboardError
from pitboard.support.text import count, dollars, one_line, plain, tokens

_LEADING, _LEADING_FAULTS, _OF_ONE_RULE = 6, 3, 2
_TYPES_IN_MONITOR = 12


def audit_page(workspace: Workspace, directory: Path) -> RenderableType:
    """The monitor's screen. It reads the ledger as it is, so give it a workspace that belongs to this thread."""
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
    """The few that matter, without letting one rule, or the faults, take every place."""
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
    extras = [count(len(found.warnings), "warning")] * bool(found.warnings)
    extras += [f"{found.silenced} silenced"] * bool(found.silenced)
    verdict = (count(len(found.findings), "finding"), "yellow") if found.findings else ("No findings", "green")
    return Text.assemble(verdict, f" in {read}", f" ({', '.join(extras)})." if extras else ".")


def _dollars(cost: Expense) -> str:
    """One launch often costs less than a cent, and the figure should still tell findings apart."""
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
