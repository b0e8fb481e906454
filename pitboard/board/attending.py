"""What a key does to an agent. None of it answers the agent."""

from pitboard.alerts import attention
from pitboard.board.model import ENDED, AgentView
from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.providers.hooks import Reason
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home


def mark_seen(home: Home, agent: AgentView) -> str:
    """Clear the mark that the user saw, if a look is all that it asks for. One that has come since is still news."""
    if not agent.attention:
        return ""
    attention.mark_seen(home, agent.id, agent.attention.since)
    if agent.attention.reason in (Reason.FINISHED, Reason.DIED):
        return ""
    return f"{agent.name} keeps its mark until it goes on."


def snooze(home: Home, agent: AgentView, until: float) -> None:
    attention.snooze(home, agent.id, until)


def cancel_rotation(home: Home, agent: AgentView) -> None:
    from pitboard.board import request  # the monitor starts without the steps of a rotation

    request.cancel(home, agent.id)


def set_automatic(home: Home, agent: AgentView, automatic: bool) -> str:
    if automatic and agent.cannot_rotate and not agent.process:
        raise PitboardError(f"{agent.name} cannot be rotated: {agent.cannot_rotate}")
    processes.set_automatic(home, agent.id, automatic)
    if automatic:
        records.allow_retry(home, agent.id)
    return f"{agent.name} " + ("rotates by itself, when that pays." if automatic else "only warns.")


def go_to(home: Home, agent: AgentView) -> None:
    from pitboard.terminals import focus

    if agent.state is ENDED:
        raise PitboardError("It has ended, so there is no pane to go to.")
    if agent.host:
        raise PitboardError(f"It runs on {agent.host}, in {agent.cwd}.")
    known = agent.process or agent
    focus.go_to((agent.process and agent.process.terminal_pid) or known.pid, known.terminal, agent.cwd)
    mark_seen(home, agent)
