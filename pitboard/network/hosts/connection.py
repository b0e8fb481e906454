"""One host: its ssh process, what it last said, and trying again."""

import asyncio
import itertools
import os
import random
import signal
import time
import traceback
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeVar

from pitboard import __version__
from pitboard.alerts.outbox import Alert
from pitboard.board.model import Board
from pitboard.ledger import host_calls
from pitboard.ledger.database import Ledger
from pitboard.ledger.lifecycle.opening import explained, open_ledger
from pitboard.network.hosts import messages, ssh
from pitboard.network.hosts.messages import (
    AccountReadings,
    AlertsNews,
    Answer,
    BoardNews,
    CallsNews,
    Frame,
    HostRequest,
    Known,
    OpenScreen,
    Ping,
    ReadingsNews,
    Settled,
    ToHost,
    Watch,
)
from pitboard.network.hosts.ssh import HostError, HostFault
from pitboard.support import background
from pitboard.support.config import Host
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_LONGEST_PAUSE, _LONGEST_PAUSE_IF_LASTING = 60, 600  # a server may ban whoever fails to log in too often
_STEADY_SECONDS = 30
_MOST_NOISE = 1 << 16  # bytes of login scripts, and of standard error
_MOST_CALLS = 5_000_000  # a connection
_BYTES_A_SECOND = 16 << 20
_SLOW = HostFault("it is slow to answer", "Check the network, and its load.")
_Result = TypeVar("_Result")


class HostState(NamedTuple):
    """What a host last said. It is stale while there is a fault."""

    board: Board | None = None
    readings: tuple[AccountReadings, ...] = ()
    alerts: tuple[Alert, ...] = ()
    fault: HostFault | None = None
    heard_at: float | None = None
    clock_lead: float = 0  # seconds
    calls_received: int = 0


class Connection:
    """Lives on one event loop. Any thread may read `state`."""

    def __init__(
        self, name: str, host: Host, home: Home, watch: Watch, since: float | None, changed: Callable[[], None]
    ) -> None:
        """It asks for the calls of sessions active `since` then, if that is given."""
        self.name, self.host, self.state = name, host, HostState()
        self._home, self._watch, self._since, self._changed = home, watch, since, changed
        self._process: Process | None = None
        self._greeted, self.settled = asyncio.Event(), asyncio.Event()
        self._numbers, self._heard = itertools.count(), 0.0
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        self._screen: tuple[int, Callable[[Frame | None], object]] | None = None

    async def keep(self) -> None:
        """Until it is cancelled."""
        pause = 1.0
        while True:
            began = time.monotonic()
            fault = await self._attempt()
            if not self._watch.follow:
                return
            pause = 1 if self._heard - began > _STEADY_SECONDS else pause
            await asyncio.sleep(_jittered(pause))
            pause = min(pause * 2, _LONGEST_PAUSE_IF_LASTING if fault.is_lasting else _LONGEST_PAUSE)

    def watch(self, watch: Watch) -> None:
        self._watch = watch
        self.send(watch)

    async def settle(self, patience: float) -> None:
        """Wait for what was asked once: for the host's `timeout` to hear from it, and then for `patience`."""
        try:
            await asyncio.wait_for(self._greeted.wait(), self.host.timeout)
            await asyncio.wait_for(self.settled.wait(), patience)
        except TimeoutError:
            cause = f"it has not answered in {self.host.timeout:g} s"
            silent = HostFault(cause, f"Check that it is up, or raise timeout under [hosts.{self.name}].")
            busy = HostFault("it is still reading its logs", "Run `pitboard ingest` there.")
            self._update(fault=busy if self._process else silent)

    async def ask(self, operation: str, arguments: list[Any], patience: float) -> Answer:
        number = self._next_number()
        answer = self._answers[number] = asyncio.Future[Answer]()
        self.send(HostRequest(number, operation, arguments))
        try:
            return await asyncio.wait_for(answer, patience)
        except TimeoutError:
            raise PitboardError(f"{self.name} has not answered in {patience:.0f} s. It may still do it.") from None
        finally:
            del self._answers[number]

    async def open_screen(self, asked: OpenScreen, show: Callable[[Frame | None], object]) -> int:
        """`show` gets each frame, and None if the connection ends. Gives the screen's number."""
        asked.number = self._next_number()
        self._screen = asked.number, show
        self.send(asked)
        return asked.number

    def _next_number(self) -> int:
        if (fault := self.state.fault) or not self._process:
            raise PitboardError(f"{self.name} cannot be reached: " + (fault.words if fault else "it is connecting."))
        return next(self._numbers)

    def _update(self, **changes: Any) -> None:
        self.state = self.state._replace(**changes)
        self._changed()

    def send(self, message: ToHost) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(messages.line_of(message))

    async def _attempt(self) -> HostFault:
        try:
            await self._run()
            fault = HostFault("the connection was lost", "It is tried again.")
        except HostError as error:
            fault = error.fault
        except PitboardError as error:
            fault = HostFault("its calls cannot be stored here", str(error))
        except Exception as error:
            background.log(self._home, f"host {self.name}: {traceback.format_exc()}")
            fault = HostFault(f"a fault in Pitboard ({type(error).__name__})", f"See {self._home.log}.")
        if not self.settled.is_set() or self._watch.follow:
            self._update(fault=fault)
        self._greeted.set()
        self.settled.set()
        return fault

    async def _run(self) -> None:
        try:
            # In a session of its own, neither ssh nor its proxy has a terminal to prompt on.
            process = await asyncio.create_subprocess_exec(
                *ssh.command(self.name, self.host),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=ssh.environment(),
                start_new_session=True,
                limit=messages.LONGEST_LINE,
            )
        except OSError as error:
            raise HostError(f"ssh cannot be run: {error.strerror}", "Install OpenSSH's client.", True) from None
        assert process.stdin and process.stdout and process.stderr
        self._heard, said = time.monotonic(), bytearray()
        listening = asyncio.create_task(_keep_end(process.stderr, said))
        tasks = [asyncio.create_task(each) for each in (self._converse(process), self._mind_silence())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
            await asyncio.wait([listening, asyncio.create_task(process.wait())], timeout=2)
            words = said.decode(errors="replace")
            raise ssh.failure(self.name, self.host, process.returncode, words, was_connected=bool(self._process))
        finally:
            self._process = None
            if screen := self._screen:
                self._screen = None
                screen[1](None)
            for number, answer in self._answers.items():
                if not answer.done():
                    answer.set_result(Answer(number, refusal="the connection ended, so it may or may not be done."))
            for task in (*tasks, listening):
                task.cancel()
            if process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            await asyncio.wait([*tasks, listening])
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 1)  # empties and closes its pipes

    async def _mind_silence(self) -> None:
        """Counts rounds, not seconds, so that a pause of this machine's own is not held against the host."""
        rounds, heard = 0, self._heard
        while rounds * messages.PING_SECONDS < messages.SILENCE_SECONDS:
            self.send(Ping())
            await asyncio.sleep(messages.PING_SECONDS)
            rounds, heard = rounds + 1 if heard == self._heard else 0, self._heard
            if rounds and not self.state.fault:
                self._update(fault=_SLOW)
        raise HostError("it does not answer", f"Check that `ssh {ssh.destination(self.name, self.host)}` works.")

    async def _converse(self, process: Process) -> None:
        """Until its output ends."""
        assert process.stdout
        if not await self._greet(process.stdout):
            return
        self._process, self._heard = process, time.monotonic()
        self._greeted.set()
        if self._since is not None:
            since = self._since
            self.send(Known(since, await self._in_ledger(lambda ledger: host_calls.marks(ledger, self.name, since))))
        self.send(self._watch)
        calls = 0
        while line := await _line(process.stdout):
            try:
                message = messages.from_host(line)
            except ValueError as error:
                raise _garbled(f"something that Pitboard cannot read ({error!s:.80})") from None
            self._heard, self.state = time.monotonic(), self.state._replace(heard_at=time.time())
            if isinstance(message, CallsNews) and (calls := calls + _size(message)) > _MOST_CALLS:
                raise _garbled(f"over {_MOST_CALLS:,} calls")
            await self._take(message)
            await asyncio.sleep(0.002 + len(line) / _BYTES_A_SECOND)  # a flood leaves time for the screen

    async def _greet(self, output: asyncio.StreamReader) -> bool:
        noise = 0
        while line := await _line(output):
            if found := messages.GREETING.fullmatch(line):
                if (version := found[1].decode()) != __version__:
                    raise ssh.other_version(f"Pitboard {version}")
                if found[2].decode() != messages.build():
                    raise ssh.other_version(f"another build of Pitboard {version}")
                self.state = self.state._replace(clock_lead=int(found[3]) - time.time())
                return True
            if (noise := noise + len(line)) > _MOST_NOISE:
                raise _garbled("much text, and no word from Pitboard")
        return False

    async def _take(self, message: messages.FromHost) -> None:
        match message:
            case BoardNews(board):
                self._update(board=board, fault=None)
            case ReadingsNews(accounts):
                self._update(readings=accounts)
            case CallsNews(parts):
                await self._in_ledger(lambda ledger: host_calls.store(ledger, self.name, parts))
                self._update(calls_received=self.state.calls_received + 1)
            case AlertsNews(alerts):
                self._update(alerts=alerts)
            case Frame(number) if self._screen and self._screen[0] == number:
                self._screen[1](message)
            case Settled():
                self.settled.set()
            case Answer(number) if number in self._answers and not self._answers[number].done():
                self._answers[number].set_result(message)
        if self.state.fault is _SLOW:
            self._update(fault=None)

    async def _in_ledger(self, work: Callable[[Ledger], _Result]) -> _Result:
        def in_thread() -> _Result:
            with explained(self._home.ledger), closing(open_ledger(self._home.ledger)) as ledger:
                return work(ledger)

        return await asyncio.to_thread(in_thread)


def _jittered(pause: float) -> float:
    return pause * random.uniform(0.8, 1.2)


def _garbled(what: str) -> HostError:
    return HostError(f"it sent {what}", "Check its `command`, and that its login scripts print nothing.", True)


def _size(news: CallsNews) -> int:
    return sum(len(part.calls) + 1 for part in news.parts)


async def _line(output: asyncio.StreamReader) -> bytes:
    """Empty at the end. Half a line is no line."""
    try:
        return await output.readuntil()
    except asyncio.IncompleteReadError:
        return b""
    except asyncio.LimitOverrunError:
        raise _garbled(f"a line of over {messages.LONGEST_LINE >> 20} MiB") from None


async def _keep_end(errors: asyncio.StreamReader, kept: bytearray) -> None:
    while more := await errors.read(_MOST_NOISE):
        kept[:] = (kept + more)[-_MOST_NOISE:]
        await asyncio.sleep(0.01)
