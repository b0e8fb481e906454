"""What each turn of an SDK conversation used. Results report running totals, which must not be added up."""

from typing import NamedTuple

from pitboard.parsers.base import MALFORMED
from pitboard.parsers.claude.sdk_objects import as_record
from pitboard.parsers.claude.stream import plan_readings
from pitboard.parsers.claude.tally import StreamTurn, Tally, Used
from pitboard.parsers.events import Call
from pitboard.support.errors import PitboardError
from pitboard.support.text import window
from pitboard.usage.prices import Prices


class Usage(NamedTuple):
    input: int = 0  # without cached tokens
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float = 0.0
    exact: bool = True  # False: a lower bound, without the calls that the stream does not show


class PlanWindow(NamedTuple):
    used_percent: float
    resets_at: float  # epoch seconds


def _plus(first: Usage, second: Usage) -> Usage:
    return Usage(
        input=first.input + second.input,
        output=first.output + second.output,
        cache_read=first.cache_read + second.cache_read,
        cache_write=first.cache_write + second.cache_write,
        cost_usd=first.cost_usd + second.cost_usd,
        exact=first.exact and second.exact,
    )


class Meter:
    """Feed it every message, of one session or many. It writes nothing and needs no SDK.

    `resumed` says whether the first session carries on or forks one that this meter has not seen. Left as None,
    the meter works that out from the messages.
    """

    def __init__(self, *, resumed: bool | None = None) -> None:
        self.total = Usage()
        self.by_model: dict[str, Usage] = {}
        self.plan: dict[str, PlanWindow] = {}  # the latest reading of "5h" and of "7d"
        self._tally = Tally({})
        if resumed is not None:
            self._tally.expect("resumed" if resumed else "fresh")

    def feed(self, message: object) -> Usage | None:
        """Take a stream-json dict or an SDK message. Return the turn's usage for a result, and None otherwise."""
        if isinstance(message, str | bytes):
            raise PitboardError("Meter.feed takes a dict or an SDK message, not text.", "Pass json.loads(line).")
        record = as_record(message)
        try:
            turn = self._tally.feed(record)
        except MALFORMED:
            # Nothing is raised, because the host's agent matters more than its meter.
            self.total = self.total._replace(exact=False)
            return None
        if record.get("type") == "rate_limit_event":
            for reading in plan_readings(record, 0):
                self.plan[window(reading.minutes)] = PlanWindow(reading.percent, reading.resets_at)
        return self._count(turn) if turn else None

    def _count(self, turn: StreamTurn) -> Usage:
        whole = Usage(exact=turn.exact)
        for model, used in turn.used.items():
            cost = used.cost or _estimate(model, used)
            part = Usage(used.input, used.output, used.cache_read, used.cache_write, cost, turn.exact)
            self.by_model[model] = _plus(self.by_model.get(model, Usage()), part)
            whole = _plus(whole, part)
        self.total = _plus(self.total, whole)
        return whole


def _estimate(model: str, used: Used) -> float:
    """Price a turn's tokens. They are a sum over calls, so the prices for a long context are not applied."""
    call = Call.of_tokens(model, used.input, used.output, used.cache_read, used.cache_write, used.write_1h)
    return Prices().cost(call._replace(context=0)).total
