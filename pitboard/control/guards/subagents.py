"""A subagent's launch: it has no cache to lose yet, so its model is chosen here, by its work and by the Opus cap."""

import time

from pitboard.control.guards import definitions, places, work_kinds
from pitboard.control.guards.definitions import Definition
from pitboard.control.guards.places import WORKING, Place
from pitboard.hook_context import Context
from pitboard.ledger import guard_events
from pitboard.parsers.base import Json, mapping, string


def launch(context: Context) -> Json:
    """Changes the call's arguments and decides nothing, so that the user's permission rules still apply."""
    arguments, guards = mapping(context.payload.get("tool_input")), context.config.guards
    agent_type = string(arguments.get("subagent_type")) or "general-purpose"
    inherited = string(context.payload.get("model"))
    if agent_type == "fork":  # it shares its parent's cache and model, whatever the call says
        _get_place(context, inherited, regardless=True)
        return {}
    defined = definitions.find(context, agent_type)
    if defined is None and not arguments.get("model"):
        return {}
    named = _named(context, arguments, defined or Definition())
    changes: Json = {}
    words = ""
    task = string(arguments.get("description")), string(arguments.get("prompt"))
    choice = (
        guards.routing.enabled and not named.model and work_kinds.choose(guards.routing, *task, agent_type=agent_type)
    )
    if choice:
        effort = "" if named.effort else choice.effort
        if choice.model and not work_kinds.is_a(choice.model, inherited):
            changes["model"] = choice.model
        if effort and (changes or effort != mapping(context.payload.get("effort")).get("level")):
            changes["effort"] = effort
        words = f"subagent routed to {work_kinds.model_words(choice.model, effort)} for {choice.work}"
    if not _get_place(context, changes.get("model") or named.model or inherited):
        changes["model"] = "sonnet"
        words = f"subagent launched on Sonnet: the Opus cap of {guards.opus.cap} was reached"
    if not changes:
        return {}
    guard_events.record(context.home, context.seat.root, context.session, words)
    return context.say(updatedInput=arguments | changes)


def _named(context: Context, arguments: Json, defined: Definition) -> Definition:
    """What the user asked for, in Claude Code's order of precedence."""
    variable = context.environment.get
    default = variable("CLAUDE_CODE_SUBAGENT_MODEL", "").removesuffix("inherit")
    return Definition(
        string(arguments.get("model")) or defined.model or default,
        string(arguments.get("effort")) or defined.effort or variable("CLAUDE_CODE_EFFORT_LEVEL", ""),
    )


def _get_place(context: Context, model: str, regardless: bool = False) -> bool:
    """Whether it may run on that model. It never waits: the place it lacks may be its own parent's."""
    cap, seat, call = context.config.guards.opus.cap, context.seat, string(context.payload.get("tool_use_id"))
    if not cap or not context.pid or not call or not work_kinds.is_a("opus", model):
        return True
    workspace = places.workspace_of(string(context.payload.get("cwd")))
    place = Place(
        context.pid, seat.root, workspace, WORKING, time.time(), model, launch=call, transcript=seat.transcript
    )
    with places.deciding(context.home, workspace) as census:
        if admitted := regardless or census.has_room(cap, place):
            places.save(context.home, place)
    return admitted
