"""`pitboard remote`: the end that runs on the host, for as long as its standard input is open."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO, Protocol
from zlib import crc32

import msgspec

from pitboard import __version__
from pitboard.alerts import outbox
from pitboard.board.feed import Feed
from pitboard.board.meters import FIT_SECONDS
from pitboard.board.model import AgentView, Board
from pitboard.board.snapshot import Snapshots
from pitboard.ledger import host_calls
from pitboard.ledger.host_calls import HostSession, own_roots
from pitboard.ledger.logs.sources import accounts_by_root
from pitboard.ledger.read import plan_history, queries
from pitboard.ledger.workspace import Workspace
from pitboard.network.hosts import alerts, messages, operations
from pitboard.network.hosts.messages import (
    AccountReadings,
    AlertsNews,
    Answer,
    BoardNews,
    CallsNews,
    CallsPart,
    Frame,
    FromHost,
    Gesture,
    HostRequest,
    Known,
    OpenScreen,
    Ping,
    ReadingsNews,
    ScreenInput,
    Settled,
    ToHost,
    Watch,
)
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError

_CALLS_A_LINE = 5000
_AMENDED_SECONDS = 900  # how far back a running session's calls still change
_CALLS_SECONDS = 3


class CallSender:
    def __init__(self, known: Known) -> None:
        self._since, self._marks = known.since, known.marks
        self._sent_until: dict[str, float] = {}
        self._readings = ReadingsNews(())

    def news(self, workspace: Workspace) -> Iterator[CallsNews | ReadingsNews]:
        """The calls come first, or a rise of the meter would look like use elsewhere."""
        parts: list[CallsPart] = []
        size = 0
        for part in self._parts(workspace):
            parts.append(part)
            if (size := size + len(part.calls) + 1) >= _CALLS_A_LINE:
                yield CallsNews(tuple(parts))
                parts, size = [], 0
        if parts:
            yield CallsNews(tuple(parts))
        accounts = accounts_by_root(workspace.config)
        found = plan_history.readings(workspace.ledger, accounts, workspace.clock() - FIT_SECONDS)
        readings = ReadingsNews(tuple(AccountReadings(*owner, tuple(each)) for (owner, _), each in found.items()))
        if readings != self._readings:
            self._readings = readings
            yield readings

    def _parts(self, workspace: Workspace) -> Iterator[CallsPart]:
        """A session is sent whole at first. After that only its end is, and its mark is withheld until next time."""
        accounts, own = accounts_by_root(workspace.config), own_roots()
        prices = crc32(repr((__version__, workspace.config.prices)).encode())
        rows, sent_until = queries.sessions(workspace.ledger, self._since), self._sent_until
        for row in rows:
            account = accounts.get(row.root, "")
            if self._marks.get(row.id) == (mark := f"{row.revision} {row.last_at} {prices} {account}".strip()):
                continue
            since = max(0, sent_until.get(row.id, 0) - _AMENDED_SECONDS)
            calls = host_calls.priced_calls(workspace.ledger, workspace.prices, row.id, since)
            session = HostSession(row.id, row.provider, account, row.root in own, "")
            for start in range(0, len(calls) or 1, _CALLS_A_LINE):
                is_whole = not since and start + _CALLS_A_LINE >= len(calls)
                piece = tuple(calls[start : start + _CALLS_A_LINE])
                yield CallsPart(session._replace(mark=mark if is_whole else ""), None if start else since, piece)
            self._marks[row.id] = mark
        self._sent_until = {row.id: row.last_at or 0 for row in rows}


class HostedScreen(Protocol):
    finished: threading.Event

    def serve(self) -> None: ...

    def take_board(self, board: Board) -> None: ...

    def take_input(self, given: ScreenInput) -> None: ...


NewScreen = Callable[[Feed, Board, AgentView, OpenScreen, Callable[[Frame], None]], HostedScreen]


class RemoteEnd:
    def __init__(self, workspace: Workspace, output: BinaryIO, new_screen: NewScreen) -> None:
        self._workspace, self._output, self._new_screen = workspace, output, new_screen
        self._screen: tuple[int, HostedScreen] | None = None
        self._began, self._alerts = time.time(), AlertsNews(())
        self._writing = threading.Lock()
        self._feed: Feed | None = None
        self._calls: CallSender | None = None
        self._board = Board(0, Config())
        self._calls_sent = float("-inf")

    def serve(self, requests: BinaryIO) -> None:
        decoder = msgspec.json.Decoder(ToHost)
        signal.signal(signal.SIGALRM, self._give_up)
        try:
            # When a network fails, sshd may not notice for hours.
            signal.alarm(messages.SILENCE_SECONDS)
            while (line := requests.readline()).endswith(b"\n"):
                signal.alarm(messages.SILENCE_SECONDS)
                self._take(decoder.decode(line))
        except msgspec.MsgspecError as error:
            raise PitboardError(f"This command is for another Pitboard to run, over ssh. ({error})") from None
        finally:
            signal.alarm(0)
            self._close_screen()
            if self._feed:
                self._feed.stop()

    def _take(self, message: ToHost) -> None:
        match message:
            case Ping():
                self._send(message)
            case Known():
                self._calls = CallSender(message)
            case Watch(follow=False):
                self._apart(lambda: self._tell_once(message))
            case Watch():
                if not self._feed:
                    self._workspace.home.make(outbox.FOLDER)  # so that it is watched before the first alert
                    self._feed = Feed(self._workspace, self._follow, message.ended)
                    self._feed.start()
                self._feed.seek(message.sought, message.ended)
            case HostRequest():
                self._apart(lambda: self._answer(message))
            case OpenScreen():
                self._open_screen(message)
            case ScreenInput(number) if self._screen and self._screen[0] == number:
                self._screen[1].take_input(message)

    def _open_screen(self, asked: OpenScreen) -> None:
        def serve() -> None:
            try:
                screen.serve()
            except Exception as error:
                self._send(Frame(asked.number, refusal=self._words(error)))

        self._close_screen()
        try:
            assert self._feed
            board = self._board._replace(now=self._current.clock(), config=self._current.config)
            screen = self._new_screen(self._feed, board, self._agent(asked.session), asked, self._send)
        except PitboardError as error:
            self._send(Frame(asked.number, refusal=str(error)))
        else:
            self._screen = asked.number, screen
            self._apart(serve)

    def _close_screen(self) -> None:
        """Which saves a handoff that is being edited."""
        if self._screen:
            (number, screen), self._screen = self._screen, None
            screen.take_input(ScreenInput(number, Gesture.LEAVE))
            screen.finished.wait(3)

    def _give_up(self, *_: object) -> None:
        self._close_screen()
        os._exit(1)  # at once: a write to the dead connection may never return

    def _apart(self, work: Callable[[], None]) -> None:
        """So that pings are answered meanwhile. A failure ends the process, and the other end shows its last words."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                os.write(2, f"pitboard: {self._words(error)}\n".encode(errors="replace"))
                os._exit(1)

        threading.Thread(target=run, daemon=True).start()

    def _words(self, error: Exception) -> str:
        if isinstance(error, PitboardError | OSError):
            return str(error)
        background.log(self._workspace.home, f"remote: {traceback.format_exc()}")
        return f"a fault in Pitboard ({type(error).__name__}); see {self._workspace.home.log}"

    def _send(self, message: FromHost) -> None:
        line = messages.line_of(message)
        with self._writing, suppress(BrokenPipeError):  # the end of the input follows
            self._output.write(line)
            self._output.flush()

    def _tell_once(self, watch: Watch) -> None:
        with self._workspace.in_another_thread() as workspace:
            self._tell(Snapshots(workspace.refresh()).board(watch.ended, watch.sought, watch.provider), workspace)
        self._send(Settled())

    def _follow(self, board: Board) -> None:
        if screen := self._screen:
            screen[1].take_board(board)
        self._tell(board)
        with background.logging_faults(self._workspace.home, "alerts"):
            if (news := AlertsNews(alerts.to_pass_on(self._workspace.home, board, self._began))) != self._alerts:
                self._alerts = news
                self._send(news)

    def _tell(self, board: Board, workspace: Workspace | None = None) -> None:
        """The config stays here, since it may hold a secret."""
        board = board._replace(now=0, config=Config(), agents=board.agents[: messages.MOST_AGENTS])
        if board != self._board or self._calls_sent < 0:
            self._board = board
            self._send(BoardNews(messages.bounded(board)))
        if board.scan is None and time.monotonic() - self._calls_sent > _CALLS_SECONDS:
            self._calls_sent = time.monotonic()
            for news in self._calls.news(workspace or self._current) if self._calls else ():
                self._send(news)

    @property
    def _current(self) -> Workspace:
        return self._feed.workspace if self._feed else self._workspace

    def _agent(self, session: str) -> AgentView:
        if found := next((agent for agent in self._board.agents if agent.id == session), None):
            return found
        raise PitboardError("That conversation has just ended or been rotated.")

    def _answer(self, request: HostRequest) -> None:
        try:
            with self._current.in_another_thread() as workspace:
                result = operations.perform(request, workspace, self._agent)
            if len(value := msgspec.json.encode(messages.bounded(result, True))) > messages.LONGEST_LINE - 100:
                raise PitboardError(f"That is over {messages.LONGEST_LINE >> 20} MiB. Open it on the host itself.")
            answer = Answer(request.number, msgspec.Raw(value))
        except Exception as error:
            answer = Answer(request.number, refusal=messages.bounded(self._words(error)))
        self._send(answer)
        if self._feed:
            self._feed.refresh()
