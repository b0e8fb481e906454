"""The kind of work that a task's words describe, and the model for it. A heuristic, with no model call."""

import re
from typing import NamedTuple

from pitboard.providers.hooks import ModelChoice
from pitboard.support.config import Routing

_LOOKED_AT = 600  # characters: a brief states its task first, and its background later
_SAME_SENTENCE = r"(?:[^.\n]|\.\w){0,50}?"
# Signs of hard debugging count wherever they stand: "fix the deadlock" is not routine.
_HARD = (
    r"\b(?:root[- ]cause|race conditions?|data races?|deadlocks?|(?:memory|goroutine|handle) leaks?|segfaults?|"
    r"heisenbugs?|intermittent(?:ly)?|non-?deterministic|corrupt(?:s|ed|ion))\b"
)
# Otherwise the earliest match wins, and of two at one place, the one listed first.
_PATTERNS = {
    "test_repair": rf"(?:fix|repair|mend|update|re-?run|run){_SAME_SENTENCE}\b(?:tests?|specs?|pytest|lint|snapshots?)"
    rf"|(?:make|get){_SAME_SENTENCE}\b(?:tests?|suite|ci) (?:to )?(?:pass|passing|green)",
    "debugging": r"debug|diagnose|troubleshoot|bisect|track down|investigate|(?:find|figure|work) out why",
    "architecture": r"(?:re-?)?(?:design|architect)|trade-?offs?|(?:choose|decide) between"
    rf"|(?:propose|review|evaluate|write|draft){_SAME_SENTENCE}\b(?:architecture|design|rfc|adr)",
    "planning": r"plan|break (?:\w+ ){0,3}down|scope out"
    r"|(?:write|draft|make|create|propose|outline) (?:\w+ ){0,3}(?:plan|roadmap|strategy)",
    "inspection": r"find|search|locate|list|read|inspect|explore|look (?:at|for|up|through)|grep|summari[sz]e|review|"
    r"check|verify|audit|survey|count|explain",
    "implementation": r"implement|add|write|create|build|refactor|rename|move|port|migrate|convert|update|change|edit|"
    r"remove|delete|replace|extract|fix|apply|wire|document",
}
# "the design" is a thing, and "do not edit" is no task.
_NOT_AN_ORDER = r"(?<!\bthe )(?<!\bthis )(?<!\ba )(?<!\bnot )(?<!n't )(?<!\bnever )(?<![\w./-])"


class RouteChoice(NamedTuple):
    kind: str
    choice: ModelChoice

    @property
    def work(self) -> str:
        return self.kind.replace("_", " ")


def kind_of(routing: Routing, *texts: str, agent_type: str = "", usual_kind: str = "") -> str:
    """By the first of `texts` that says; "" if none does."""
    texts = tuple(text[:_LOOKED_AT].lower() for text in texts)
    for kind, route in routing.kinds.items():
        for phrase in filter(None, route.words):
            if any(
                re.search(rf"(?<!\w){re.escape(phrase.lower())}(?!\w)", text) for text in (agent_type.lower(), *texts)
            ):
                return kind
    if usual_kind:
        return usual_kind
    if any(re.search(_HARD, text) for text in texts):
        return "debugging"
    choices = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items())
    found = (re.search(rf"{_NOT_AN_ORDER}(?:{choices})\b(?![./]\w)", text) for text in texts)
    return next((match.lastgroup or "" for match in found if match), "")


def choose(routing: Routing, *texts: str, agent_type: str = "", usual_kind: str = "") -> RouteChoice | None:
    kind = kind_of(routing, *texts, agent_type=agent_type, usual_kind=usual_kind)
    route = routing.kinds.get(kind)
    return (
        RouteChoice(kind, ModelChoice(route.model, route.effort)) if route and (route.model or route.effort) else None
    )


def for_handoff(routing: Routing, path: str) -> RouteChoice | None:
    """By its next action."""
    from pitboard.handoff import note, store
    from pitboard.support.errors import PitboardError

    try:
        return choose(routing, store.read(path).parts.get(note.NEXT, ""))
    except PitboardError:
        return None


def is_a(family: str, model: str) -> bool:
    """Whether an alias or a full id names a model of that family."""
    return family in model.lower()
