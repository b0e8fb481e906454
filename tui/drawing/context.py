"""What fills an agent's context, and what its costliest task spent its money on."""

from itertools import accumulate

from pitboard.parsers.tools import plainly
from pitboard.session.context_parts import ContextKind, ContextParts, Item
from pitboard.session.tasks import SessionTask
from pitboard.session.view import SessionView
from pitboard.support import text
from pitboard.tui.drawing.conversation import outcome_words, prompt_words
from pitboard.tui.drawing.lines import Line, clip, heading, length, shortened, span, spread, wrap

_COLOURS = {
    ContextKind.FIXED_START: "cyan",
    ContextKind.TOOL_RESULTS: "blue",
    ContextKind.TOOL_CALLS: "green",
    ContextKind.PROMPTS: "yellow",
    ContextKind.THINKING: "magenta",
    ContextKind.HANDOFF: "red",
    ContextKind.SUMMARY: "red",
    ContextKind.REPLIES: "",
}
_PART_NAMES = {
    "system_prompt": "system prompt",
    "tools": "built-in tools",
    "mcp": "MCP servers",
    "memory": "memory files",
}
_MOST_NAMED = 4
_NOT_MEASURED = "No call has measured the context since it began or was compacted."


def _colour(kind: ContextKind) -> str:
    return _COLOURS.get(kind, "dim")


def _part_name(name: str) -> str:
    return _PART_NAMES.get(name) or text.one_line(plainly(name))


def _share(part: float, whole: float) -> str:
    return "<1%" if part < whole / 200 else f"{part / whole:.0%}"


def _stacked(context: ContextParts, width: int) -> Line:
    """Draw the context as one bar. Neighbours differ in shape, so that it reads without colour too."""
    kinds = context.by_kind()
    ends = [round(end * width / context.size) for end in accumulate(tokens for _, tokens in kinds)]
    return [
        span("■▬"[n % 2] * (end - start), _colour(kind))
        for n, ((kind, _), start, end) in enumerate(zip(kinds, [0, *ends], ends, strict=False))
    ]


def _flowed(pieces: list[Line], width: int, most_lines: int) -> list[Line]:
    """Fill lines with as many whole pieces as fit."""
    lines: list[Line] = []
    for piece in pieces:
        if lines and length(lines[-1]) + 2 + length(piece) <= width:
            lines[-1] += [span("  "), *piece]
        elif len(lines) < most_lines:
            lines.append(clip(piece, width))
        else:
            break
    return lines


def context_in_brief(context: ContextParts | None, width: int) -> list[Line]:
    if not context:
        return []
    size = [span("Context ", "bold cyan"), span(f"{text.tokens(context.size)} ", "bold")]
    legend = [
        [span(kind.words, _colour(kind)), span(f" ~{_share(tokens, context.size)}")]
        for kind, tokens in context.by_kind()
        if tokens > context.size / 50
    ]
    return [[*size, *_stacked(context, width - length(size))], *_flowed(legend, width, 2)]


def context_in_full(context: ContextParts | None, width: int) -> list[Line]:
    if not context:
        return [heading("Context now", width), *wrap(_NOT_MEASURED, width, "dim")]

    def row(name: Line, tokens: int, style: str = "") -> Line:
        return spread(
            name, [span(f"~{text.tokens(tokens)}", style), span(f"{_share(tokens, context.size):>5}", "dim")], width
        )

    lines = [heading("Context now", width, [span(text.tokens(context.size), "bold")]), _stacked(context, width)]
    for n, (kind, tokens) in enumerate(context.by_kind()):
        lines.append(row([span("■▬"[n % 2] + " ", _colour(kind)), span(kind.words)], tokens))
        named = [part for part in context.parts if part.kind is kind and part.name]
        shown = named if kind is ContextKind.FIXED_START or len(named) == _MOST_NAMED + 1 else named[:_MOST_NAMED]
        lines += [row([span(f"    {_part_name(part.name)}", "dim")], part.tokens, "dim") for part in shown]
        if rest := named[len(shown) :]:
            lines.append(row([span(f"    {len(rest)} more tools", "dim")], sum(part.tokens for part in rest), "dim"))
    return lines


def item_words(item: Item, cwd: str) -> tuple[str, str]:
    """Say what an item is, and how it begins."""
    words = text.one_line(text.short_paths(item.entry.words() if item.entry else item.target, cwd))
    if item.kind is ContextKind.TOOL_RESULTS and item.name != "notifications":
        return text.one_line(plainly(item.name), 30), words
    if item.kind is ContextKind.TOOL_CALLS:
        return f"input of {text.one_line(plainly(item.name), 30)}", words
    if item.kind is ContextKind.FIXED_START:
        return item.kind.words, ""
    if item.kind is ContextKind.INJECTED:
        return text.one_line(item.name, 40) or "injected", words
    if item.kind in (ContextKind.HANDOFF, ContextKind.SUMMARY):
        return item.kind.words, ""
    return item.entry.kind.value if item.entry else item.kind.words, words


def heaviest(view: SessionView, width: int) -> list[Line]:
    if not view.context:
        return []
    lines = [heading("Heaviest items", width, [span("cost so far", "dim")])]
    for item in view.context.heaviest:
        what, words = item_words(item, view.cwd)
        figures = [span(f"~{text.tokens(item.tokens)}"), span(f"{text.dollars(item.cost, estimated=True):>8}", "dim")]
        words = shortened(words, width - length(figures) - len(what) - 2)
        lines.append(spread([span(what + " ", _colour(item.kind)), span(words)], figures, width))
    return lines


def _headline(task: SessionTask, view: SessionView) -> Line:
    share = f" {_share(task.spend.cost.total, view.spend.cost.total)}" if view.spend.cost.total else ""
    return [span(task.spend.cost_text, "bold"), span(share, "dim")]


def costliest_in_brief(view: SessionView, width: int) -> list[Line]:
    if not (task := view.costliest) or not task.spend.tokens:
        return []
    title = [span("Costliest ", "bold cyan"), span(f"#{task.number}: ", "dim"), *prompt_words(task, view)]
    causes = [[span(f"{words} ", "dim"), span(text.dollars(usd))] for words, usd in task.causes()]
    outcome = [clip([span(f"● {words}", "italic")], width)] if (words := outcome_words(task)) else []
    return [spread(title, _headline(task, view), width), *outcome, *_flowed(causes, width, 2 if width < 60 else 1)]


def costliest_in_full(view: SessionView, width: int) -> list[Line]:
    if not (task := view.costliest) or not task.spend.tokens:
        return []
    asked = text.one_line("".join(part.text for part in prompt_words(task, view)), 3 * width - 30)
    lines = [heading("Costliest task", width, _headline(task, view)), *wrap(asked, width, lead=f"#{task.number}: ")]
    if outcome := outcome_words(task):
        lines += wrap(text.one_line(outcome, 2 * width - 12), width, "italic", "● ")
    lines += [spread([span(f"  {words}", "dim")], [span(text.dollars(usd))], width) for words, usd in task.causes()]
    return lines + (wrap(f"Why rebuilt: {task.rebuild_cause}", width, "dim", "  ") if task.rebuild_cause else [])
