"""The kind of work that a task's words describe, and the model for it. A heuristic, with no model call."""

import re
from typing import NamedTuple

from pitboard.providers.hooks import ModelChoice
from pitboard.support.config import Routing
from pitboard.support.errors import PitboardError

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
    """Return the kind of work, by the first of `texts` that shows one. Return "" if none does."""
    openings = [text[:_LOOKED_AT].lower() for text in texts]
    if kind := _kind_by_own_words(routing, [agent_type.lower(), *openings]):
        return kind
    if usual_kind:
        return usual_kind
    if any(re.search(_HARD, opening) for opening in openings):
        return "debugging"
    choices = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items())
    for opening in openings:
        if match := re.search(rf"{_NOT_AN_ORDER}(?:{choices})\b(?![./]\w)", opening):
            return match.lastgroup or ""
    return ""


def _kind_by_own_words(routing: Routing, texts: list[str]) -> str:
    """Return the first kind for which the user's config lists a phrase that one of the texts has, or ""."""
    for kind, route in routing.kinds.items():
        for phrase in filter(None, route.words):
            pattern = rf"(?<!\w){re.escape(phrase.lower())}(?!\w)"
            if any(re.search(pattern, text) for text in texts):
                return kind
    return ""


def choose(routing: Routing, *texts: str, agent_type: str = "", usual_kind: str = "") -> RouteChoice | None:
    """Return the route for the work that the texts describe, or None if the config has none for it."""
    kind = kind_of(routing, *texts, agent_type=agent_type, usual_kind=usual_kind)
    route = routing.kinds.get(kind)
    if route and (route.model or route.effort):
        return RouteChoice(kind, ModelChoice(route.model, route.effort))
    return None


def for_handoff(routing: Routing, path: str) -> RouteChoice | None:
    """Return the route for the next action of the handoff in that file."""
    # The hook of a subagent's launch imports this module, and needs no handoffs.
    from pitboard.handoff import note, store

    try:
        return choose(routing, store.read(path).parts.get(note.NEXT, ""))
    except PitboardError:
        return None


def is_a(family: str, model: str) -> bool:
    """Return whether an alias or a full id names a model of that family."""
    return family in model.lower()
