"""The evidence, weighed and put into words."""

from statistics import median_low
from typing import NamedTuple

from pitboard.reports.threads import NOTHING
from pitboard.reports.why.evidence import LABELS, Findings
from pitboard.reports.why.suspects import LARGE_RESULT, Added
from pitboard.support import text
from pitboard.support.text import count, one_line, tokens
from pitboard.usage.cache import RebuildCause

_ROTATE = "Rotate long conversations: press h on the board, or let `pitboard replay` choose budgets."
_BEFORE_A_BREAK = "Hand off before a break (h on the board), so that you come back to a small conversation."

ADVICE = {
    "history": _ROTATE,
    "output": "Lower the effort for routine work, and ask for edits instead of whole files.",
    "subagents": "Launch fewer, give each a narrow job, and run searches on a smaller model.",
    "tool_results": "Have commands print less, and read parts of files instead of whole ones.",
    "fixed_start": "Trim instructions and unused tools; `pitboard audit` shows what the instructions cost.",
    "unused": "Switch off what is listed below: each comes with its setting.",
    "side_calls": "Titles, compaction, advisors and usage known only as a total. Switch off what you do not use.",
    "handoffs": "This is the cost of rotating. `pitboard show` says whether each rotation has paid for itself.",
    "loop": "Stop that session and tell it what to try instead; replace polling with one command that waits.",
    "skill": "Shorten the skill, move its reference text to files that are read on demand, or invoke it less.",
    "hooks": "Make the hook print less, or only when something has changed.",
    "large_results": "Have commands print less, read parts of files, or leave bulky reading to a subagent.",
    "no_compaction": _ROTATE,
    "model": "Use a smaller model for routine work (/model).",
    "effort": "Keep the highest efforts for hard problems.",
    "fast": "Switch fast mode off unless you are waiting for the answer.",
    "at_once": "They share one allowance: pause those that can wait.",
}
_FOR_REBUILDS = {
    RebuildCause.IDLE_1H: _BEFORE_A_BREAK,
    RebuildCause.IDLE: _BEFORE_A_BREAK,
    RebuildCause.IDLE_5M: "Hand off before a break, or ask for the 1-hour cache (Claude Code's promptCacheTtl).",
    RebuildCause.COMPACTION: "Rotate before the window fills; a compaction also has to read everything once more.",
    RebuildCause.MODEL_SWITCH: "Choose the model at the start of a conversation, or switch just after a handoff.",
    RebuildCause.UPGRADE: "After an upgrade, start from a handoff instead of resuming a long conversation.",
    RebuildCause.FAST_MODE: "Switch fast mode on at the start of a conversation, not in the middle.",
    RebuildCause.EFFORT_CHANGE: "Choose the effort at the start of a conversation.",
    RebuildCause.TOOLS_CHANGED: "Connect MCP servers and plugins before a conversation starts.",
}
CONFIRMED_FROM = 0.15  # of the period's cost


def for_rebuilds(cause: RebuildCause) -> str:
    return _FOR_REBUILDS.get(cause, "Keep conversations small, and leave tools and settings alone while they run.")


class Cause(NamedTuple):
    key: str
    label: str
    cost: float
    share: float
    advice: str


class Suspect(NamedTuple):
    key: str
    label: str
    cost: float
    share: float
    evidence: str

    @property
    def confirmed(self) -> bool:
        return self.share >= CONFIRMED_FROM

    @property
    def advice(self) -> str:
        return ADVICE[self.key]


class Diagnosis(NamedTuple):
    cause: str | None  # age, cache_expiry, or the key of a cause or a suspect
    headline: str
    detail: str = ""
    advice: str = ""


def share(fraction: float) -> str:
    return "<0.1%" if 0 < fraction < 0.0005 else text.percent(fraction * 100)


def ranked_causes(found: Findings) -> list[Cause]:
    rebuilt = found.caching.by_cause()
    advice = ADVICE | {"cache_rebuilds": for_rebuilds(rebuilt[0].cause if rebuilt else RebuildCause.UNKNOWN)}
    costs = sorted(found.causes.costs.items(), key=lambda item: -item[1])
    return [Cause(key, LABELS[key], cost, found.share(cost), advice[key]) for key, cost in costs]


def with_unused_apart(found: Findings) -> list[Cause]:
    """The ranking, in which the part of the fixed start that was never used stands by itself."""
    causes, unused = ranked_causes(found), found.unused_cost
    if unused:
        start = next(cause for cause in causes if cause.key == "fixed_start")
        rest = start.cost - unused
        causes.remove(start)
        causes.append(start._replace(label="fixed start, the rest", cost=rest, share=found.share(rest)))
        causes.append(Cause("unused", "fixed start, never used", unused, found.share(unused), ADVICE["unused"]))
    return sorted(causes, key=lambda cause: -cause.cost)


def suspects(found: Findings) -> list[Suspect]:
    seen = found.suspects
    large = f"over {LARGE_RESULT:,} characters"
    rows = (
        ("loop", "a loop", seen.loops.cost, _loop_evidence(found)),
        ("skill", "a skill", seen.skills.cost, _added(seen.skills, "skill call", "", "no skill calls")),
        ("hooks", "context from hooks", seen.hooks.cost, _added(seen.hooks, "hook run", "", "hooks added nothing")),
        (
            "large_results",
            "large tool results",
            seen.large_results.cost,
            _added(seen.large_results, "result", f" {large}", f"none {large}"),
        ),
        ("no_compaction", "no compaction", found.causes.old_history, _age_evidence(found)),
    )
    return [Suspect(key, label, cost, found.share(cost), evidence) for key, label, cost, evidence in rows]


def _added(added: Added, noun: str, kind: str, nothing: str) -> str:
    source = f", most of the cost from {one_line(added.dearest, 60)}" if added.dearest else ""
    if not added.times:
        return f"none in this period, but earlier ones are still carried{source}" if added.cost else nothing
    source = source.replace("most of the cost", "all" if len(added.costs) == 1 else "the dearest")
    return f"{count(added.times, noun)}{kind} added ~{tokens(added.tokens)} tokens{source}"


def _loop_evidence(found: Findings) -> str:
    loops = found.suspects.loops
    if not loops.tool_calls:
        return "no tool calls"
    evidence = f"{count(loops.tool_calls, 'tool call')}, {loops.distinct:,} distinct"
    evidence += f", {loops.looping:,} repeated with no progress"
    times, tool, session = loops.worst
    return evidence + (
        f", {times:,} of them one {one_line(tool, 60)} call in “{one_line(session, 50)}”" if times > 4 else ""
    )


def _age_evidence(found: Findings) -> str:
    causes = found.causes
    evidence = f"{count(found.suspects.compactions, 'compaction')}; {count(causes.old_calls, 'call')} came after"
    return f"{evidence} {causes.young:,} in a row with no compaction or rotation"


def verdict(found: Findings) -> Diagnosis:
    if not found.covered.sessions:
        return Diagnosis(None, NOTHING)
    if not found.cost:
        return Diagnosis(None, "These calls have no price, so their causes cannot be ranked.")
    top, second, *_ = ranked_causes(found)
    *others, _ = suspects(found)  # no compaction is the age of a conversation by another name
    culprit = max(others, key=lambda suspect: suspect.cost)
    # What a suspect costs lies inside the causes, except in rebuilds. It leads if it explains half of the largest.
    if culprit.confirmed and culprit.cost >= top.cost * (1 if top.key == "cache_rebuilds" else 0.5):
        headline = f"{culprit.label.capitalize()} took {share(culprit.share)} of the cost."
        chosen = Diagnosis(culprit.key, headline, f"The evidence: {culprit.evidence}.", culprit.advice)
    else:
        chosen = _blame(found, top)
        if second.share >= CONFIRMED_FROM:
            chosen = chosen._replace(detail=f"{chosen.detail} Next: {second.label}, {share(second.share)}.")
    also = [f"{s.label} ({share(s.share)})" for s in others if s.confirmed and s.key != chosen.cause]
    if also:
        return chosen._replace(detail=f"{chosen.detail} Also at fault: {', '.join(also)}.")
    innocent = "" if chosen.cause == culprit.key else " No loop, skill, hook or large tool result is at fault."
    return chosen._replace(detail=chosen.detail + innocent)


def _blame(found: Findings, top: Cause) -> Diagnosis:
    totals, took, key = found.covered.totals, f"{share(top.share)} of the cost", top.key
    if key == "history":
        calls, context = found.causes.longest
        key, lead = (
            ("age", "The conversations ran long: carrying") if suspects(found)[-1].confirmed else (key, "Carrying")
        )
        whose = "their history" if key == "age" else "the history of conversations"
        headline = f"{lead} {whose} took {took}."
        detail = f"Every call re-reads all that came before it, and the longest ran to {count(calls, 'call')}"
        detail += f" and {tokens(context)} tokens."
    elif key == "cache_rebuilds":
        causes = found.caching.by_cause()
        expired = sum(total.cost for total in causes if total.cause.is_expiry)
        key = "cache_expiry" if expired >= top.cost / 2 else key
        headline = f"{'Cache expiry: r' if key == 'cache_expiry' else 'R'}ebuilding the cache took {took}."
        detail = f"{count(len(found.caching.events), 'rebuild')} sent {tokens(sum(t.tokens for t in causes))} tokens"
        detail += f" again. The dearest cause, in {causes[0].rebuilds:,} of them: {causes[0].words}."
    elif key == "subagents":
        headline = f"Subagents took {took}."
        detail = f"The dearest type is {one_line(found.subagents.dearest()[0].name, 60)}."
    elif key == "fixed_start":
        headline = f"The fixed start of each conversation took {took}."
        detail = f"System prompt, tools and instructions come to about {tokens(median_low(found.causes.starts))} tokens"
        detail += ", which every call reads."
    elif key == "output":
        headline, detail = (
            f"Output took {took}.",
            f"The models wrote {tokens(totals.output)} tokens, thinking included.",
        )
    elif key == "tool_results":
        headline, detail = f"Sending tool results took {took}.", f"There were {count(totals.tool_calls, 'tool call')}."
    elif key == "handoffs":
        headline, detail = f"Writing handoffs took {took}.", "Each reads the whole conversation once more."
    else:
        headline, detail = f"Side calls took {took}.", "They belong to no conversation."
    return Diagnosis(key, headline, detail, top.advice)
