"""Calling one of Pitboard's functions on an agent's host, with the arguments that it would get here.

Requests go only to a host, never from one. Each end reads values by the annotations of its own copy of the function.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any, get_type_hints

import msgspec

from pitboard.board.model import AgentView
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.messages import Answer, HostRequest, bounded
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

Operation = Callable[..., Any]
# All that a host does on request: the public functions of these modules.
_MODULES = ("pitboard.board.attending", "pitboard.board.holding", "pitboard.network.hosts.commands")


def name_of(operation: Operation) -> str:
    return f"{operation.__module__}:{operation.__name__}"


@cache
def _types(operation: Operation) -> list[Any]:
    hints = get_type_hints(operation)
    return [hints[name] for name in signature(operation).parameters]


def sent(arguments: Sequence[object]) -> list[Any]:
    """The host puts in its own workspace, and its own view of an agent."""
    return [
        each.id if isinstance(each, AgentView) else None if isinstance(each, Workspace | Home | Config) else each
        for each in arguments
    ]


def perform(request: HostRequest, workspace: Workspace, agent: Callable[[str], AgentView]) -> object:
    module, _, name = request.operation.partition(":")
    operation = getattr(import_module(module), name, None) if module in _MODULES and name[:1] != "_" else None
    if not operation or getattr(operation, "__module__", "") != module:
        raise PitboardError(f"This Pitboard does not do {request.operation}. Install the same one on both.")
    own = {Workspace: workspace, Home: workspace.home, Config: workspace.config}
    arguments = [
        own[kind] if kind in own else agent(value) if kind is AgentView else msgspec.convert(value, kind, strict=False)
        for kind, value in zip(_types(operation), request.arguments, strict=False)
    ]
    return operation(*arguments)


def result(operation: Operation, host: str, answer: Answer) -> Any:
    if answer.refusal:
        raise PitboardError(f"{host}: {answer.refusal}")
    kind = get_type_hints(operation)["return"]
    try:
        return bounded(msgspec.json.decode(answer.value, type=kind, strict=False), whole_texts=True)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        raise PitboardError(f"{host} gave an answer that cannot be read. Install the same Pitboard on both.") from None
