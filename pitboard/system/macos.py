"""macOS."""

import os
from contextlib import suppress

from pitboard.system.interface import NOTIFIER_SECONDS
from pitboard.system.posix import Posix

_SUPPORT = "~/Library/Application Support"
# The message comes on standard input, since any user can read a command line.
_NOTIFY = """on run argv
display notification (read POSIX file "/dev/stdin" as «class utf8») with title (item 2 of argv)
end run"""
_NOTIFICATION_SETTINGS = "~/Library/Preferences/com.apple.ncprefs.plist"
_SCRIPT_EDITOR = "com.apple.ScriptEditor2"  # osascript notifies in its name.
_ALLOWED = 1 << 25  # among an application's flags
_HOW_TO_ALLOW = (
    'run `display notification "Hello"` once in Script Editor, and allow it under System Settings, Notifications'
)


def _is_barred_from_notifying() -> bool:
    """Tell whether the settings keep Script Editor's notifications back. osascript succeeds all the same."""
    import plistlib
    from xml.parsers.expat import ExpatError

    unreadable = (OSError, ValueError, LookupError, TypeError, AttributeError, ExpatError)
    with suppress(*unreadable), open(os.path.expanduser(_NOTIFICATION_SETTINGS), "rb") as file:
        applications = plistlib.load(file)["apps"]
        return not any(each.get("bundle-id") == _SCRIPT_EDITOR and each["flags"] & _ALLOWED for each in applications)
    return False


def _succeeds(command: list[str], given: str) -> bool:
    import subprocess

    environment = os.environ | {"LC_ALL": "en_US.UTF-8"}  # Without a locale, pbcopy reads Mac Roman.
    data = given.encode(errors="replace")
    try:
        subprocess.run(command, input=data, env=environment, capture_output=True, timeout=NOTIFIER_SECONDS, check=True)
    except (OSError, ValueError, subprocess.SubprocessError):
        return False
    return True


class MacOS(Posix):
    name = "macOS"
    platform = "darwin"
    managed_claude_folder = "/Library/Application Support/ClaudeCode"
    notification_advice = f"If nothing showed, Script Editor may lack permission to notify: {_HOW_TO_ALLOW}."
    hides_some_environments = True  # It hides those of Apple's own programs, such as /bin/zsh.

    def own_folders(self) -> tuple[str, str]:
        folder = os.path.expanduser(f"{_SUPPORT}/pitboard")
        return folder, folder

    def desktop_app_folders(self) -> list[str]:
        return [os.path.expanduser(f"{_SUPPORT}/Claude/local-agent-mode-sessions")]

    def has_keyboard(self, pid: int, tty: str) -> bool | None:
        import psutil

        with suppress(psutil.Error):
            if self.terminal_of(pid) == tty:
                return psutil.Process(pid).status() != psutil.STATUS_STOPPED
        return None

    def notify(self, title: str, message: str, *, is_urgent: bool) -> str:
        if not _succeeds(["osascript", "-e", _NOTIFY, "Pitboard", title], message):
            return "osascript could not show a notification"
        if _is_barred_from_notifying():
            return f"Script Editor has no permission to notify ({_HOW_TO_ALLOW})"
        return ""

    def copy(self, text: str) -> bool:
        # Over ssh, this Mac's clipboard is not the one in front of the user.
        return "SSH_CONNECTION" not in os.environ and _succeeds(["pbcopy"], text)
