"""The top of the board: the count of agents, plan meters, and anything that is wrong."""

from collections import Counter

from pitboard.board.model import ENDED, NEEDS_YOU, AgentView, Board, Limit
from pitboard.support import text
from pitboard.tui.drawing.lines import Line, bar, indented, joined, length, span, spread, wrap
from pitboard.usage.plan import PlanAccount, PlanMeter


def header(board: Board, width: int, title: str = "Pitboard", setup_hint: str = "run `pitboard setup`") -> list[Line]:
    width -= 2
    owned: list[PlanMeter | Limit | AgentView] = [*board.meters, *board.limits, *board.agents]
    owners = {(each.provider, each.account) for each in owned}
    named = len(owners) > 1
    label_width = max((len(_label(meter, named)) for meter in board.meters), default=0)
    lines = [_summary(board, title, width)]
    for meter in board.meters:
        lines += _meter(meter, board, _label(meter, named).ljust(label_width), width)
    for limit in board.limits:
        whose = f"{PlanAccount(limit.provider, limit.account).label}: " if named else ""
        lines += wrap(whose + limit.words(board.now), width, "bold red", "■ ")
    if board.needs_setup:
        lines += wrap(f"For the official plan meter and one-key rotation, {setup_hint}.", width, "dim")
    elif board.has_history and not board.meters:
        lines += wrap("No plan reading: it comes with a subscription's next call.", width, "dim")
    if board.scan is not None:
        words = f"Reading history {board.scan:4.0%} "
        lines.append([span(words, "cyan"), *bar(board.scan, min(40, width - len(words)), "cyan")])
    for notice in board.notices:
        lines += wrap(text.one_line(notice, 400), width, "yellow", "! ")
    return indented(lines)


def _summary(board: Board, title: str, width: int) -> Line:
    states = Counter(agent.state for agent in board.agents if agent.state != ENDED)
    burn = [board.burn.dollars_text, f"{text.tokens(board.burn.tokens)} tokens/h"] if board.burn.tokens else []
    waiting = f"◆ {states[NEEDS_YOU]} need{'s' * (states[NEEDS_YOU] == 1)} you" if states[NEEDS_YOU] else ""
    figures = [span(words, "dim" if n else "") for n, words in enumerate(burn)]
    figures.insert(1 if board.meters else 2, span(board.opus, "dim"))
    right = joined(figures, width // 2 if board.meters else width - len(title) - 2)
    counts = [span(title, "bold cyan"), span(waiting, "bold magenta"), span(f"{states.total()} live", "dim")]
    return spread(joined(counts, width - length(right) - 1, "  "), right, width)


def _label(meter: PlanMeter, named: bool) -> str:
    return f"{meter.owner} {meter.window}" if named else meter.window


def _meter(meter: PlanMeter, board: Board, label: str, width: int) -> list[Line]:
    warns = meter.warns(board.config.plan.warn_at)
    style = "red" if meter.percent >= 95 else "yellow" if warns else "green"
    figure = span(f"{'~' * meter.estimated}{meter.percent:.0f}%".rjust(5), f"bold {style if warns else ''}")
    rate = span((f"  +{text.percent(meter.per_hour)}/h" if meter.per_hour else "").ljust(11))
    forecast = span("▲ " * warns + meter.forecast(board.now), style if warns else "dim")
    elsewhere = span(f"~{text.percent(meter.elsewhere)} used elsewhere" if meter.elsewhere >= 0.5 else "", "dim")
    room = width - len(label) - 1 - 16
    beside = room >= 48
    gauge_width = max(8, min(40, room - 40, width // 4)) if beside else max(3, room)
    line = [span(label + " ", "dim"), *bar(meter.percent / 100, gauge_width, style), figure, rate]
    if not beside:
        below = [forecast] if warns else []
        return [line, *([joined([*below, elsewhere], width)] if below or elsewhere.text else [])]
    return [[*line, *joined([forecast, elsewhere], width - length(line))]]
