"""GitHub Copilot CLI."""

from pitboard.parsers.base import Format
from pitboard.providers.interface import Provider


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

    def launch(self, prompt: str) -> list[str]:
        return ["copilot", "--interactive", prompt]
