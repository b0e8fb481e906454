"""The verdict and all its evidence, for `why --all` and the monitor."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.reports.layout import Cell, Column, Figures, FittedTable, heading, labelled, note
from pitboard.reports.threads import moment
from pitboard.reports.unused import DAYS, setting_text
from pitboard.reports.why.evidence import NO_EFFORT, DatedRebuild, Findings
from pitboard.reports.why.subagents import SubagentType
from pitboard.reports.why.verdict import CONFIRMED_FROM, share, suspects, verdict, with_unused_apart
from pitboard.support import own_command, text
from pitboard.support.text import UNKNOWN, count, one_line, percent, plain, short_id, tokens

_SMALLEST_LISTED_SHARE = 0.005
_ESTIMATED = ("history", "tool_results", "new_input", "unused")
_Parts = Iterator[RenderableType]


def findings_page(found: Findings) -> RenderableType:
    judged = verdict(found)
    if not found.covered.sessions:
        return Group(*map(note, [judged.headline, *found.covered.health.notes()]))
    parts: list[RenderableType] = [Text.assemble((plain(judged.headline), "bold"), " ", plain(judged.detail))]
    if judged.advice:
        parts.append(labelled([("→", Text(own_command.respelled(judged.advice), "green"))]))
    parts += [Text(each.change_words, "yellow") for each in found.plans if each.change]
    parts += [*_overview(found), *_sessions(found)]
    if found.cost:
        parts += [*_causes(found), *_unused(found), *_suspects(found), *_multipliers(found)]
    parts += [*_cache(found), *_subagents(found)]
    return Group(*parts, note("\n" + "\n".join([_basis(found), *found.notes()])))


def _basis(found: Findings) -> str:
    if found.unit.scale:
        window = text.window(found.unit.scale.minutes)
        return (
            f"Amounts are estimated percents of one {window} window, each of its own plan at that plan's present size."
        )
    if not found.unit.is_weight:
        return "Costs and shares are at API prices; a plan weighs tokens in other ways. ~ is an estimate."
    basis = "Amounts and shares go by each call's weight on its plan, in dollars of fresh input."
    if found.paid_by_key:
        basis += f" The {count(len(found.paid_by_key), 'session')} that no plan paid for go by cost."
    return f"{basis} They are percents where every call in view has a plan whose scale is known (try `--agent`)."


def _amounts(found: Findings) -> str:
    """Return the heading of a column of amounts."""
    if found.unit.scale:
        return "window"
    return "weight" if found.unit.is_weight else "cost"


def _total(found: Findings) -> str:
    amount = found.amount_of(found.covered.totals)
    if found.unit.scale:
        return f"{amount} of a window at its present size"
    return f"{amount} of weight" if found.unit.is_weight else amount


def _overview(found: Findings) -> _Parts:
    totals, launches = found.covered.totals, found.subagents.launches
    yield heading(found.covered.period)
    figures = (
        _total(found),
        count(len(found.covered.sessions), "session"),
        count(totals.model_calls, "model call"),
        f"{tokens(totals.output)} output",
        f"{tokens(totals.cache_read)} cached input",
        count(found.shell_calls, "shell call"),
        f"{launches:,} subagent {'launch' if launches == 1 else 'launches'}",
        count(found.suspects.skills.times, "skill call"),
    )
    yield Figures(figures)
    for each in found.plans:
        yield Text(each.counting)
    for use in found.plan:
        words = f"{use.name} meter: it rose by {percent(use.points, estimated=True)} with these calls"
        if use.elsewhere:
            words += f", and {percent(use.elsewhere)} more went while nothing ran here"
        yield Text(f"{words}.")


def _sessions(found: Findings) -> _Parts:
    agents = found.covered.dearest_agents()
    rows = []
    for session, name, spend in agents:
        part = share(found.share(spend.cost.total)) if spend.cost.total else UNKNOWN
        calls = f"{spend.model_calls:,}"
        rows.append([name, short_id(session), calls, tokens(spend.cache_read), found.amount_of(spend), part])
    columns = (
        Column("session"),
        Column("id", 0),
        Column("calls", 2),
        Column("cached input", 1),
        Column(_amounts(found), 3),
    )
    yield heading("Heaviest sessions")
    yield FittedTable((*columns, Column("share", 4)), rows)


def _causes(found: Findings) -> _Parts:
    causes = [cause for cause in with_unused_apart(found) if cause.cost]
    yield heading("Where the plan went" if found.unit.is_weight else "Where the cost went")
    rows = [
        [each.label, found.amount(each.cost, estimated=each.key in _ESTIMATED), share(each.share)] for each in causes
    ]
    columns = Column("cause"), Column(_amounts(found)), Column("share", 1)
    total = ["total", found.amount(found.cost), "100%"]
    yield FittedTable(columns, rows, total, shares=[each.cost for each in causes], wrap=True)


def _unused(found: Findings) -> _Parts:
    columns = Column("name"), Column("kind", 1, left=True), Column("tokens", 0), Column(f"{DAYS} days", 2)
    for project in found.unused:
        items = project.items
        rows = []
        for item in items:
            rows.append(
                [
                    item.loaded.name,
                    item.loaded.kind.label,
                    f"~{tokens(item.tokens)}",
                    found.amount(item.cost, estimated=True),
                ]
            )
        total = None
        if len(project.items) > 1:
            size = tokens(sum(item.tokens for item in project.items))
            total = [f"all {len(project.items)}", "", f"~{size}", found.amount(project.cost, estimated=True)]
        cure = Text.assemble(f"Add to {one_line(project.settings_file, 400)}: ", (plain(setting_text(items)), "green"))
        yield heading(f"Loaded and never used in {one_line(project.project, 60)}")
        yield FittedTable(columns, rows, total)
        yield labelled([("→", cure)])


def _suspects(found: Findings) -> _Parts:
    yield heading("The usual suspects")
    rows: list[tuple[Cell, Cell]] = []
    for suspect in suspects(found):
        if suspect.confirmed:
            sign = Text("▲", "bold yellow")
            status = "confirmed"
        else:
            sign = Text("✓", "green")
            status = "ruled out"
        words = Text.assemble((f"{suspect.label.capitalize()}: ", "bold"), (status, sign.style))
        if suspect.cost:
            words.append(f" ({found.amount(suspect.cost, estimated=True)}, {share(suspect.share)})")
        words.append(f". {suspect.evidence[0].upper()}{suspect.evidence[1:]}.")
        if suspect.confirmed:
            words.append(f" → {suspect.advice}")
        rows.append((sign, words))
    yield labelled(rows)
    yield note(
        f"Confirmed means {share(CONFIRMED_FROM)} of {found.whole} or more. These costs are part of those above."
    )


def _multipliers(found: Findings) -> _Parts:
    multipliers = found.multipliers

    def listing(costs: dict[str, float]) -> str:
        shares = [(one_line(name, 40), found.share(cost)) for name, cost in costs.items()]
        return ", ".join(f"{share(part)} {name}" for name, part in shares if part >= _SMALLEST_LISTED_SHARE)

    def row(label: str, figures: str) -> tuple[Cell, Cell]:
        return "·", Text.assemble((f"{label}: ", "bold"), f"{figures}.")

    efforts = multipliers.by_effort()
    rows = [
        row("Models", listing(multipliers.by_model())),
        row("Effort", NO_EFFORT if list(efforts) == [NO_EFFORT] else listing(efforts)),
    ]
    if fast := found.share(multipliers.fast_cost()):
        rows.append(row("Fast mode", f"{share(fast)} of {found.whole}"))

    sessions = multipliers.peak(with_subagents=False).agents
    agents, at = multipliers.peak(with_subagents=True)
    if at:
        most = f"up to {sessions:,} sessions" if sessions > 1 else "one session"
        if agents > sessions:
            most += f"; {agents} agents with subagents"
        if agents > 1:
            most += f" ({moment(at)})"
        rows.append(row("At once", most))
    yield heading("Multipliers")
    yield labelled(rows)


def _cache(found: Findings) -> _Parts:
    caching, events = found.caching, found.caching.dearest()
    yield heading("Cache")
    hits = UNKNOWN if found.hit_rate is None else f"{found.hit_rate:.1%}"
    short = f"{count(caching.under_minimum, 'prompt')} under the model's cacheable minimum"
    yield Figures([f"Hit rate {hits}", count(len(events), "rebuild"), short])
    if not events:
        return
    rows = []
    for total in caching.by_cause():
        rows.append([total.words, f"{total.rebuilds:,}", tokens(total.tokens), found.amount(total.cost or None)])
    amounts = Column("tokens"), Column("extra", 2)
    yield note("Extra is what a rebuild cost beyond reading the same tokens.\n")
    yield FittedTable((Column("rebuilds by cause"), Column("times", 1), *amounts), rows, wrap=True)
    rows = [_rebuild_row(found, event) for event in events]
    columns = Column("dearest rebuilds"), Column("when", 3), Column("session", 0, left=True), *amounts
    yield Text()
    yield FittedTable(columns, rows, wrap=True)


def _rebuild_row(found: Findings, event: DatedRebuild) -> list[str]:
    where = short_id(event.session.id)
    if event.thread:
        where += " subagent"
    _, _, without_year = moment(event.at).partition("-")
    return [event.words, without_year, where, tokens(event.tokens), found.amount(event.cost)]


def _subagent_row(found: Findings, kind: SubagentType) -> list[str]:
    cold_starts = UNKNOWN if kind.cold_starts is None else f"{kind.cold_starts:,}"
    calls = cost = UNKNOWN
    if kind.calls:
        calls = f"{kind.calls:,}"
        cost = found.amount(kind.cost or None)
    as_teammate = found.amount(kind.teammate_cost, estimated=True) if kind.teammate_cost else "–"
    return [kind.name, f"{kind.launches:,}", cold_starts, tokens(kind.first_read), calls, cost, as_teammate]


def _subagents(found: Findings) -> _Parts:
    kinds = found.subagents.dearest()
    if not kinds:
        return
    yield heading("Subagents")
    columns = (
        Column("launches", 4),
        Column("cold", 2),
        Column("first read", 1),
        Column("calls"),
        Column(_amounts(found), 5),
    )
    rows = [_subagent_row(found, kind) for kind in kinds]
    yield FittedTable((Column("type"), *columns, Column("as teammate", 3)), rows)
    yield note(
        "A cold launch read nothing from the cache; first read is the median. A teammate is one long-lived agent "
        "in each session that does the same jobs in turn: it starts once, but carries every earlier job."
    )
