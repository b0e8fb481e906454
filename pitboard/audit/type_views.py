"""Tables of what agent types load, what they were measured to use, and how their bodies split."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.audit.loads import Load
from pitboard.audit.review import Review
from pitboard.audit.sections import FLAG_TOKENS, TARGET_TOKENS, Section
from pitboard.providers.definitions.project import Kind
from pitboard.providers.registry import model_label
from pitboard.reports.layout import Cell, Column, FittedTable, heading, note
from pitboard.support.text import UNKNOWN, count, dollars, one_line, percent, tokens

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


def _estimate(amount: int | None) -> str:
    return UNKNOWN if amount is None else f"~{tokens(amount)}" if amount else "-"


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
        colour = "red" if size > FLAG_TOKENS else "yellow" if size > TARGET_TOKENS else ""
        rows.append([agent.name, Text(_estimate(size), colour), *_shares(split.whole), _estimate(split.whole.keep)])
    if rows:
        yield heading("Bodies, split by heuristics")
        yield from _table((Column("agent"), Column("now", 5), *_SHARES, Column("trimmed", 4)), rows, everything)
        yield note("Keep persona and judgment, move data and procedure out, and delete what the rules already say.")


def _short(found: Review, path: str) -> str:
    """A narrow table cuts a name's end, so the start must tell files apart."""
    return path.removeprefix(f"{found.project.folders.project_folder}/")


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
