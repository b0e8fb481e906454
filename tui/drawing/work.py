"""An agent's work in words: its running subagents, and what it produced once it has finished."""

from rich.segment import Segment

from pitboard.board.model import IDLE, AgentView, SubagentView
from pitboard.handoff.product import Check, CheckOutcome, Product
from pitboard.support import text
from pitboard.tui.drawing.lines import Line, clip, joined, length, shortened, span, spread

_SHORTEST_NAME = 11  # columns for a subagent's mark and name, below which its burn is left out
_WITH_MODEL = 70  # columns


def task_use(agent: AgentView) -> str:
    """Say what its task has used of its budget, once that is half spent or if the budget was set by hand."""
    task = agent.task
    if task.amount is None or not task.limit or agent.is_over_task_budget:  # Then what it wants says so.
        return ""
    if not agent.task_budget.chosen and (task.amount < task.limit / 2 or agent.state is IDLE):
        return ""
    if task.is_on_plan:
        used, limit = f"~{text.percent(task.amount)}", text.percent(task.limit)
    else:
        used, limit = text.dollars(task.amount, agent.cost_is_estimate), text.dollars(task.limit)
    return f"{used} of {limit}" if task.amount < task.limit else f"{used}, budget spent"


def outweighing(agent: AgentView) -> SubagentView | None:
    """Return the heaviest of the subagents that outweigh their parent."""
    return next((child for child in agent.running_subagents if child.outweighs_parent), None)


def subagents(children: list[SubagentView], agent: AgentView, width: int) -> list[Line]:
    """Draw each subagent's name, and its figures in columns that line up with those of the others."""
    if not children:
        return []
    room_for_rate = max((len(_subagent_burn(each, agent)) for each in agent.running_subagents), default=0)
    return [_subagent(child, agent, width, room_for_rate) for child in children]


def _subagent(child: SubagentView, agent: AgentView, width: int, room_for_rate: int) -> Line:
    style = "" if child.outweighs_parent else "dim"
    figures = [
        span(f" {text.tokens(child.context):>4}", style),
        span(f" {child.calls:>3,} {'call ' if child.calls == 1 else 'calls'}", style),
    ]
    rate = _subagent_burn(child, agent)
    if room_for_rate and width - length(figures) - room_for_rate - 2 >= _SHORTEST_NAME:
        figures.append(span(f" {rate:>{room_for_rate}}", style))
    if width >= _WITH_MODEL:
        figures.insert(0, span(f"{child.model_label} ", "dim"))
    name = _subagent_name(child, agent, width - length(figures) - 3, style)
    return spread([span("↳ ", "cyan"), *name], figures, width)


def _subagent_name(child: SubagentView, agent: AgentView, room: int, style: str) -> Line:
    """Name a subagent by its type and its job. Where only one fits, a type that others share says too little."""
    if not child.type or not child.description:
        return [span(child.type or child.description or f"agent {text.one_line(child.id, 40)[:6]}", style)]
    if room - len(child.type) > _SHORTEST_NAME:
        return [span(child.type, style), span(f" · {child.description}", "dim")]
    is_shared = sum(other.type == child.type for other in agent.running_subagents) > 1
    return [span(child.description if is_shared else child.type, style)]


def _subagent_burn(child: SubagentView, agent: AgentView) -> str:
    if percent := child.plan_per_hour(agent):
        return f"~{text.percent(percent)}/h"
    dollars = child.dollars_per_hour(agent)
    if not dollars or agent.held:
        return ""
    return text.dollars(dollars, agent.burn.estimated) + "/h"


def _lines_changed(product: Product) -> Line:
    lines = product.lines
    if not lines.added and not lines.removed:
        return []
    return [span(f"{text.tilde(not lines.is_exact)}+{lines.added:,}", "green"), span(f" −{lines.removed:,}", "red")]


def _verdict(check: Check) -> Segment:
    """Say how a check came out. One that came before the last edit says nothing of the present."""
    name, is_plural = check.purpose, check.purpose == "tests"
    if check.outcome is CheckOutcome.UNKNOWN:
        return span(f"{name} ran, outcome unknown", "dim")
    if check.is_outdated:
        return span(f"edited since {name} {check.outcome}", "yellow")
    if check.outcome is CheckOutcome.PASSED:
        return span(f"{name} {'pass' if is_plural else 'passes'}", "green")
    return span(f"{name} {'fail' if is_plural else 'fails'}", "bold yellow")


def _request_name(address: str) -> str:
    return f"PR #{address.rpartition('/')[2]}"


def product_summary(product: Product, width: int) -> Line:
    """Say in one line what was produced, in as many whole parts as fit."""
    parts = [_lines_changed(product)]
    if product.files and not parts[0]:
        parts = [[span(f"{text.count(product.files, 'file')} changed")]]
    if product.check:
        parts.append([_verdict(product.check)])
    if product.pull_requests:
        parts.append([span(_request_name(product.pull_requests[-1]), "cyan")])
    if product.commits:
        count = len(product.commits)
        parts.append([span("committed" if count == 1 else f"{count} commits", "cyan")])
    line: Line = []
    for part in filter(None, parts):
        longer = [*line, span(", ", "dim"), *part] if line else part
        if line and length(longer) > width:
            break
        line = longer
    return clip(line, width)


def product_lines(product: Product, width: int) -> list[tuple[str, Line]]:
    """Return a label and a line for each thing that was produced."""
    lines = []
    if product.files:
        counts = _lines_changed(product)
        files = text.count(product.files, "file")
        lines.append(("changed", [*counts, span(f" in {files}", "dim")] if counts else [span(files)]))
    if check := product.check:
        verdict = _verdict(check)
        command = span(shortened(check.command, width - len(verdict.text) - 3), "dim")
        lines.append(("check", joined([verdict, span(check.summary, "dim"), command], width)))
    if product.commits:
        last, earlier = product.commits[-1], len(product.commits) - 1
        commit = [span(last.id, "cyan"), span(f" {last.subject}")] if last.id else [span("made")]
        lines.append(("commit", spread(commit, [span(f"and {earlier} more", "dim")] if earlier else [], width)))
    if product.pull_requests:
        address = product.pull_requests[-1]
        lines.append(("opened", joined([span(_request_name(address), "cyan"), span(address, "dim")], width)))
    return lines
