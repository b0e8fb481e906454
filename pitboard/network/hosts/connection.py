"""The connection to one host: it runs ssh, keeps what the host last said, and reconnects when that fails."""

import asyncio
import itertools
import random
import time
import traceback
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple, NoReturn, TypeVar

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
from pitboard.system import SYSTEM

_FIRST_PAUSE = 1.0  # seconds between attempts
_LONGEST_PAUSE = 60
_LONGEST_PAUSE_IF_LASTING = 600  # A server may ban whoever fails to log in too often.
_STEADY_SECONDS = 30  # After a connection that lasted this long, the pauses start again from the first.
_EXIT_SECONDS = 2  # for ssh to exit and say why, once its output has ended
_MOST_NOISE = 1 << 16  # bytes of login scripts, and of standard error
_MOST_CALLS = 5_000_000  # in one connection
# Reading is slowed to these rates, so that a host that floods the connection leaves time for the screen.
_SECONDS_A_LINE = 0.002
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
    clock_lead: float = 0  # seconds by which its clock is ahead of this machine's
    calls_received: int = 0  # messages with calls, so far


class _ShownScreen(NamedTuple):
    number: int
    show: Callable[[Frame | None], object]


class Connection:
    """Lives on one event loop. Any thread may read `state`."""

    def __init__(
        self, name: str, host: Host, home: Home, watch: Watch, since: float | None, changed: Callable[[], None]
    ) -> None:
        """Prepare to ask for `watch`, and for the calls of the sessions active `since` a time, if one is given."""
        self.name = name
        self.host = host
        self.state = HostState()
        self._home = home
        self._watch = watch
        self._since = since
        self._changed = changed
        self._process: Process | None = None  # set while a host that has greeted is connected
        self._greeted = asyncio.Event()
        self._settled = asyncio.Event()
        self._numbers = itertools.count()
        self._last_heard = 0.0  # by the monotonic clock
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        self._screen: _ShownScreen | None = None

    async def stay_connected(self) -> None:
        """Connect, and reconnect after growing pauses until cancelled. A watch that does not follow gets one try."""
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            fault = await self._attempt()
            if not self._watch.follow:
                return
            if self._last_heard - began > _STEADY_SECONDS:
                pause = _FIRST_PAUSE
            await asyncio.sleep(_jittered(pause))
            longest = _LONGEST_PAUSE_IF_LASTING if fault.is_lasting else _LONGEST_PAUSE
            pause = min(pause * 2, longest)

    def watch(self, watch: Watch) -> None:
        self._watch = watch
        self.send(watch)

    def send(self, message: ToHost) -> None:
        """Send a message, or drop it if the host is not connected."""
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(messages.line_of(message))

    async def settle(self, patience: float) -> None:
        """Wait for what was asked once: up to the host's `timeout` for its greeting, and then `patience` seconds."""
        try:
            await asyncio.wait_for(self._greeted.wait(), self.host.timeout)
            await asyncio.wait_for(self._settled.wait(), patience)
        except TimeoutError:
            if self._process:
                fault = HostFault("it is still reading its logs", "Run `pitboard ingest` there.")
            else:
                cause = f"it has not answered in {self.host.timeout:g} s"
                fault = HostFault(cause, f"Check that it is up, or raise timeout under [hosts.{self.name}].")
            self._update(fault=fault)

    async def ask(self, operation: str, arguments: list[Any], patience: float) -> Answer:
        """Have the host perform an operation, and wait up to `patience` seconds for its answer."""
        self._check_connected()
        number = next(self._numbers)
        self._answers[number] = asyncio.Future[Answer]()
        self.send(HostRequest(number, operation, arguments))
        try:
            return await asyncio.wait_for(self._answers[number], patience)
        except TimeoutError:
            raise PitboardError(f"{self.name} has not answered in {patience:.0f} s.", "It may still do it.") from None
        finally:
            del self._answers[number]

    async def open_screen(self, asked: OpenScreen, show: Callable[[Frame | None], object]) -> int:
        """Open a screen on the host, and return its number. `show` gets each frame, and None if the connection ends."""
        self._check_connected()
        asked.number = next(self._numbers)
        self._screen = _ShownScreen(asked.number, show)
        self.send(asked)
        return asked.number

    def _check_connected(self) -> None:
        if fault := self.state.fault:
            raise PitboardError(f"{self.name} cannot be reached: {fault.words}")
        if not self._process:
            raise PitboardError(f"{self.name} cannot be reached: it is connecting.")

    def _update(self, **changes: Any) -> None:
        self.state = self.state._replace(**changes)
        self._changed()

    async def _attempt(self) -> HostFault:
        """Run one connection to its end, and return why it ended."""
        try:
            await self._run_ssh()
        except HostError as error:
            fault = error.fault
        except PitboardError as error:
            fault = HostFault("its calls cannot be stored here", str(error))
        except Exception as error:
            background.log(self._home, f"host {self.name}: {traceback.format_exc()}")
            fault = HostFault(f"a fault in Pitboard ({type(error).__name__})", f"See {self._home.log}.")
        # A host that has sent all that it was asked for once is not stale when the connection ends.
        if not self._settled.is_set() or self._watch.follow:
            self._update(fault=fault)
        self._greeted.set()
        self._settled.set()
        return fault

    async def _run_ssh(self) -> NoReturn:
        """Talk to the host until ssh ends or the host falls silent, and then raise the reason."""
        process = await _start_ssh(self.name, self.host)
        assert process.stderr
        self._last_heard = time.monotonic()
        errors = bytearray()
        reading_errors = asyncio.create_task(_keep_tail(process.stderr, errors))
        tasks = [asyncio.create_task(self._receive(process)), asyncio.create_task(self._ping_until_silent())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()  # This raises the task's error, if it ended with one.
            await asyncio.wait([reading_errors, asyncio.create_task(process.wait())], timeout=_EXIT_SECONDS)
            words = errors.decode(errors="replace")
            raise ssh.failure(self.name, self.host, process.returncode, words, was_connected=bool(self._process))
        finally:
            self._process = None
            self._abandon_requests()
            await _end_ssh(process, [*tasks, reading_errors])

    def _abandon_requests(self) -> None:
        """Tell the open screen, and all who wait for an answer, that the connection has ended."""
        if screen := self._screen:
            self._screen = None
            screen.show(None)
        for number, answer in self._answers.items():
            if not answer.done():
                answer.set_result(Answer(number, refusal="the connection ended, so it may or may not be done."))

    async def _ping_until_silent(self) -> None:
        """Send pings. Call the host slow after one silent round, and raise HostError when it is silent for too long.

        Rounds are counted, not seconds, so that a pause of this machine's own is not held against the host.
        """
        silent_rounds = 0
        while silent_rounds * messages.PING_SECONDS < messages.SILENCE_SECONDS:
            heard_before = self._last_heard
            self.send(Ping())
            await asyncio.sleep(messages.PING_SECONDS)
            if self._last_heard != heard_before:
                silent_rounds = 0
                continue
            silent_rounds += 1
            if not self.state.fault:
                self._update(fault=_SLOW)
        raise HostError("it does not answer", f"Check that `ssh {ssh.destination(self.name, self.host)}` works.")

    async def _receive(self, process: Process) -> None:
        """Wait for the greeting, say what to send, and take the host's messages until its output ends."""
        assert process.stdout
        if not await self._read_greeting(process.stdout):
            return
        self._process = process
        self._last_heard = time.monotonic()
        self._greeted.set()
        if self._since is not None:
            await self._ask_for_calls(self._since)
        self.send(self._watch)
        calls = 0
        while line := await _read_line(process.stdout):
            try:
                message = messages.from_host(line)
            except ValueError as error:
                raise _garbled(f"something that Pitboard cannot read ({error!s:.80})") from None
            self._last_heard = time.monotonic()
            self.state = self.state._replace(heard_at=time.time())
            if isinstance(message, CallsNews):
                calls += sum(part.size for part in message.parts)
                if calls > _MOST_CALLS:
                    raise _garbled(f"over {_MOST_CALLS:,} calls")
            await self._take(message)
            await asyncio.sleep(_SECONDS_A_LINE + len(line) / _BYTES_A_SECOND)

    async def _read_greeting(self, output: asyncio.StreamReader) -> bool:
        """Skip what login scripts print, and check the host's version. Return False if the output ends first."""
        noise = 0
        while line := await _read_line(output):
            if found := messages.GREETING.fullmatch(line):
                version = found["version"].decode()
                if version != __version__:
                    raise ssh.other_version(f"Pitboard {version}")
                if found["build"].decode() != messages.build():
                    raise ssh.other_version(f"another build of Pitboard {version}")
                self.state = self.state._replace(clock_lead=int(found["clock"]) - time.time())
                return True
            noise += len(line)
            if noise > _MOST_NOISE:
                raise _garbled("much text, and no word from Pitboard")
        return False

    async def _ask_for_calls(self, since: float) -> None:
        fingerprints = await self._in_ledger(lambda ledger: host_calls.fingerprints(ledger, self.name, since))
        self.send(Known(since, fingerprints))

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
            case Frame(number) if self._screen and self._screen.number == number:
                self._screen.show(message)
            case Settled():
                self._settled.set()
            case Answer(number) if number in self._answers and not self._answers[number].done():
                self._answers[number].set_result(message)
        if self.state.fault is _SLOW:
            self._update(fault=None)

    async def _in_ledger(self, work: Callable[[Ledger], _Result]) -> _Result:
        """Run `work` on the ledger in another thread, so that waiting for its lock holds up no other host."""

        def in_thread() -> _Result:
            with explained(self._home.ledger), closing(open_ledger(self._home.ledger)) as ledger:
                return work(ledger)

        return await asyncio.to_thread(in_thread)


async def _start_ssh(name: str, host: Host) -> Process:
    try:
        # In a session of its own, neither ssh nor its proxy has a terminal to prompt on.
        return await asyncio.create_subprocess_exec(
            *ssh.command(name, host),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=ssh.environment(),
            start_new_session=True,
            limit=messages.LONGEST_LINE,
        )
    except OSError as error:
        raise HostError(f"ssh cannot be run: {error.strerror}", "Install OpenSSH's client.", is_lasting=True) from None


async def _end_ssh(process: Process, tasks: list[asyncio.Task[None]]) -> None:
    """Cancel the tasks that use the process, kill it and its proxy, and empty and close its pipes."""
    for task in tasks:
        task.cancel()
    if process.returncode is None:
        SYSTEM.kill_with_children(process.pid)
    await asyncio.wait(tasks)
    with suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), timeout=1)


async def _read_line(output: asyncio.StreamReader) -> bytes:
    """Return the next whole line, or nothing once the output has ended. A line that was cut short is dropped."""
    try:
        return await output.readuntil()
    except asyncio.IncompleteReadError:
        return b""
    except asyncio.LimitOverrunError:
        raise _garbled(f"a line of over {messages.LONGEST_LINE >> 20} MiB") from None


async def _keep_tail(errors: asyncio.StreamReader, tail: bytearray) -> None:
    """Read a stream to its end, and keep its last bytes in `tail`."""
    while more := await errors.read(_MOST_NOISE):
        tail += more
        del tail[:-_MOST_NOISE]
        await asyncio.sleep(0.01)  # A flood must leave time for the other hosts.


def _jittered(pause: float) -> float:
    return pause * random.uniform(0.8, 1.2)


def _garbled(what: str) -> HostError:
    cure = "Check its `command`, and that its login scripts print nothing."
    return HostError(f"it sent {what}", cure, is_lasting=True)
