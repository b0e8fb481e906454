"""What is kept about each running agent's process: what its hooks know, its wake file and its toggle."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from pitboard.control import tasks
from pitboard.providers.hooks import AgentProcess, HookEvent, HookKind, StartCause
from pitboard.providers.interface import Ability, RunningSession
from pitboard.providers.registry import DEFAULT, PROVIDERS, able_to
from pitboard.support.files import remove, safe_name
from pitboard.support.home import Home
from pitboard.support.priority import Priority
from pitboard.support.processes import ancestors, pid_exists
from pitboard.support.state_files import StateFiles

if TYPE_CHECKING:
    from pitboard.support.config import Budget, Config

_CHOICES_SECONDS = 7 * 86_400  # choices outlive their process for a while, since a session can be resumed


class OwnTaskBudget(NamedTuple):
    """One agent's budget for each task. The fields are keys of `[budget]`, and None leaves one to the config."""

    task_percent: float | None = None
    task_usd: float | None = None
    task_action: str | None = None

    @property
    def chosen(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value is not None}

    def over(self, budget: "Budget") -> "Budget":
        return budget._replace(**self.chosen)


class AgentChoices(NamedTuple):
    """What the user chose for one agent. None leaves it to the config."""

    automatic: bool | None = None
    priority: Priority | None = None
    held_at: float = 0  # when they held it by hand
    held_pid: int = 0  # of the process that had the session then
    held_names: tuple[str, ...] = ()  # that it had on the board, so that a release needs no ledger
    task_budget: OwnTaskBudget = OwnTaskBudget()

    def rotates_by_itself(self, config: "Config | None") -> bool:
        """Return whether automatic rotation is on for this agent. None stands for a config that does not mention it."""
        if self.automatic is not None:
            return self.automatic
        return config is not None and config.budget.action == "rotate"

    def released(self) -> "AgentChoices":
        return self._replace(held_at=0, held_pid=0, held_names=())


def _to_version_2(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"provider": DEFAULT.name, "terminal": old, "background": {"commands": old["background"]}}


_PROCESSES = StateFiles("seats", AgentProcess, upgrades=(_to_version_2,))
_CHOICES = StateFiles("choices", AgentChoices)


def after_event(known: AgentProcess | None, event: HookEvent) -> AgentProcess:
    """Return the process as it is now, given what earlier hooks left."""
    process = event.process._replace(wakeable=event.process.wakeable or event.kind is HookKind.SESSION_START)
    if known and event.start is not StartCause.STARTUP:
        process = process._replace(background=known.background, model_named=known.model_named)
        if known.session == process.session and known.wakeable:
            process = process._replace(wakeable=True)
    if event.kind is HookKind.TURN_END:
        process = process._replace(background=event.background)
    return process if event.model_named is None else process._replace(model_named=event.model_named)


def load(home: Home, key: int | str) -> AgentProcess | None:
    process = _PROCESSES.load(home, key)
    return process if process and process.provider in PROVIDERS else None


def find(home: Home, pid: int, session: str) -> AgentProcess | None:
    """Return the process that has or had this session, under whichever of the two is its key."""
    return load(home, pid) or load(home, session)


def calling(home: Home) -> AgentProcess | None:
    """Return the agent whose command this process is.

    Its ancestors say so. A variable counts only where they cannot, as in a sandbox that hides them.
    """
    for parent in ancestors():
        if process := load(home, parent.pid):
            return process
    named = {os.environ.get(each.live.session_variable) for each in able_to(Ability.ROTATE)}
    return next((each for each in _PROCESSES.every(home) if each.session in named and each.provider in PROVIDERS), None)


def running(process: AgentProcess) -> RunningSession | None:
    """Return what its provider says of it now. After a clear, a process with a pid of its own has another session."""
    provider = PROVIDERS[process.provider]
    if process.shares_pid:
        return next((found for found in provider.running(process.root) if found.session == process.session), None)
    return provider.running_as(process.root, process.pid)


def save(home: Home, process: AgentProcess) -> None:
    is_new = not os.path.exists(_PROCESSES.path(home, process.key))
    _PROCESSES.save(home, process.key, process)
    if is_new:  # once a process is often enough
        prune(home, spare=str(process.key))


def forget(home: Home, key: int | str) -> None:
    _PROCESSES.remove(home, key)
    remove(wake_file(home, key))


def forget_all_under(home: Home, root: str) -> None:
    """Forget the processes of a home folder whose hooks have been removed. They can no longer be rotated."""
    for process in _PROCESSES.every(home):
        if process.root == root and not process.hosted:
            forget(home, process.key)


def prune(home: Home, spare: str = "") -> None:
    """Forget processes that were killed, and so ran no last hook."""
    alive = set()
    for key in _PROCESSES.keys(home):
        if (process := load(home, key)) and (key == spare or _may_be_alive(process)):
            alive.add(safe_name(process.session))
        else:
            forget(home, key)
    _CHOICES.prune(home, _CHOICES_SECONDS, is_needed=lambda session: session in alive)
    tasks.prune(home)


def _may_be_alive(process: AgentProcess) -> bool:
    if found := running(process):
        return found.process.is_remote or found.process.is_running()
    return pid_exists(process.pid)


def wake_file(home: Home, key: int | str) -> str:
    return home.path("wake", safe_name(str(key)))


def wake(home: Home, pid: int, session: str = "") -> None:
    """Make it run a hook that can start a turn: by a prompt, or else by the file that it watches."""
    process = find(home, pid, session)
    if process and PROVIDERS[process.provider].live.takes_prompts:
        PROVIDERS[process.provider].live.prompt(session)
        return
    home.make("wake")
    with open(wake_file(home, pid), "w", encoding="utf-8") as file:
        file.write(os.urandom(4).hex())


def choices(home: Home, session: str) -> AgentChoices:
    if found := _CHOICES.load(home, session):
        return found
    with (
        suppress(OSError),
        open(home.path("automatic", safe_name(session)), encoding="utf-8") as file,
    ):  # as format 1 kept it
        return AgentChoices(automatic=file.read() == "on")
    return AgentChoices()


def choose(home: Home, session: str, chosen: AgentChoices) -> None:
    _CHOICES.save(home, session, chosen)


def held_by_hand(home: Home) -> dict[str, AgentChoices]:
    """Return the choices of each session that is held by hand, whether or not it runs."""
    every = ((session, _CHOICES.load(home, session)) for session in _CHOICES.keys(home))
    return {session: chosen for session, chosen in every if chosen and chosen.held_at}


def end_hold(home: Home, session: str) -> None:
    """End a hold by hand, even on a full disk."""
    released = choices(home, session).released()
    try:
        choose(home, session, released)
    except OSError:
        _CHOICES.remove(home, session)  # which needs no room, and may make enough for the other choices
        with suppress(OSError):
            choose(home, session, released)


def drop_names(home: Home, session: str) -> None:
    if (chosen := choices(home, session)).held_names:
        choose(home, session, chosen._replace(held_names=()))


def set_automatic(home: Home, session: str, on: bool) -> None:
    choose(home, session, choices(home, session)._replace(automatic=on))


def pass_on(home: Home, old: str, new: str) -> None:
    """Give an agent's task, and what the user chose for it, to the session that has taken it over."""
    tasks.pass_on(home, old, new)
    if (chosen := choices(home, old)) != AgentChoices():
        choose(home, new, chosen)
        _CHOICES.remove(home, old)
