"""The verdict and its evidence, for the terminal and the monitor."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.layout import Cell, Column, Figures, FittedTable, heading, labelled, note
from pitboard.reports.threads import moment
from pitboard.reports.unused import DAYS, setting_for
from pitboard.reports.why.evidence import NO_EFFORT, Findings, investigate
from pitboard.reports.why.verdict import ADVICE, CONFIRMED_FROM, share, suspects, verdict, with_unused_apart
from pitboard.support.text import UNKNOWN, count, dollars, one_line, percent, plain, short_id, tokens

_ROWS = 5
_ESTIMATED = ("history", "tool_results", "unused")
_Parts = Iterator[RenderableType]


def why_page(workspace: Workspace, scope: Scope) -> RenderableType:
    return findings_page(investigate(workspace, scope))


def findings_page(found: Findings, everything: bool = False) -> RenderableType:
    judged = verdict(found)
    if not found.covered.sessions:
        return Group(*map(note, [judged.headline, *found.covered.health.notes()]))
    rows = None if everything else _ROWS
    parts: list[RenderableType] = [Text.assemble((plain(judged.headline), "bold"), " ", plain(judged.detail))]
    parts += [labelled([("→", Text(judged.advice, "green"))])] if judged.advice else []
    parts += [*_overview(found), *_sessions(found, rows)]
    if found.cost:
        parts += [*_causes(found), *_unused(found, rows), *_suspects(found), *_multipliers(found)]
    parts += [*_cache(found, rows), *_subagents(found, rows)]
    basis = "Costs and shares are at API prices; a plan weighs tokens in ways that are not published. ~ is an estimate."
    return Group(*parts, note("\n" + "\n".join([basis, *found.notes()])))


def _overview(found: Findings) -> _Parts:
    totals, launches = found.covered.totals, found.subagents.launches
    yield heading(found.covered.period)
    figures = (
        totals.cost_text,
        count(len(found.covered.sessions), "session"),
        count(totals.model_calls, "model call"),
        f"{tokens(totals.output)} output",
        f"{tokens(totals.cache_read)} cached input",
        count(found.shell_calls, "shell call"),
        f"{launches:,} subagent {'launch' if launches == 1 else 'launches'}",
        count(found.suspects.skills.times, "skill call"),
    )
    yield Figures(figures)
    for use in found.plan:
        elsewhere = f", and {percent(use.elsewhere)} more went while nothing ran here" if use.elsewhere else ""
        yield Text(f"{use.name} plan: these calls took ~{percent(use.points)} of a window{elsewhere}.")


def _sessions(found: Findings, limit: int | None) -> _Parts:
    sessions = found.covered.dearest_agents()
    shown = sessions[:limit]
    yield heading("Heaviest sessions")
    columns = Column("session"), Column("id", 0), Column("calls", 2), Column("cached input", 1), Column("cost", 3)
    rows = [
        [
            *(name, short_id(session), f"{spend.model_calls:,}", tokens(spend.cache_read), spend.cost_text),
            share(found.share(spend.cost.total)) if spend.cost.total else UNKNOWN,
        ]
        for session, name, spend in shown
    ]
    yield FittedTable((*columns, Column("share", 4)), rows)
    yield from _more(len(sessions) - len(shown))


def _more(hidden: int) -> _Parts:
    if hidden:
        yield note(f"and {hidden:,} more (`pitboard why --all`)")


def _causes(found: Findings) -> _Parts:
    causes = [cause for cause in with_unused_apart(found) if cause.cost]
    yield heading("Where the cost went")
    rows = [[c.label, dollars(c.cost, c.key in _ESTIMATED), share(c.share)] for c in causes]
    columns = Column("cause"), Column("cost"), Column("share", 1)
    yield FittedTable(
        columns, rows, ["total", dollars(found.cost), "100%"], [cause.cost for cause in causes], wrap=True
    )
    yield Text()
    yield labelled([("→", Text.assemble((f"{c.label.capitalize()}. ", "bold"), c.advice)) for c in causes])


def _unused(found: Findings, limit: int | None) -> _Parts:
    projects = found.unused[: limit and 2]
    for each in projects:
        items = each.items[:limit]
        yield heading(f"Loaded and never used in {one_line(each.project, 60)}")
        rows = [
            [item.loaded.name, item.loaded.kind.label, f"~{tokens(item.tokens)}", dollars(item.cost, True)]
            for item in items
        ]
        total = [
            f"all {len(each.items)}",
            "",
            f"~{tokens(sum(item.tokens for item in each.items))}",
            dollars(each.cost, True),
        ]
        columns = Column("name"), Column("kind", 1, True), Column("tokens", 0), Column(f"{DAYS} days", 2)
        yield FittedTable(columns, rows, total if len(each.items) > 1 else None)
        yield from _more(len(each.items) - len(items))
        yield labelled(
            [
                (
                    "→",
                    Text.assemble(
                        f"Add to {one_line(each.settings_file, 400)}: ", (plain(setting_for(items)), "green")
                    ),
                )
            ]
        )
    if hidden := len(found.unused) - len(projects):
        yield note(f"{count(hidden, 'more project')} in `pitboard why --all`")


def _suspects(found: Findings) -> _Parts:
    yield heading("The usual suspects")
    rows: list[tuple[Cell, Cell]] = []
    for suspect in suspects(found):
        sign, status, style = ("▲", "confirmed", "bold yellow") if suspect.confirmed else ("✓", "ruled out", "green")
        cost = f" ({dollars(suspect.cost, True)}, {share(suspect.share)})" if suspect.cost else ""
        words = Text.assemble((f"{suspect.label.capitalize()}: ", "bold"), (status, style), f"{cost}. ")
        words.append(f"{suspect.evidence[0].upper()}{suspect.evidence[1:]}.")
        rows.append((Text(sign, style), words.append(f" → {suspect.advice}" if suspect.confirmed else "")))
    yield labelled(rows)
    yield note(f"Confirmed means {share(CONFIRMED_FROM)} of the cost or more. These costs are part of those above.")


def _multipliers(found: Findings) -> _Parts:
    multipliers = found.multipliers

    def listing(costs: dict[str, float]) -> str:
        shares = [(one_line(name, 40), found.share(cost)) for name, cost in costs.items()]
        return ", ".join(f"{share(part)} {name}" for name, part in shares[:_ROWS] if part >= 0.005)

    def row(label: str, figures: str, advice: str, applies: bool) -> tuple[Cell, Cell]:
        cure = f" → {ADVICE[advice]}" if applies else ""
        return "·", Text.assemble((f"{label}: ", "bold"), f"{figures}.{cure}")

    opus, fast = found.share(multipliers.opus_cost()), found.share(multipliers.fast_cost())
    efforts = multipliers.by_effort()
    highest = found.share(efforts.get("xhigh", 0) + efforts.get("max", 0))
    sessions, agents = multipliers.peak(with_subagents=False), multipliers.peak(with_subagents=True)
    models = f"Opus is {share(opus)} of the cost" if opus else "no Opus"
    rows = [
        row("Models", f"{models} ({listing(multipliers.by_model())})", "model", opus > 0.5),
        row("Effort", NO_EFFORT if list(efforts) == [NO_EFFORT] else listing(efforts), "effort", highest > 0.25),
    ]
    if fast:
        rows.append(row("Fast mode", f"{share(fast)} of the cost", "fast", True))
    if agents.at:
        most = f"up to {sessions.agents:,} sessions" if sessions.agents > 1 else "one session"
        most += f"; {agents.agents} agents with subagents" if agents.agents > sessions.agents else ""
        rows.append(
            row(
                "At once", most + (f" ({moment(agents.at)})" if agents.agents > 1 else ""), "at_once", agents.agents > 2
            )
        )
    yield heading("Multipliers")
    yield labelled(rows)


def _cache(found: Findings, limit: int | None) -> _Parts:
    caching, events = found.caching, found.caching.dearest()
    yield heading("Cache")
    hits = UNKNOWN if found.hit_rate is None else f"{found.hit_rate:.1%}"
    short = f"{count(caching.under_minimum, 'prompt')} under the model's cacheable minimum"
    yield Figures([f"Hit rate {hits}", count(len(events), "rebuild"), short])
    if not events:
        return
    by_cause = [[t.words, f"{t.rebuilds:,}", tokens(t.tokens), dollars(t.cost or None)] for t in caching.by_cause()]
    columns = Column("rebuilds by cause"), Column("times", 1), Column("tokens"), Column("extra", 2)
    yield note("Extra is what a rebuild cost beyond reading the same tokens.\n")
    yield FittedTable(columns, by_cause, wrap=True)
    rows = [
        [
            *(event.words, moment(event.at)[5:], short_id(event.session.id) + (" subagent" if event.thread else "")),
            *(tokens(event.tokens), dollars(event.cost)),
        ]
        for event in events[:limit]
    ]
    yield Text()
    yield FittedTable(
        (Column("dearest rebuilds"), Column("when", 3), Column("session", 0, True), *columns[2:]), rows, wrap=True
    )
    yield from _more(len(events) - len(rows))


def _subagents(found: Findings, limit: int | None) -> _Parts:
    kinds = found.subagents.dearest()
    if not kinds:
        return
    yield heading("Subagents")
    columns = Column("launches", 4), Column("cold", 2), Column("first read", 1), Column("calls"), Column("cost", 5)
    rows = [
        [
            *(kind.name, f"{kind.launches:,}", UNKNOWN if kind.cold_starts is None else f"{kind.cold_starts:,}"),
            tokens(kind.first_read),
            *((f"{kind.calls:,}", dollars(kind.cost or None)) if kind.calls else (UNKNOWN, UNKNOWN)),
            dollars(kind.teammate_cost, True) if kind.teammate_cost else "–",
        ]
        for kind in kinds[:limit]
    ]
    yield FittedTable((Column("type"), *columns, Column("as teammate", 3)), rows)
    yield from _more(len(kinds) - len(rows))
    yield note(
        "A cold launch read nothing from the cache; first read is the median. A teammate is one long-lived agent "
        "in each session that does the same jobs in turn: it starts once, but carries every earlier job."
    )
