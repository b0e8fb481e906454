"""Codex."""

from pitboard.parsers.base import Format
from pitboard.providers.interface import Ability, Provider


class Codex(Provider):
    name = "codex"
    label = "Codex"
    abilities = frozenset({Ability.PLAN_METER})
    home_variable = "CODEX_HOME"
    default_homes = ("~/.codex",)
    log_folders = ("sessions", "archived_sessions")
    home_files = ("session_index.jsonl",)

    @property
    def log(self) -> Format:
        from pitboard.parsers.codex.formats import ROLLOUT

        return ROLLOUT

    def launch(self, prompt: str) -> list[str]:
        return ["codex", prompt]
