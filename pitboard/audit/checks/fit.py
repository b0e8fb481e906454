"""Whether an agent's description, model and effort suit its job."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pitboard.audit.evidence import Evidence
from pitboard.audit.loads import Load
from pitboard.providers.definitions.blocks import estimate
from pitboard.providers.definitions.findings import Charge, Finding
from pitboard.providers.definitions.project import MAIN, AgentDefinition
from pitboard.providers.registry import model_label
from pitboard.usage.model_names import family

_HEAVY_FAMILIES = ("opus", "fable", "mythos")
_SAYS_WHEN = re.compile(
    r"\b(?:when(?:ever)?|after|before|once|if|during|proactively|invoked?|delegate|trigger(?:s|ed)?|activates?|"
    r"(?:spawned|called|launched|dispatched|run) (?:by|from|with)|"
    r"(?:used?|call)(?: (?:this|it|me|only|the)\b[\w -]{0,30}?)? (?:for|to|on|in|at|as|with)|(?:best|ideal) for)\b|"
    r"<example>",
    re.IGNORECASE,
)
# The wording is judged in English only.
_ANOTHER_LANGUAGE = re.compile(
    r"[^\W\d_a-z]|\b(?:und|der|wenn|nach|pour|les|des|para|cuando|quando|que|del|voor|een|untuk|yang)\b", re.IGNORECASE
)
_LIGHT_JOB = re.compile(
    r"\b(?:format(?:s|ter|ting)|lint(?:s|er|ing)?|typos?|spell\w*|renames?|grep|locat(?:es?|or)|look(?:s )?ups?|"
    r"(?:find|list|count|search)(?:s|es)? (?:for |the )?(?:files?|code\w*|symbols?|usages?|lines)|"
    r"file (?:finder|search\w*)|"
    r"commit messages?|changelogs?|summari[sz]\w+|runs? (?:the )?tests?|test runner|boilerplate|sorts? imports)\b",
    re.IGNORECASE,
)
_HARD_JOB = re.compile(
    r"\b(?:architect|design|secur|debug|review|plan|research|audit|analy|diagnos|root cause|refactor|implement|"
    r"reason|complex|strateg|orchestrat|investigat|fix(?:es)? (?:the )?(?:bug|fail)|verif|optimi|migrat|proof|prove)",
    re.IGNORECASE,
)


def check(evidence: Evidence) -> Iterator[Finding]:
    for agent in evidence.project.agents:
        load = evidence.loads[agent.name]
        yield from (*_description(agent), *_weight(agent, load, bool(evidence.project.model_of(agent))))


def _description(agent: AgentDefinition) -> Iterator[Finding]:
    description = agent.front.text("description")
    if not _SAYS_WHEN.search(description) and not _ANOTHER_LANGUAGE.search(description):
        message = f"{agent.name}'s description does not say when to delegate, and the main session has no other guide."
        cure = 'Add the occasion, as in "Use after changing a migration."'
        charge = Charge(MAIN, estimate(description))
        yield agent.finding("vague-description", agent.front.line("description"), message, cure, charge)


def _weight(agent: AgentDefinition, load: Load, is_chosen: bool) -> Iterator[Finding]:
    front = agent.front
    job = f"{agent.name.replace('-', ' ')}. {front.text('description')}"
    if not (light := _LIGHT_JOB.search(job)) or _HARD_JOB.search(job):
        return
    looks = f'its job looks routine ("{light[0]}")'
    # What an agent inherits is known only from its history.
    if family(load.model) in _HEAVY_FAMILIES and (is_chosen or load.usage):
        message = f"{agent.name} {'runs on' if is_chosen else 'inherits'} {model_label(load.model)}, but {looks}."
        cure = "Try `model: sonnet` or `haiku`. The cost shown is the difference from Sonnet for the same tokens."
        yield replace(agent.finding("heavy-model", front.line("model"), message, cure), lighter_model="sonnet")
    if front.text("effort") in ("high", "xhigh", "max"):
        message = f"{agent.name} thinks at {front.text('effort')} effort, which is paid as output, but {looks}."
        yield agent.finding("heavy-effort", front.line("effort"), message, "Try `effort: low` or `medium`.")
