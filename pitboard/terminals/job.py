"""Runs a program as a shell would, so that Ctrl+Z works under `pitboard run`.

The system ignores Ctrl+Z for a program that leads its own session, and Claude Code would then wait for `fg` for ever.
This process leads the session instead, and stops whenever the program does.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def _take_the_terminal() -> None:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpid())
    signal.signal(signal.SIGTTOU, signal.SIG_DFL)


def main(command: list[str]) -> int:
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
    while os.WIFSTOPPED(status := os.waitpid(program.pid, os.WUNTRACED)[1]):
        os.kill(os.getpid(), signal.SIGSTOP)
        pass_on(signal.SIGCONT)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
