"""`pitboard remote`: the end that runs on the host, for as long as its standard input is open."""

import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple, Protocol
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
from pitboard.session.view import agent_with
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.system import SYSTEM
from pitboard.usage.plan import accounts_by_root

_CALLS_A_LINE = 5000
_AMENDED_SECONDS = 900  # how far back a running session's calls still change
_CALLS_SECONDS = 3  # the least time between two sendings of calls
_CLOSING_SECONDS = 3
_LONGEST_RESULT = messages.LONGEST_LINE - 100  # This leaves room on the line for the rest of the answer.


class HostedScreen(Protocol):
    """An agent's screen that runs here and is shown on the other machine."""

    finished: threading.Event

    def serve(self) -> None: ...

    def take_board(self, board: Board) -> None: ...

    def take_input(self, given: ScreenInput) -> None: ...


NewScreen = Callable[[Feed, Board, AgentView, OpenScreen, Callable[[Frame], None]], HostedScreen]


class _RunningScreen(NamedTuple):
    number: int
    screen: HostedScreen


class RemoteEnd:
    """Answers the other machine's messages, and sends it this machine's board, calls and alerts."""

    def __init__(self, workspace: Workspace, output: BinaryIO, new_screen: NewScreen) -> None:
        self._workspace = workspace
        self._output = output
        self._new_screen = new_screen
        self._running: _RunningScreen | None = None
        self._connected_at = time.time()
        self._alerts = AlertsNews(())
        self._writing = threading.Lock()
        self._feed: Feed | None = None
        self._calls: CallSender | None = None
        self._board = Board(0, Config())
        self._calls_sent_at: float | None = None

    def serve(self, requests: BinaryIO) -> None:
        """Take messages until the input ends. Exit the process if none comes for too long."""
        decoder = msgspec.json.Decoder(ToHost)
        try:
            # When a network fails, sshd may not notice for hours.
            SYSTEM.set_alarm(messages.SILENCE_SECONDS, self._give_up)
            while line := requests.readline():
                if not line.endswith(b"\n"):
                    break  # The connection was cut in the middle of a message.
                SYSTEM.set_alarm(messages.SILENCE_SECONDS, self._give_up)
                self._take(decoder.decode(line))
        except msgspec.MsgspecError as error:
            raise PitboardError(f"This command is for another Pitboard to run, over ssh. ({error})") from None
        finally:
            SYSTEM.set_alarm(0)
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
                self._in_background(lambda: self._send_once(message))
            case Watch():
                self._follow(message)
            case HostRequest():
                self._in_background(lambda: self._answer(message))
            case OpenScreen():
                self._open_screen(message)
            case ScreenInput(number) if self._running and self._running.number == number:
                self._running.screen.take_input(message)

    def _follow(self, watch: Watch) -> None:
        if not self._feed:
            # The feed can watch the folder for the first alert only if it exists.
            self._workspace.home.make(outbox.FOLDER)
            self._feed = Feed(self._workspace, self._on_new_board, watch.ended)
            self._feed.start()
        self._feed.seek(watch.sought, watch.ended)

    def _open_screen(self, asked: OpenScreen) -> None:
        def serve() -> None:
            try:
                screen.serve()
            except Exception as error:
                self._send(Frame(asked.number, refusal=self._explain(error)))

        self._close_screen()
        try:
            assert self._feed
            workspace = self._current_workspace
            board = self._board._replace(now=workspace.clock(), config=workspace.config)
            screen = self._new_screen(self._feed, board, self._agent_to_open(asked), asked, self._send)
        except PitboardError as error:
            self._send(Frame(asked.number, refusal=str(error)))
        else:
            self._running = _RunningScreen(asked.number, screen)
            self._in_background(serve)

    def _agent_to_open(self, asked: OpenScreen) -> AgentView:
        if asked.at is None:
            return self._find_agent(asked.session)
        with self._current_workspace.in_another_thread() as workspace:
            return agent_with(workspace, asked.session)

    def _close_screen(self) -> None:
        """Leave the open screen as the user would, which saves a handoff that is being edited."""
        if running := self._running:
            self._running = None
            running.screen.take_input(ScreenInput(running.number, Gesture.LEAVE))
            running.screen.finished.wait(_CLOSING_SECONDS)

    def _give_up(self) -> None:
        self._close_screen()
        os._exit(1)  # A normal exit could wait for ever on a write to the dead connection.

    def _in_background(self, work: Callable[[], None]) -> None:
        """Run `work` on a thread of its own, so that pings are answered meanwhile.

        A failure ends the process, and the other machine shows the last line of its standard error.
        """

        def run() -> None:
            try:
                work()
            except Exception as error:
                os.write(2, f"pitboard: {self._explain(error)}\n".encode(errors="replace"))
                os._exit(1)

        threading.Thread(target=run, daemon=True).start()

    def _explain(self, error: Exception) -> str:
        """Return the words for an error that is being handled, and log it if it is a fault in Pitboard."""
        if isinstance(error, PitboardError | OSError):
            return str(error)
        background.log(self._workspace.home, f"remote: {traceback.format_exc()}")
        return f"a fault in Pitboard ({type(error).__name__}); see {self._workspace.home.log}"

    def _send(self, message: FromHost) -> None:
        line = messages.line_of(message)
        # After a broken pipe the input ends too, and that stops `serve`.
        with self._writing, suppress(BrokenPipeError):
            self._output.write(line)
            self._output.flush()

    def _send_once(self, watch: Watch) -> None:
        with self._workspace.in_another_thread() as workspace:
            board = Snapshots(workspace.refresh()).board(watch.ended, watch.sought, watch.provider)
            self._send_board_and_calls(board, workspace)
        self._send(Settled())

    def _on_new_board(self, board: Board) -> None:
        if running := self._running:
            running.screen.take_board(board)
        self._send_board_and_calls(board, self._current_workspace)
        with background.logging_faults(self._workspace.home, "alerts"):
            news = AlertsNews(alerts.to_pass_on(self._workspace.home, board, self._connected_at))
            if news != self._alerts:
                self._alerts = news
                self._send(news)

    def _send_board_and_calls(self, board: Board, workspace: Workspace) -> None:
        """Send the board if it has changed, and new calls if they are due. The config may hold a secret, and stays."""
        board = board._replace(now=0, config=Config(), agents=board.agents[: messages.MOST_AGENTS])
        if board != self._board or self._calls_sent_at is None:
            self._board = board
            self._send(BoardNews(messages.bounded(board)))
        is_due = self._calls_sent_at is None or time.monotonic() - self._calls_sent_at > _CALLS_SECONDS
        if is_due and board.scan is None:
            self._calls_sent_at = time.monotonic()
            if self._calls:
                for news in self._calls.news(workspace):
                    self._send(news)

    @property
    def _current_workspace(self) -> Workspace:
        """Return the feed's workspace if there is a feed, because that one follows changes to the config."""
        return self._feed.workspace if self._feed else self._workspace

    def _find_agent(self, session: str) -> AgentView:
        for agent in self._board.agents:
            if agent.id == session:
                return agent
        raise PitboardError("That conversation has just ended or been rotated.")

    def _answer(self, request: HostRequest) -> None:
        try:
            with self._current_workspace.in_another_thread() as workspace:
                result = operations.perform(request, workspace, self._find_agent)
            value = msgspec.json.encode(messages.bounded(result, whole_texts=True))
            if len(value) > _LONGEST_RESULT:
                raise PitboardError(f"That is over {messages.LONGEST_LINE >> 20} MiB. Open it on the host itself.")
            answer = Answer(request.number, msgspec.Raw(value))
        except Exception as error:
            answer = Answer(request.number, refusal=messages.bounded(self._explain(error)))
        self._send(answer)
        if self._feed:
            self._feed.refresh()


class CallSender:
    """Works out which calls and plan readings the other machine does not have yet."""

    def __init__(self, known: Known) -> None:
        self._since = known.since
        self._fingerprints = known.fingerprints
        self._sent_until: dict[str, float] = {}
        self._readings = ReadingsNews(())

    def news(self, workspace: Workspace) -> Iterator[CallsNews | ReadingsNews]:
        """Yield the messages to send. The calls come first, or a rise of the meter would look like use elsewhere."""
        parts: list[CallsPart] = []
        size = 0
        for part in self._changed_parts(workspace):
            parts.append(part)
            size += part.size
            if size >= _CALLS_A_LINE:
                yield CallsNews(tuple(parts))
                parts = []
                size = 0
        if parts:
            yield CallsNews(tuple(parts))
        readings = _recent_readings(workspace)
        if readings != self._readings:
            self._readings = readings
            yield readings

    def _changed_parts(self, workspace: Workspace) -> Iterator[CallsPart]:
        """Yield the calls of each session that has changed: all of them at first, and after that only the latest.

        A fingerprint goes only with a whole session, so the next connection sends a session that grew in full again.
        """
        accounts = accounts_by_root(workspace.config)
        own = own_roots()
        prices = crc32(repr((__version__, workspace.config.prices)).encode())
        rows = queries.sessions(workspace.ledger, self._since)
        for row in rows:
            account = accounts.get(row.root, "")
            fingerprint = f"{row.revision} {row.last_at} {prices} {account}".strip()
            if self._fingerprints.get(row.id) == fingerprint:
                continue
            since = max(0, self._sent_until.get(row.id, 0) - _AMENDED_SECONDS)
            calls = host_calls.priced_calls(workspace.ledger, workspace.prices, row.id, since)
            for start in range(0, max(len(calls), 1), _CALLS_A_LINE):
                end = start + _CALLS_A_LINE
                is_complete = not since and end >= len(calls)
                sent_fingerprint = fingerprint if is_complete else ""
                session = HostSession(row.id, row.provider, account, row.root in own, sent_fingerprint)
                replaces_from = since if start == 0 else None
                yield CallsPart(session, replaces_from, tuple(calls[start:end]))
            self._fingerprints[row.id] = fingerprint
        self._sent_until = {row.id: row.last_at or 0 for row in rows}


def _recent_readings(workspace: Workspace) -> ReadingsNews:
    accounts = accounts_by_root(workspace.config)
    found = plan_history.readings(workspace.ledger, accounts, workspace.clock() - FIT_SECONDS)
    return ReadingsNews(
        tuple(AccountReadings(account.provider, account.name, tuple(each)) for (account, _), each in found.items())
    )
