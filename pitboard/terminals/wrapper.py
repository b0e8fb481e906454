"""`pitboard run`: passes a program's terminal through unchanged, and lets a rotation's worker see it and type."""

import os
import select
import shutil
import signal
import socket
import tempfile
import termios
import time
import tty
from contextlib import ExitStack, suppress

import orjson
import psutil
from ptyprocess import PtyProcess

from pitboard.support import background
from pitboard.support.processes import terminal_of
from pitboard.terminals.address import RUN_SOCKET_VARIABLE
from pitboard.terminals.mirror import Mirror

_KEYBOARD, _DISPLAY = 0, 1


def _size() -> tuple[int, int]:
    columns, rows = os.get_terminal_size(_KEYBOARD)
    return rows or 24, columns or 80


class _PassThrough:
    def __init__(self, child: PtyProcess, server: socket.socket) -> None:
        self.child, self.server = child, server
        self.mirror = Mirror(*_size())
        self.input = b""  # queued, so that a large paste cannot block the child's output
        self.modes = termios.tcgetattr(_KEYBOARD)

    def give_back_the_terminal(self) -> None:
        with suppress(termios.error):
            termios.tcsetattr(_KEYBOARD, termios.TCSADRAIN, self.modes)

    def resize(self) -> None:
        self.mirror.resize(*_size())
        self.child.setwinsize(*_size())

    def run(self, signals: socket.socket) -> None:
        pty = self.child.fd
        os.set_blocking(pty, False)
        tty.setraw(_KEYBOARD, termios.TCSANOW)
        while True:
            readable, writable, _ = select.select(
                [_KEYBOARD, pty, self.server, signals], [pty] if self.input else [], []
            )
            try:
                if pty in readable and not self._show(os.read(pty, 1 << 16)):
                    return
                if signals in readable:
                    self._on_signals(signals.recv(64))
                    continue  # what was ready may not be after a suspension
                if _KEYBOARD in readable:
                    if not (typed := os.read(_KEYBOARD, 1 << 16)):
                        return
                    self.input += typed
                if writable:
                    self.input = self.input[os.write(pty, self.input) :]
            except BlockingIOError:
                continue
            except OSError:  # how Linux reports that either terminal has closed
                return
            if self.server in readable:
                with suppress(OSError, ValueError, psutil.Error):
                    self._answer()

    def _on_signals(self, numbers: bytes) -> None:
        for number in numbers:
            if number == signal.SIGWINCH:
                self.resize()
            elif number != signal.SIGCHLD:
                self.child.kill(number)
            elif self.child.isalive() and psutil.Process(self.child.pid).status() == psutil.STATUS_STOPPED:
                self._suspend()

    def _suspend(self) -> None:
        with suppress(BlockingIOError):
            while self._show(os.read(self.child.fd, 1 << 16)):
                pass
        self.give_back_the_terminal()
        os.killpg(0, signal.SIGTSTP)  # until `fg`
        tty.setraw(_KEYBOARD, termios.TCSANOW)
        self.resize()
        self.child.kill(signal.SIGCONT)

    def _show(self, data: bytes) -> bool:
        rest = data
        while rest:
            rest = rest[os.write(_DISPLAY, rest) :]
        self.mirror.feed(data)
        return bool(data)

    def _answer(self) -> None:
        with self.server.accept()[0] as connection:
            connection.settimeout(1)
            request = orjson.loads(connection.makefile("rb").readline(1 << 16))
            terminal = terminal_of(self.child.pid)
            shown = {"tty": terminal, "capture": self.mirror.capture(), "title": self.mirror.title}
            connection.sendall(orjson.dumps(shown))
            self.input += request.get("send", "").encode()  # not reached if the worker has given up waiting


def _let_it_exit(child: PtyProcess) -> None:
    """Its terminal closes a moment before it ends, and a hang-up then would replace its exit status."""
    deadline = time.monotonic() + 1
    while child.isalive() and time.monotonic() < deadline:
        time.sleep(0.01)


def run(command: list[str]) -> int:
    """The program's exit status."""
    with ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix="pitboard-")  # private to this user
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        server = stack.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(path := os.path.join(folder, "run"))
        server.listen()
        job = background.command("pitboard.terminals.job", *command)
        child = PtyProcess.spawn(job, env=os.environ | {RUN_SOCKET_VARIABLE: path}, dimensions=_size())
        signals, signalled = map(stack.enter_context, socket.socketpair())
        signalled.setblocking(False)
        signal.set_wakeup_fd(signalled.fileno())
        stack.callback(signal.set_wakeup_fd, -1)
        for number in (signal.SIGWINCH, signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        terminal = _PassThrough(child, server)
        stack.callback(terminal.give_back_the_terminal)
        terminal.run(signals)
        child.delayafterclose = 0
        child.delayafterterminate = 0.5  # time to leave in good order, if our own terminal closed first
        _let_it_exit(child)
        child.close()
    return int(child.exitstatus if child.exitstatus is not None else 128 + child.signalstatus)
