"""Gemini CLI."""

import os

from pitboard.parsers.base import Format
from pitboard.providers.interface import Provider, resume_prompt
from pitboard.support.files import names_in, real_path


class GeminiCli(Provider):
    name = "gemini"
    label = "Gemini CLI"
    home_variable = "GEMINI_CLI_HOME"
    default_homes = ("~/.gemini", "~/.cache/.gemini")  # the second is used inside macOS's sandbox
    log_folders = ("tmp",)

    @property
    def log(self) -> Format:
        from pitboard.parsers.gemini.formats import CHAT

        return CHAT

    def resume_command(self, path: str) -> list[str]:
        """Return the command that resumes a handoff.

        It asks before it reads a file outside the project. Allowing the folder would ask for more than that.
        """
        return ["gemini", "--prompt-interactive", resume_prompt("@" + path.replace(" ", "\\ "))]

    def homes(self) -> list[str]:
        """Return its home folders. Its variable takes the place of the user's home folder, not of its own."""
        base = os.environ.get(self.home_variable, "").strip() or "~"
        return [real_path(base + home[1:]) for home in self.default_homes]

    def is_home(self, folder: str) -> bool:
        projects = os.path.join(folder, "tmp")
        return any(os.path.isdir(os.path.join(projects, name, "chats")) for name in names_in(projects))
