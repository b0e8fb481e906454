"""The evidence, weighed and put into words."""

from typing import NamedTuple

from pitboard.reports.threads import NOTHING
from pitboard.reports.why.evidence import LABELS, Findings
from pitboard.reports.why.suspects import LARGE_RESULT, Added
from pitboard.support import text
from pitboard.support.text import count, one_line, tokens
from pitboard.usage.cache import RebuildCause

_ROTATE = "Rotate long conversations: press h on the board, or let `pitboard replay` choose budgets."
_ROTATING = "Automatic rotation is on. `pitboard replay` says whether other budgets would do better."
_BEFORE_A_BREAK = "Rotate before a break (h on the board), so that you come back to a small conversation."

_ADVICE = {
    "history": _ROTATE,
    "output": "Lower the effort for routine work, and ask for edits instead of whole files.",
    "subagents": "Launch fewer, give each a narrow job, and run searches on a smaller model.",
    "tool_results": "Have commands print less, and read parts of files instead of whole ones.",
    "new_input": "Prompts, attachments and the last reply are each sent once. Paste and mention less.",
    "fixed_start": "Trim instructions and unused tools; `pitboard audit` shows what the instructions cost.",
    "unused": "Switch off what is listed below: each comes with its setting.",
    "side_calls": "Titles, compaction, advisors and usage known only as a total. Switch off what you do not use.",
    "handoffs": "This is the cost of rotating. `pitboard show` says whether each rotation has paid for itself.",
    "loop": "Stop that session and say what to try instead; replace polling with one command that waits.",
    "skill": "Shorten the skill, move its reference text to files read on demand, or invoke it less.",
    "hooks": "Make the hook print less, or only when something has changed.",
    "large_results": "Have commands print less, read parts of files, or leave bulky reading to a subagent.",
    "no_compaction": _ROTATE,
}
_FOR_OTHER_REBUILDS = "Keep conversations small, and leave tools and settings alone while they run."
_FOR_REBUILDS = {
    RebuildCause.IDLE_1H: _BEFORE_A_BREAK,
    RebuildCause.IDLE: _BEFORE_A_BREAK,
    RebuildCause.IDLE_5M: "Rotate before a break, or ask for the 1-hour cache (Claude Code's promptCacheTtl).",
    RebuildCause.COMPACTION: "Rotate before the window fills; a compaction also has to read everything once more.",
    RebuildCause.MODEL_SWITCH: "Choose the model at the start of a conversation, or switch just after a handoff.",
    RebuildCause.UPGRADE: "After an upgrade, start from a handoff instead of resuming a long conversation.",
    RebuildCause.FAST_MODE: "Switch fast mode on at the start of a conversation, not in the middle.",
    RebuildCause.EFFORT_CHANGE: "Choose the effort at the start of a conversation.",
    RebuildCause.TOOLS_CHANGED: "Connect MCP servers and plugins before a conversation starts.",
}
CONFIRMED_FROM = 0.15  # of the period's cost
_FEWEST_REPEATS_TO_NAME = 5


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
    advice: str

    @property
    def confirmed(self) -> bool:
        return self.share >= CONFIRMED_FROM


class Diagnosis(NamedTuple):
    cause: str | None  # age, cache_expiry, or the key of a cause or a suspect
    headline: str
    detail: str = ""
    advice: str = ""


def share(fraction: float) -> str:
    """Return a fraction as a percentage."""
    return text.percent(fraction * 100)


def _advice(found: Findings) -> dict[str, str]:
    if found.rotates_automatically:
        return _ADVICE | dict.fromkeys(("history", "no_compaction"), _ROTATING)
    return _ADVICE


def ranked_causes(found: Findings) -> list[Cause]:
    rebuilt = found.caching.by_cause()
    dearest = rebuilt[0].cause if rebuilt else RebuildCause.UNKNOWN
    advice = _advice(found) | {"cache_rebuilds": _FOR_REBUILDS.get(dearest, _FOR_OTHER_REBUILDS)}
    costs = sorted(found.causes.costs.items(), key=lambda item: -item[1])
    return [Cause(key, LABELS[key], cost, found.share(cost), advice[key]) for key, cost in costs]


def with_unused_apart(found: Findings) -> list[Cause]:
    """Return the ranked causes, with the part of the fixed start that was never used as a cause of its own."""
    causes = ranked_causes(found)
    unused = found.unused_cost
    if unused:
        start = next(cause for cause in causes if cause.key == "fixed_start")
        rest = start.cost - unused
        causes.remove(start)
        causes.append(start._replace(label="fixed start, the rest", cost=rest, share=found.share(rest)))
        causes.append(Cause("unused", "fixed start, never used", unused, found.share(unused), _ADVICE["unused"]))
    return sorted(causes, key=lambda cause: -cause.cost)


def suspects(found: Findings) -> list[Suspect]:
    """Return each suspect with its cost and its evidence. "No compaction" comes last."""

    def suspect(key: str, label: str, cost: float, evidence: str) -> Suspect:
        return Suspect(key, label, cost, found.share(cost), evidence, _advice(found)[key])

    seen = found.suspects
    large = f"over {LARGE_RESULT:,} characters"
    of_skills = _added_evidence(seen.skills, "skill call", if_none="no skill calls")
    of_hooks = _added_evidence(seen.hooks, "hook run", if_none="hooks added nothing")
    of_results = _added_evidence(seen.large_results, "result", if_none=f"none {large}", after_noun=f" {large}")
    return [
        suspect("loop", "a loop", seen.loops.cost, _loop_evidence(found)),
        suspect("skill", "a skill", seen.skills.cost, of_skills),
        suspect("hooks", "context from hooks", seen.hooks.cost, of_hooks),
        suspect("large_results", "large tool results", seen.large_results.cost, of_results),
        suspect("no_compaction", "no compaction", found.causes.old_history, _age_evidence(found)),
    ]


def _added_evidence(added: Added, noun: str, if_none: str, after_noun: str = "") -> str:
    if added.times:
        evidence = f"{count(added.times, noun)}{after_noun} added ~{tokens(added.tokens)} tokens"
        how_much = "all" if len(added.costs) == 1 else "the dearest"
    elif added.cost:
        evidence = "none in this period, but earlier ones are still carried"
        how_much = "most of the cost"
    else:
        return if_none
    if added.dearest:
        evidence += f", {how_much} from {one_line(added.dearest, 60)}"
    return evidence


def _loop_evidence(found: Findings) -> str:
    loops = found.suspects.loops
    if not loops.tool_calls:
        return "no tool calls"
    evidence = f"{count(loops.tool_calls, 'tool call')}, {loops.distinct:,} distinct"
    evidence += f", {loops.looping:,} repeated with no progress"
    times, tool, session = loops.worst
    if times >= _FEWEST_REPEATS_TO_NAME:
        evidence += f", {times:,} of them one {one_line(tool, 60)} call in “{one_line(session, 50)}”"
    return evidence


def _age_evidence(found: Findings) -> str:
    causes = found.causes
    evidence = f"{count(found.suspects.compactions, 'compaction')}; {count(causes.old_calls, 'call')} came after"
    return f"{evidence} {causes.young:,} in a row with no compaction or rotation"


def verdict(found: Findings) -> Diagnosis:
    """Return what took most of the cost, and what to do about it."""
    if not found.covered.sessions:
        return Diagnosis(None, NOTHING)
    if not found.cost:
        return Diagnosis(None, "These calls have no price, so their causes cannot be ranked.")
    top, second, *_ = ranked_causes(found)
    *others, _ = suspects(found)  # "No compaction" is the age of a conversation by another name.
    culprit = max(others, key=lambda suspect: suspect.cost)
    # What a suspect costs lies inside the causes, except in rebuilds. It leads if it explains half of the largest.
    cost_to_lead = top.cost if top.key == "cache_rebuilds" else top.cost / 2
    if culprit.confirmed and culprit.cost >= cost_to_lead:
        headline = f"{culprit.label.capitalize()} took {share(culprit.share)} of {found.whole}."
        chosen = Diagnosis(culprit.key, headline, f"The evidence: {culprit.evidence}.", culprit.advice)
    else:
        chosen = _blame(found, top)
        if second.share >= CONFIRMED_FROM:
            chosen = chosen._replace(detail=f"{chosen.detail} Next: {second.label}, {share(second.share)}.")
    also = [f"{each.label} ({share(each.share)})" for each in others if each.confirmed and each.key != chosen.cause]
    detail = chosen.detail
    if also:
        detail += f" Also at fault: {', '.join(also)}."
    elif chosen.cause != culprit.key:
        detail += " No loop, skill, hook or large tool result is at fault."
    return chosen._replace(detail=detail)


def _blame(found: Findings, top: Cause) -> Diagnosis:
    """Return the diagnosis that names the largest cause."""
    totals = found.covered.totals
    key = top.key
    if key == "history":
        subject = "Carrying the history of conversations"
        if suspects(found)[-1].confirmed:
            key = "age"
            subject = "The conversations ran long: carrying their history"
        calls, context = found.causes.longest
        detail = f"Every call re-reads all that came before it, and the longest ran to {count(calls, 'call')}"
        detail += f" and {tokens(context)} tokens."
    elif key == "cache_rebuilds":
        causes = found.caching.by_cause()
        subject = "Rebuilding the cache"
        if sum(each.cost for each in causes if each.cause.is_expiry) >= top.cost / 2:
            key = "cache_expiry"
            subject = "Cache expiry: rebuilding the cache"
        sent = tokens(sum(each.tokens for each in causes))
        detail = f"{count(len(found.caching.events), 'rebuild')} sent {sent} tokens again."
        detail += f" The dearest cause, in {causes[0].rebuilds:,} of them: {causes[0].words}."
    elif key == "subagents":
        subject = "Subagents"
        detail = f"The dearest type is {one_line(found.subagents.dearest()[0].name, 60)}."
    elif key == "fixed_start":
        subject = "The fixed start of each conversation"
        size = tokens(found.causes.usual_start)
        detail = f"System prompt, tools and instructions come to about {size} tokens, which every call reads."
    elif key == "output":
        subject = "Output"
        detail = f"The models wrote {tokens(totals.output)} tokens, thinking included."
    elif key == "tool_results":
        subject = "Sending tool results"
        detail = f"There were {count(totals.tool_calls, 'tool call')}."
    elif key == "new_input":
        subject = "Sending new input"
        detail = "That is prompts, attachments and each reply, which the next call sends once."
    elif key == "handoffs":
        subject = "Writing handoffs"
        detail = "Each reads the whole conversation once more."
    else:
        subject = "Side calls"
        detail = "They belong to no conversation."
    return Diagnosis(key, f"{subject} took {share(top.share)} of {found.whole}.", detail, top.advice)
