"""Runs a program as a shell would, so that Ctrl+Z works under `pitboard run`.

The system ignores Ctrl+Z for a program that leads its own session, and Claude Code would then wait for `fg` for ever.
This process leads the session instead, and stops whenever the program does.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

SIGNAL_STATUS_BASE = 128  # A shell reports death by a signal as this plus the signal's number.


def _take_the_terminal() -> None:
    """Put the calling process's group in the foreground, ignoring the signal that would stop it for trying."""
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpid())
    signal.signal(signal.SIGTTOU, signal.SIG_DFL)


def main(command: list[str]) -> int:
    """Run the program, pass signals on to it, and return its exit status."""
    try:
        program = subprocess.Popen(command, process_group=0, preexec_fn=_take_the_terminal)
    except OSError as error:
        print(f"pitboard: {command[0]} cannot be started: {error.strerror}.", file=sys.stderr)
        return 1

    def pass_on(number: int, _: object = None) -> None:
        with suppress(OSError):
            os.killpg(program.pid, number)

    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, pass_on)
    while True:
        _, status = os.waitpid(program.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            break
        os.kill(os.getpid(), signal.SIGSTOP)  # This returns once the user has typed `fg`.
        pass_on(signal.SIGCONT)
    if os.WIFSIGNALED(status):
        return SIGNAL_STATUS_BASE + os.WTERMSIG(status)
    return os.WEXITSTATUS(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
