"""GitHub Copilot CLI."""

import os

from pitboard.parsers.base import Format
from pitboard.providers.interface import Provider, resume_prompt


class CopilotCli(Provider):
    name = "copilot"
    label = "Copilot CLI"
    home_variable = "COPILOT_HOME"
    default_homes = ("~/.copilot",)
    log_folders = ("session-state",)
    home_files = ("session-store.db",)

    @property
    def log(self) -> Format:
        from pitboard.parsers.copilot.formats import EVENT_LOG

        return EVENT_LOG

    @property
    def cure_for_uncounted(self) -> str:
        return (
            "Before 1.0.81 it logs a run's counts only as it exits: exit it, or upgrade. Later versions keep them in "
            "session-store.db, which must lie beside session-state. If neither applies, its server sent no usage."
        )

    def resume_command(self, path: str) -> list[str]:
        return ["copilot", "--interactive", resume_prompt(path), "--add-dir", os.path.dirname(path)]
