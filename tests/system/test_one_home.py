"""Only `pitboard.system` asks which system it is on, or uses what some system lacks."""

import ast
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
ASKING = {
    *("sys.platform", "sys.getwindowsversion", "os.name", "os.uname"),
    *("platform.system", "platform.platform", "platform.uname", "platform.mac_ver", "platform.win32_ver"),
    *("psutil.LINUX", "psutil.MACOS", "psutil.POSIX", "psutil.WINDOWS"),
    *("pitboard.system.linux", "pitboard.system.macos", "pitboard.system.posix", "pitboard.system.windows"),
}
NOT_EVERYWHERE = {
    *("fcntl", "grp", "msvcrt", "pty", "ptyprocess", "pwd", "resource", "termios", "tty", "winreg", "select.select"),
    *("os.execv", "os.execvp", "os.fchmod", "os.fork", "os.geteuid", "os.getuid", "os.kill", "os.killpg", "os.mkfifo"),
    *("os.nice", "os.pread", "os.setsid", "os.O_NOFOLLOW", "os.O_NONBLOCK", "time.CLOCK_BOOTTIME", "time.tzset"),
    *("signal.alarm", "signal.pthread_sigmask", "signal.SIGALRM", "signal.SIGHUP", "signal.SIGKILL", "signal.SIGPIPE"),
}
# These work with terminals, and are reached only where `SYSTEM.is_posix`.
POSIX_ONLY = {
    "pitboard/providers/claude/acceptance.py",
    "pitboard/terminals/job.py",
    "pitboard/terminals/notification.py",
    "pitboard/terminals/wrapper.py",
}


def sources():
    for folder in ("pitboard", "parsers", "tui"):
        for path in sorted((CHECKOUT / folder).rglob("*.py")):
            name = path.relative_to(CHECKOUT).as_posix()
            if not name.startswith(("pitboard/system/", "pitboard/parsers/", "pitboard/tui/")):
                yield name, ast.parse(path.read_bytes())


def names_used(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield f"{node.value.id}.{node.attr}"


@pytest.mark.parametrize("code", ["import sys\nsys.platform", "from sys import platform", "import os\nos.name"])
def test_asking_is_noticed(code):
    assert ASKING.intersection(names_used(ast.parse(code)))


def test_nothing_else_depends_on_the_system():
    found = {}
    for name, tree in sources():
        banned = ASKING if name in POSIX_ONLY else ASKING | NOT_EVERYWHERE
        if used := banned.intersection(names_used(tree)):
            found[name] = used
    assert found == {}
