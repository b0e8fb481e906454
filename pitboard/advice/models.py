"""Actions on what each token costs: the model, the effort and the speed."""

from collections import defaultdict
from collections.abc import Iterator

from pitboard.advice.action import Action
from pitboard.advice.situation import Situation, Tool
from pitboard.control.guards import work_kinds
from pitboard.ledger.read import activity
from pitboard.providers.interface import Ability
from pitboard.providers.levers import CheaperModel
from pitboard.reports.why.habits import Run
from pitboard.usage.model_names import canonical, family

_TOP_EFFORTS = ("xhigh", "max", "ultra")
_OUTPUT_SAVED_BY_HIGH_EFFORT = 0.25  # This is assumed: no log shows the same work at two efforts.
# A habit has been given up once this much time, and this part of the period's use, have gone by without it.
_GIVEN_UP_SECONDS = 7 * 86_400
_GIVEN_UP_PART = 0.2
_NEW_SESSIONS = "It holds for sessions that start from now on, unless a flag or a project's own settings say otherwise."


def _runs_on_defaults(situation: Situation, tool: Tool) -> list[Run]:
    """Return the calls of main threads, and of the subagents that took their model from one."""
    runs = []
    for row in tool.sessions:
        own = situation.found.habits.runs.get(row.id, [])
        inherited = {run.model for run in own if not run.thread}
        runs += [run for run in own if run.model in inherited]
    return runs


def _is_a_habit(some: list[Run], every: list[Run]) -> bool:
    if not some:
        return False
    last_at = max(run.last_at for run in some)
    later = [run for run in every if run.last_at > last_at]
    is_long_ago = any(run.last_at > last_at + _GIVEN_UP_SECONDS for run in later)
    return not is_long_ago or sum(run.cost for run in later) <= _GIVEN_UP_PART * sum(run.cost for run in every)


def _saving_on(run: Run, own: str, other: str) -> float:
    return run.saving(run.prices.rates(own), run.prices.rates(other))


def cheaper_default(situation: Situation, tool: Tool) -> Iterator[Action]:
    runs = _runs_on_defaults(situation, tool)
    by_step: dict[CheaperModel, list[Run]] = defaultdict(list)
    for run in runs:
        if step := tool.levers.cheaper_than(run.model):
            by_step[step].append(run)
    for step, dear in by_step.items():
        setting = tool.levers.default_model(step)
        if setting and _is_a_habit(dear, runs):
            yield Action(
                id="model",
                text=f"Make {step.label} the default model of {tool.provider.label}, in place of {step.own_label}",
                trade=f"Hard tasks may take more tries, or fail. /model brings {step.own_label} back.",
                saves=situation.found.share(sum(_saving_on(run, step.own, step.name) for run in dear)),
                settings={tool.levers.file: setting},
                notes=(
                    f"The saving is that of the same tokens at today's prices. Check that /model lists {step.label}.",
                    _NEW_SESSIONS,
                ),
            )


def lower_effort(situation: Situation, tool: Tool) -> Iterator[Action]:
    runs = _runs_on_defaults(situation, tool)
    highest = [run for run in runs if run.effort in _TOP_EFFORTS]
    if not _is_a_habit(highest, runs):
        return
    if setting := tool.levers.high_effort(sorted({canonical(run.model) for run in highest})):
        efforts = " and ".join(sorted({run.effort for run in highest}))
        yield Action(
            id="effort",
            text=f"Lower the default effort of {tool.provider.label} from {efforts} to high",
            trade="It thinks less on hard problems. The saving assumes a quarter less output.",
            saves=situation.found.share(sum(run.output_cost for run in highest) * _OUTPUT_SAVED_BY_HIGH_EFFORT),
            settings={tool.levers.file: setting},
            notes=(_NEW_SESSIONS,),
        )


def normal_speed(situation: Situation, tool: Tool) -> Iterator[Action]:
    if setting := tool.levers.normal_speed():
        fast = [run for run in _runs_on_defaults(situation, tool) if run.fast]
        saving = sum(run.saving(run.prices.rates(run.model, fast=True), run.prices.rates(run.model)) for run in fast)
        yield Action(
            id="speed",
            text=f"Switch off fast mode in {tool.provider.label}",
            trade="Answers come more slowly, from the same model.",
            saves=situation.found.share(saving),
            settings={tool.levers.file: setting},
            notes=(_NEW_SESSIONS,),
        )


def routed_subagents(situation: Situation, tool: Tool) -> Iterator[Action]:
    """Price the subagents that took their parent's model as routing would have launched them, dearer ones too."""
    workspace = situation.workspace
    routing = workspace.config.guards.routing
    if routing.enabled or not tool.provider.can(Ability.GUARDS):
        return
    saving = 0.0
    cheaper = set()
    for row in tool.sessions:
        runs = situation.found.habits.runs.get(row.id, [])
        inherited = {run.model for run in runs if not run.thread}
        of_subagents = [run for run in runs if run.thread and run.model in inherited]
        children = {child.id: child for child in activity.subagents(workspace.ledger, row.id)} if of_subagents else {}
        for run in of_subagents:
            child = children.get(run.thread)
            if not child or not child.type or child.type == "fork":
                continue
            usual = tool.provider.live.usual_work(child.type)
            route = work_kinds.choose(routing, child.description or "", agent_type=child.type, usual_kind=usual)
            if route and route.choice.model:
                saved = _saving_on(run, family(run.model), route.choice.model)
                saving += saved
                if saved > 0:
                    cheaper.add(child.id)
    yield Action(
        id="subagents",
        text=f"Run routine subagents on a cheaper model, as {len(cheaper):,} of yours could have",
        trade="A task's kind is guessed from its words, for conversations after a rotation too.",
        saves=situation.found.share(saving),
        settings={workspace.home.config_file: {"guards": {"routing": {"enabled": True}}}},
        notes=("A model that you or an agent's definition names is left alone.", *tool.set_up_notes),
    )
