"""A review as JSON. docs/audit.md lists the keys, which are a promise."""

from pathlib import Path
from typing import Any

from pitboard.audit.costs import ASSUMED_CALLS, Expense
from pitboard.audit.evidence import Load
from pitboard.audit.launches import TypeUsage
from pitboard.audit.patch import is_patched
from pitboard.audit.review import Review
from pitboard.audit.sections import Split
from pitboard.providers.definitions.findings import Finding
from pitboard.support.text import plain

Json = dict[str, Any]


def as_json(review: Review) -> Json:
    history = review.history
    return {
        "directory": plain(str(review.project.folders.directory)),
        "findings": [
            _finding(review, finding) | _finding_cost(cost) | {"in_diff": is_patched(review.project, finding)}
            for finding, cost in review.findings
        ],
        "warnings": [_finding(review, warning) for warning in review.warnings],
        "silenced": review.silenced,
        "agents": [_agent(review, load, spend) for load, spend in review.types],
        "history": {"first": history.first, "last": history.last, "weeks": history.weeks} if history.usage else None,
        "assumed_calls_per_launch": ASSUMED_CALLS,
    }


def _path(review: Review, path: Path | None) -> str | None:
    return plain(review.project.folders.label(path)) if path else None


def _finding(review: Review, finding: Finding) -> Json:
    place = {"rule": finding.rule, "path": _path(review, finding.path), "line": finding.line}
    return place | {"message": plain(finding.message), "cure": plain(finding.cure), "agent": finding.agent or None}


def _cost(cost: Expense) -> Json:
    return {"tokens": round(cost.tokens), "cost_usd": cost.usd and round(cost.usd, 8), "per": cost.per}


def _finding_cost(cost: Expense | None) -> Json:
    if not cost:
        return dict.fromkeys(("tokens", "cost_usd", "per", "cost_of"))
    return _cost(cost) | {"cost_of": "finding" if cost.is_own else "agent"}


def _agent(review: Review, load: Load, spend: Expense) -> Json:
    return {
        "name": plain(load.name),
        "path": _path(review, load.agent.path if load.agent else None),
        "model": plain(load.model),
        "launch_tokens": load.tokens() if load.is_complete else None,
        "loads": [
            part._asdict() | {"label": plain(part.label), "path": _path(review, part.path)} for part in load.parts
        ],
        "body": _body(review.evidence.splits[load.agent]) if load.agent else None,
        "measured": _measured(review, load.usage) if load.usage else None,
        "spend": _cost(spend),
    }


def _body(split: Split) -> Json:
    whole = split.whole
    sections = [each._asdict() | {"title": plain(each.title), "verdict": each.verdict} for each in split.sections]
    return {
        "tokens": whole.tokens,
        "keep": whole.keep,
        "move": whole.move,
        "delete": whole.delete,
        "sections": sections,
    }


def _measured(review: Review, usage: TypeUsage) -> Json:
    reads = usage.start_up_reads.most_common(20)
    return {
        "launches": len(usage.launches),
        "calls": len(usage.calls),
        "first_call_tokens": usage.first_call_tokens,
        "first_call_cache_read": usage.first_call_cache_read,
        "start_up_reads": [{"path": _path(review, path), "launches": launches} for path, launches in reads],
    }
