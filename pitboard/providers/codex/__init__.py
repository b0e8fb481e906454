"""Codex."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pitboard.parsers.base import Format
from pitboard.providers.interface import Ability, Provider, RunningSession, resume_prompt

if TYPE_CHECKING:
    from pitboard.providers.hooks import Hooks
    from pitboard.providers.levers import Levers
    from pitboard.providers.live import LiveAgents
    from pitboard.providers.setup import Setup


class Codex(Provider):
    name = "codex"
    label = "Codex"
    abilities = frozenset({Ability.HOOKS, Ability.ROTATE, Ability.HOLD, Ability.SETUP, Ability.PLAN_METER})
    home_variable = "CODEX_HOME"
    default_homes = ("~/.codex",)
    log_folders = ("sessions", "archived_sessions")
    home_files = ("session_index.jsonl",)

    @property
    def log(self) -> Format:
        from pitboard.parsers.codex.formats import ROLLOUT

        return ROLLOUT

    def resume_command(self, path: str) -> list[str]:
        return ["codex", resume_prompt(path)]

    @property
    def setup(self) -> "Setup":
        from shutil import which

        from pitboard.providers.codex.setup import CodexSetup

        return CodexSetup(self.homes(), has_program=bool(which("codex")))

    def levers(self, root: str) -> "Levers":
        from pitboard.providers.codex.levers import CodexLevers

        return CodexLevers(root)

    @property
    def hooks(self) -> "Hooks":
        from pitboard.providers.codex.hooks import CodexHooks

        return CodexHooks()

    @property
    def live(self) -> "LiveAgents":
        from pitboard.providers.codex.live import LiveCodex

        return LiveCodex()

    def sessions_held_open(self, home: str) -> list[str]:
        from pitboard.providers.codex import threads

        return threads.locked_in(home)

    def prune_state(self) -> None:
        from pitboard.providers.codex import threads

        threads.prune()

    def compacts_at(self, root: str, window: int, context: int) -> int | None:
        from pitboard.providers.codex import settings

        return settings.compacts_at(root, window)

    def running(self, root: str) -> Iterator[RunningSession]:
        from pitboard.providers.codex import threads

        return map(threads.session_of, threads.every(root))
