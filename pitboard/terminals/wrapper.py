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
from pitboard.terminals.job import SIGNAL_STATUS_BASE
from pitboard.terminals.mirror import Mirror

_KEYBOARD = 0
_DISPLAY = 1
_READ_BYTES = 1 << 16
_DEFAULT_ROWS = 24
_DEFAULT_COLUMNS = 80
_EXIT_SECONDS = 1


def _size() -> tuple[int, int]:
    """Return the rows and columns of our own terminal, which may report 0 for either."""
    columns, rows = os.get_terminal_size(_KEYBOARD)
    return rows or _DEFAULT_ROWS, columns or _DEFAULT_COLUMNS


class _PassThrough:
    """Copies keys to the child and its output to the display, and answers requests on the server's socket."""

    def __init__(self, child: PtyProcess, server: socket.socket) -> None:
        self.child = child
        self.server = server
        self.mirror = Mirror(*_size())
        self.input = b""  # Keys are queued, so that a large paste cannot block the child's output
        self.modes = termios.tcgetattr(_KEYBOARD)

    def give_back_the_terminal(self) -> None:
        with suppress(termios.error):
            termios.tcsetattr(_KEYBOARD, termios.TCSADRAIN, self.modes)

    def resize(self) -> None:
        self.mirror.resize(*_size())
        self.child.setwinsize(*_size())

    def run(self, signals: socket.socket) -> None:
        """Run until either terminal closes. `signals` gives one byte for each signal that this process gets."""
        pty = self.child.fd
        os.set_blocking(pty, False)
        tty.setraw(_KEYBOARD, termios.TCSANOW)
        while True:
            to_write = [pty] if self.input else []
            readable, writable, _ = select.select([_KEYBOARD, pty, self.server, signals], to_write, [])
            try:
                if pty in readable and not self._show(os.read(pty, _READ_BYTES)):
                    return
                if signals in readable:
                    self._on_signals(signals.recv(_READ_BYTES))
                    continue  # What was ready may no longer be after a suspension.
                if _KEYBOARD in readable:
                    typed = os.read(_KEYBOARD, _READ_BYTES)
                    if not typed:
                        return
                    self.input += typed
                if writable:
                    written = os.write(pty, self.input)
                    self.input = self.input[written:]
            except BlockingIOError:
                continue
            except OSError:  # This is how Linux reports that either terminal has closed.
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
        """Show the stopped child's last output and stop too, so that the user's shell takes over until `fg`."""
        with suppress(BlockingIOError):
            while self._show(os.read(self.child.fd, _READ_BYTES)):
                pass
        self.give_back_the_terminal()
        os.killpg(0, signal.SIGTSTP)
        tty.setraw(_KEYBOARD, termios.TCSANOW)
        self.resize()
        self.child.kill(signal.SIGCONT)

    def _show(self, data: bytes) -> bool:
        """Write output to the display and the mirror. Return False if there is none, which means that it ended."""
        rest = data
        while rest:
            written = os.write(_DISPLAY, rest)
            rest = rest[written:]
        self.mirror.feed(data)
        return bool(data)

    def _answer(self) -> None:
        """Answer one request from a `WrappedTerminal`, and queue the keys that it sends."""
        connection, _ = self.server.accept()
        with connection:
            connection.settimeout(1)
            request = orjson.loads(connection.makefile("rb").readline(_READ_BYTES))
            terminal = terminal_of(self.child.pid)
            shown = {"tty": terminal, "capture": self.mirror.capture(), "title": self.mirror.title}
            connection.sendall(orjson.dumps(shown))
            # If the worker has given up waiting, the line above has raised, and nothing is typed.
            self.input += request.get("send", "").encode()


def run(command: list[str]) -> int:
    """Run the program until it ends, and return its exit status."""
    with ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix="pitboard-")  # Only this user can open it.
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        path = os.path.join(folder, "run")
        server = stack.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(path)
        server.listen()
        job = background.command("pitboard.terminals.job", *command)
        child = PtyProcess.spawn(job, env=os.environ | {RUN_SOCKET_VARIABLE: path}, dimensions=_size())
        signals = _signals_as_socket(stack)
        terminal = _PassThrough(child, server)
        stack.callback(terminal.give_back_the_terminal)
        terminal.run(signals)
        _close(child)
    if child.exitstatus is None:
        return SIGNAL_STATUS_BASE + int(child.signalstatus)
    return int(child.exitstatus)


def _signals_as_socket(stack: ExitStack) -> socket.socket:
    """Return a socket from which the numbers of signals can be read, so that `select` can wait for them."""
    reading_end, writing_end = map(stack.enter_context, socket.socketpair())
    writing_end.setblocking(False)
    signal.set_wakeup_fd(writing_end.fileno())
    stack.callback(signal.set_wakeup_fd, -1)
    for number in (signal.SIGWINCH, signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    return reading_end


def _close(child: PtyProcess) -> None:
    """Give the child a moment to exit, and then hang up on it.

    Its terminal closes just before it ends, and a hang-up then would replace its exit status.
    """
    deadline = time.monotonic() + _EXIT_SECONDS
    while child.isalive() and time.monotonic() < deadline:
        time.sleep(0.01)
    child.delayafterclose = 0
    child.delayafterterminate = 0.5  # If our own terminal closed first, this is its time to leave in good order.
    child.close()
