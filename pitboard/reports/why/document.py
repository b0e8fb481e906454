"""The findings as JSON."""

from typing import Any

from pitboard.reports.why.evidence import Findings
from pitboard.reports.why.verdict import Suspect, ranked_causes, suspects, verdict


def as_json(found: Findings, weighed: Findings) -> dict[str, Any]:
    """Return the findings in dollars, with the verdict and each `plan_share` from those by weight."""
    judged, covered = verdict(weighed), found.covered
    of_sessions, of_causes = {}, {}
    if weighed.unit.is_weight:
        weights = {row.id: spend.cost.total for row, spend in weighed.covered.sessions}
        on_plans = {session: weight for session, weight in weights.items() if session not in weighed.paid_by_key}
        whole = sum(on_plans.values())
        of_sessions = {session: weight / whole for session, weight in on_plans.items()}
        of_causes = {cause.key: cause.share for cause in ranked_causes(weighed)}
    counts = {
        "sessions": len(covered.sessions),
        "shell_calls": found.shell_calls,
        "subagent_launches": found.subagents.launches,
        "skill_calls": found.suspects.skills.times,
        "distinct_tool_calls": found.suspects.loops.distinct,
        "compactions": found.suspects.compactions,
    }
    return {
        "verdict": {
            "cause": judged.cause,
            "text": f"{judged.headline} {judged.detail}".strip(),
            "advice": judged.advice,
        },
        "totals": covered.totals.as_json() | counts,
        "sessions": [
            {"id": session.id, "name": session.name, "share": found.share(spend.cost.total), **spend.as_json()}
            | {"plan_share": of_sessions.get(session.id)}
            for session, spend in covered.dearest()
        ],
        "causes": [
            {"cause": cause.key, "cost_usd": cause.cost, "share": cause.share, "advice": cause.advice}
            | {"plan_share": of_causes.get(cause.key)}
            for cause in ranked_causes(found)
        ],
        "suspects": [_suspect(suspect) for suspect in suspects(found)],
        "unused": {
            "cost_usd": found.unused_cost,
            "share": found.share(found.unused_cost),
            "projects": [each.as_json() for each in found.unused],
        },
        "multipliers": _multipliers(found),
        "cache": _cache(found),
        "subagents": [kind.as_json() for kind in found.subagents.dearest()],
        "plan": [use.as_json() for use in found.plan],
        "weights": [each.as_json() for each in found.plans],
        **covered.as_json(),
        "notes": found.notes(),
    }


def _suspect(suspect: Suspect) -> dict[str, Any]:
    return {
        "suspect": suspect.key,
        "confirmed": suspect.confirmed,
        "cost_usd": suspect.cost,
        "share": suspect.share,
        "evidence": suspect.evidence,
        "advice": suspect.advice,
    }


def _multipliers(found: Findings) -> dict[str, Any]:
    multipliers = found.multipliers
    return {
        "opus_share": found.share(multipliers.opus_cost()),
        "fast_share": found.share(multipliers.fast_cost()),
        "models": {model: found.share(cost) for model, cost in multipliers.by_model().items()},
        "efforts": {effort: found.share(cost) for effort, cost in multipliers.by_effort().items()},
        "sessions_at_once": multipliers.peak(with_subagents=False).agents,
        "agents_at_once": multipliers.peak(with_subagents=True).agents,
    }


def _cache(found: Findings) -> dict[str, Any]:
    rebuilds = [
        {
            "at": event.at,
            "session": event.session.id,
            "subagent": event.thread or None,
            "cause": event.words,
            "tokens": event.tokens,
            "cost_usd": event.cost,
        }
        for event in found.caching.dearest()
    ]
    return {"hit_rate": found.hit_rate, "under_minimum": found.caching.under_minimum, "rebuilds": rebuilds}
