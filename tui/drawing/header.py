"""The top of the board: who waits, the plan meters, and anything that is wrong."""

from collections import Counter

from rich.segment import Segment

from pitboard.board.model import AgentView, Board, Limit, OtherMeter
from pitboard.board.waiting import Standing
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to
from pitboard.support import own_command, text
from pitboard.tui.drawing.agent import BLOCKED, BUSY, DONE, HELD
from pitboard.tui.drawing.lines import Line, bar, indented, joined, length, span, spread, wrap
from pitboard.usage.budgets import NEARLY_SPENT
from pitboard.usage.plan import Outlook, PlanAccount, PlanMeter

_FORECAST, _SHORT_FORECAST = 44, 22  # columns kept for one beside its meter
_WITH_RATE = 56  # columns
_SHORTEST_MARKED = 6  # cells of a bar that has room for the reserve's mark

_OF_STANDING = {Standing.BLOCKED: BLOCKED, Standing.DONE: DONE, Standing.WORKING: BUSY, Standing.HELD: HELD}


def header(board: Board, width: int, title: str = "Pitboard", setup_hint: str = "run `pitboard setup`") -> list[Line]:
    width -= 2
    owned: list[PlanMeter | Limit | AgentView] = [*board.meters, *board.limits, *board.agents]
    named = len({(each.provider, each.account) for each in owned}) > 1
    labels = [f"{meter.owner} {meter.window}" if named else meter.window for meter in board.meters]
    resets = _resets(board, width, max(map(len, labels), default=0))
    lines = [_summary(board, title, width)]
    for meter, label, reset in zip(board.meters, labels, resets, strict=True):
        lines += _meter(meter, board, label.ljust(max(map(len, labels))), reset.ljust(max(map(len, resets))), width)
    others = [_other_meter(meter, board, named) for meter in board.other_meters]
    if others:
        lines += wrap(" · ".join(others), width, "yellow" if any("▲" in words for words in others) else "dim")
    if board.saved_usd is not None:
        lines += _saved_dollars(board.saved_usd, width)
    for limit in board.limits:
        whose = f"{PlanAccount(limit.provider, limit.account).label}: " if named else ""
        lines += wrap(whose + limit.words(board.now), width, "bold red", "■ ")
    if board.needs_setup:
        lines += wrap(own_command.respelled(f"For the plan meter, alerts and rotation, {setup_hint}."), width, "dim")
    elif board.has_history and not board.meters and _may_have_a_meter(board):
        lines += wrap("No plan reading: it comes with a subscription's next call.", width, "dim")
    if board.scan is not None:
        words = f"Reading history {board.scan:4.0%} "
        lines.append([span(words, "cyan"), *bar(board.scan, min(40, width - len(words)), "cyan")])
    for notice in board.notices:
        lines += wrap(text.one_line(notice, 400), width, "yellow", "! ")
    return indented(lines)


def _resets(board: Board, width: int, label_width: int) -> list[str]:
    """Say when each meter resets, or that it is paced to last until then. The long words must leave room for a bar."""

    def worded(paced: str) -> list[str]:
        return [
            f"{paced if meter.outlook is Outlook.LASTS else 'resets'} {text.clock(meter.resets_at, board.now)}"
            for meter in board.meters
        ]

    long = worded("paced, lasts to")
    rest = 15 if width < _WITH_RATE else 48  # for the figures and the bar, and for a remark where there are rates
    return long if label_width + rest + max(map(len, long), default=0) <= width else worded("paced to")


def _other_meter(meter: OtherMeter, board: Board, with_owner: bool) -> str:
    reading = meter.reading
    words = f"{meter.label} {reading.percent:.0f}%"
    if with_owner:
        words = f"{PlanAccount(meter.provider, meter.account).label} {words}"
    if reading.percent < board.config.plan.warn_at * 100:
        return words
    return f"▲ {words} to {text.clock(reading.resets_at, board.now)}" if reading.resets_at else f"▲ {words}"


def _may_have_a_meter(board: Board) -> bool:
    metered = {provider.name for provider in able_to(Ability.PLAN_METER)}
    return not board.agents or any(agent.provider in metered for agent in board.agents)


def _summary(board: Board, title: str, width: int) -> Line:
    counts = Counter(_OF_STANDING[agent.standing] for agent in board.current if agent.standing)
    burn = [board.burn.dollars_text, f"{text.tokens(board.burn.tokens)} tokens/h"] if board.burn.tokens else []
    figures = [span(words, "dim" if n else "bold") for n, words in enumerate(burn)]
    figures.insert(1, span(board.opus, "dim"))
    if board.current and board.ended_dollars_per_hour >= 0.005:
        figures.insert(1, span(f"{text.dollars(board.ended_dollars_per_hour)}/h of it has ended", "dim"))
    for spelled in ((BLOCKED, DONE, BUSY, HELD), (BLOCKED,), ()):
        left = [span(title, "bold cyan")]
        for kind in (BLOCKED, DONE, BUSY, HELD):
            word = "need you" if kind is BLOCKED and counts[kind] > 1 else kind.word
            words = f"  {kind.symbol} {counts[kind]}" + (f" {word}" if kind in spelled else "")
            left.append(span(words if counts[kind] else "", kind.style))
        if length(left) + 2 + length(figures[:1]) <= width:
            break
    return spread(left, joined(figures, width - length(left) - 2), width)


def _saved(meter: PlanMeter) -> Segment:
    """Return the receipt of a meter's window."""
    if meter.saved is None:
        return span("")
    amount = "<0.1%" if abs(meter.saved) < 0.05 else f"~{text.percent(abs(meter.saved))}"
    return span(f"rotating saved {amount}", "green") if meter.saved >= 0 else span(f"rotating lost {amount}", "yellow")


def _saved_dollars(saved: float, width: int) -> list[Line]:
    amount = text.dollars(abs(saved), estimated=True)
    if saved >= 0:
        return wrap(f"Rotating saved {amount} in 7 days.", width, "green")
    return wrap(f"Rotating lost {amount} in 7 days.", width, "yellow")


def _track(meter: PlanMeter, board: Board, width: int, style: str) -> Line:
    """Draw a meter's bar, with a mark where the reserve begins."""
    reserve = board.config.plan.reserve
    if not reserve or width < _SHORTEST_MARKED:
        return bar(meter.percent / 100, width, style)
    cells = width - 1
    mark = min(cells - 1, max(1, round((1 - reserve) * cells)))
    before, after = Segment.divide(bar(meter.percent / 100, cells, style), [mark, cells])
    return [*before, span("┊", "bold"), *after]


def _outlook(meter: PlanMeter, board: Board) -> Segment:
    """Say why the rules of pacing cannot promise that a meter lasts."""
    match meter.outlook:
        case Outlook.RUNS_OUT:
            return span("by use that is not paced", "yellow")
        case Outlook.IN_RESERVE:
            return span(f"in reserve to {text.clock(meter.resets_at, board.now)}", "yellow")
        case Outlook.STALE:
            return span("pacing waits for a reading", "dim")
        case Outlook.LEARNING:
            return span("pacing is still measuring", "dim")
    return span("")


def _meter(meter: PlanMeter, board: Board, label: str, reset: str, width: int) -> list[Line]:
    warns = meter.warns(board.config.plan.warn_at)
    style = "yellow" if warns else "green"
    if meter.percent >= NEARLY_SPENT:
        style = "red"
    figure = span(f"{text.tilde(meter.estimated)}{meter.percent:.0f}%".rjust(5), f"bold {style if warns else ''}")
    rate = f"+{text.percent(meter.per_hour)}/h" if meter.per_hour else ""
    reset_style = "cyan" if meter.outlook is Outlook.LASTS else "dim"
    figures = [figure, span(f"  {rate:8}" if width >= _WITH_RATE else ""), span(f" {reset}", reset_style)]
    room = width - len(label) - 1 - length(figures)
    beside = 0
    if room >= _FORECAST + 20:
        beside = _FORECAST
    elif room >= _SHORT_FORECAST + 12:
        beside = _SHORT_FORECAST
    line = [span(label + " ", "dim"), *_track(meter, board, max(3, min(40, room - beside)), style), *figures]
    forecast = span(f"▲ {meter.forecast(board.now)}" if meter.full_at else "", style)
    if meter.full_at and (beside == _SHORT_FORECAST or meter.outlook):
        forecast = span(f"▲ full ~{text.clock(meter.full_at, board.now)}", style)
    elsewhere = span(f"~{text.percent(meter.elsewhere)} used elsewhere" if meter.elsewhere >= 0.5 else "", "dim")
    hosts = (span(f"~{text.percent(points)} on {host}", "dim") for host, points in meter.by_host if points >= 0.5)
    below = []
    for remark in (each for each in (forecast, _outlook(meter, board), _saved(meter), *hosts, elsewhere) if each.text):
        if beside and length(line) + 2 + len(remark.text) <= width:
            line += [span("  "), remark]
        else:
            below.append(remark)
    lines = [line]
    while below:
        more = joined(below, width)
        lines.append([span(" " * min(len(label) + 1, width - length(more))), *more])
        below = [remark for remark in below[1:] if remark not in more]
    return lines
