"""Calling one of Pitboard's functions on an agent's host, with the arguments that it would get here.

Requests go only to a host, never from one. Each end reads values by the annotations of its own copy of the function.
"""

import subprocess
from collections.abc import Callable, Sequence
from functools import cache
from inspect import signature
from typing import Any, NamedTuple, get_type_hints

import msgspec

from pitboard.board import actions
from pitboard.board.model import AgentView
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts.messages import Answer, HostRequest, bounded
from pitboard.support import background, own_command
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.naming import FOR_HOSTS
from pitboard.timeline.findings import findings

Operation = Callable[..., Any]


class CommandOutcome(NamedTuple):
    status: int
    output: str
    errors: str


def run_command(home: Home, command: str, arguments: list[str], columns: int) -> CommandOutcome:
    """Run a Pitboard command here for another machine, whose terminal is `columns` wide."""
    if command not in FOR_HOSTS:
        raise PitboardError(f"`pitboard {command}` is not run for another machine.")
    done = subprocess.run(
        background.command("pitboard", command, "--here", *arguments),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=background.environment(home) | {"COLUMNS": str(columns)},
    )
    return CommandOutcome(
        done.returncode, own_command.for_elsewhere(done.stdout), own_command.for_elsewhere(done.stderr)
    )


# This lists all that a host does on request, by the name that crosses the connection.
_OPERATIONS: dict[str, Operation] = {
    "mark_seen": actions.mark_seen,
    "snooze": actions.snooze,
    "cancel_rotation": actions.cancel_rotation,
    "set_automatic": actions.set_automatic,
    "hold": actions.hold,
    "release": actions.release,
    "set_priority": actions.set_priority,
    "set_task_budget": actions.set_task_budget,
    "note_presence": actions.note_presence,
    "run_command": run_command,
    "timeline": findings,
}
_NAMES = {operation: name for name, operation in _OPERATIONS.items()}


def name_of(operation: Operation) -> str:
    return _NAMES[operation]


@cache
def _parameter_types(operation: Operation) -> list[Any]:
    hints = get_type_hints(operation)
    return [hints[name] for name in signature(operation).parameters]


def to_send(arguments: Sequence[object]) -> list[Any]:
    """Return the arguments as they cross. The host puts in its own workspace, and its own view of an agent."""
    values: list[Any] = []
    for argument in arguments:
        if isinstance(argument, AgentView):
            values.append(argument.id)
        elif isinstance(argument, Workspace | Home | Config):
            values.append(None)
        else:
            values.append(argument)
    return values


def perform(request: HostRequest, workspace: Workspace, find_agent: Callable[[str], AgentView]) -> object:
    """Call the operation that a request names, on the host, and return its result."""
    operation = _OPERATIONS.get(request.operation)
    if not operation:
        raise PitboardError(f"This Pitboard does not do {request.operation}.", "Install the same one on both.")
    own = {Workspace: workspace, Home: workspace.home, Config: workspace.config}
    arguments = []
    for kind, value in zip(_parameter_types(operation), request.arguments, strict=False):
        if kind in own:
            arguments.append(own[kind])
        elif kind is AgentView:
            arguments.append(find_agent(value))
        else:
            arguments.append(msgspec.convert(value, kind, strict=False))
    return operation(*arguments)


def read_result(operation: Operation, host: str, answer: Answer) -> Any:
    """Return the value in a host's answer, as the type that the operation returns, or raise the host's refusal."""
    if answer.refusal:
        raise PitboardError(f"{host}: {answer.refusal}")
    kind = get_type_hints(operation)["return"]
    try:
        return bounded(msgspec.json.decode(answer.value, type=kind, strict=False), whole_texts=True)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        raise PitboardError(
            f"{host} gave an answer that cannot be read.", "Install the same Pitboard on both."
        ) from None
