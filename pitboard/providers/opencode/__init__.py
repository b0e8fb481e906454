"""OpenCode."""

import json
import os
from glob import escape, glob

from pitboard.parsers.base import Format
from pitboard.providers.interface import Provider, resume_prompt
from pitboard.support.errors import PitboardError
from pitboard.support.files import names_in, real_path


class OpenCode(Provider):
    name = "opencode"
    label = "OpenCode"
    home_variable = "OPENCODE_DB"
    default_homes = ("~/.local/share/opencode",)
    log_folders = ("",)  # its database lies in the home itself, with one more for each preview channel

    @property
    def log(self) -> Format:
        from pitboard.parsers.opencode.formats import DATABASE

        return DATABASE

    @property
    def cure_for_uncounted(self) -> str:
        return f"A call that was interrupted in a tool never gets its counts. Otherwise: {super().cure_for_uncounted}"

    def resume_command(self, path: str) -> list[str]:
        allowed = json.dumps({"external_directory": {os.path.join(os.path.dirname(path), "*"): "allow"}})
        return ["env", f"OPENCODE_PERMISSION={allowed}", "opencode", "--prompt", resume_prompt(path)]

    def homes(self) -> list[str]:
        data = os.environ.get("XDG_DATA_HOME")
        return [real_path(os.path.join(data, "opencode") if data else self.default_homes[0])]

    def is_home(self, folder: str) -> bool:
        has_files = os.path.isdir(os.path.join(folder, "storage", "message"))
        return has_files or any(name.startswith("opencode") for name in names_in(folder, ".db"))

    def log_places(self, home: str) -> list[str]:
        """Return the folders and files to read. Its variable names a file, which may be anywhere and have any name."""
        named = os.environ.get(self.home_variable, "").strip()
        if named in ("", ":memory:") or home not in self.homes():
            return [home]
        file = real_path(os.path.join(home, named))
        return [home] if os.path.dirname(file) == home and self.log.accepts(os.path.basename(file)) else [file, home]

    def unread_sessions(self, home: str) -> PitboardError | None:
        sessions = os.path.join(home, "storage", "session")
        with_messages = set(names_in(os.path.join(home, "storage", "message")))
        known = {name for project in names_in(sessions) for name in names_in(os.path.join(sessions, project), ".json")}
        lost = [key for key in with_messages if f"{key}.json" not in known]
        if any(names_in(os.path.join(home, "storage", "message", key)) for key in lost):
            cause = f"{home} has messages whose sessions are gone from {sessions}."
            return PitboardError(cause, "Restore that folder to count them.")
        if not with_messages and glob(os.path.join(escape(home), "project", "*", "storage", "session", "message")):
            cause = f"{home} has the files of a very early OpenCode."
            return PitboardError(cause, "Run OpenCode 1.1 once, which moves them.")
        return None
