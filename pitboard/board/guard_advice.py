"""What the ledger says of one agent: what the guards did, and what those that are off would do."""

from typing import NamedTuple

from pitboard.board.model import AgentView
from pitboard.control.guards import work_kinds
from pitboard.ledger import activity
from pitboard.ledger.database import Ledger
from pitboard.ledger.guard_events import tokens_in
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.support.config import Guards, Routing

_WORTH_SAYING = 2000  # tokens
_CALLS_WHILE_FRESH = 3  # after these, a switch of model wastes more cache than the advice is worth


class GuardFindings(NamedTuple):
    """Changes only with the session's revision."""

    acts: tuple[tuple[float, str], ...]  # the latest first
    kept_out: str
    advice: tuple[str, ...]


def findings(ledger: Ledger, guards: Guards, agent: AgentView) -> GuardFindings:
    sessions = (agent.id, *(link.old for link in agent.links[-100:]))
    acts, outputs, tokens = activity.guard_record(ledger, sessions)
    advice = (
        _after_rotation(guards.routing, agent),
        "" if guards.routing.enabled else _subagents(ledger, guards.routing, agent),
        "" if guards.output.enabled else _long_output(ledger, guards.output.limit_chars, agent),
    )
    return GuardFindings(
        tuple((at, text.one_line(words)) for at, words in acts),
        f"~{text.tokens(tokens)} tokens kept out of {text.count(outputs, 'long output')}" if outputs else "",
        tuple(filter(None, advice)),
    )


def _after_rotation(routing: Routing, agent: AgentView) -> str:
    if not agent.links or agent.usage.calls > _CALLS_WHILE_FRESH or (routing.enabled and not agent.usage.calls):
        return ""
    route = work_kinds.for_handoff(routing, agent.links[-1].handoff)
    if not route or (agent.usage.model and work_kinds.is_a(route.choice.model, agent.usage.model)):
        return ""
    return f"next is {route.work}, which suits {route.choice.words}"


def _subagents(ledger: Ledger, routing: Routing, agent: AgentView) -> str:
    on_opus = activity.subagents_on(ledger, agent.id, "opus", most=200)
    usual = PROVIDERS[agent.provider].live.usual_work
    routes = (work_kinds.choose(routing, task, agent_type=name, usual_kind=usual(name)) for name, task in on_opus)
    routine = sum(route is not None and route.choice.model in ("sonnet", "haiku") for route in routes)
    return f"{text.count(routine, 'subagent')} did routine work on Opus: see guards.routing" if routine else ""


def _long_output(ledger: Ledger, limit: int, agent: AgentView) -> str:
    tokens = tokens_in(activity.characters_over(ledger, agent.id, "Bash", limit))
    return f"~{text.tokens(tokens)} tokens of long output: see guards.output" if tokens >= _WORTH_SAYING else ""
