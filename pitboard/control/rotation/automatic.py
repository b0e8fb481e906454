"""Whether the budgets call for a rotation that nobody asked for."""

import time
from typing import NamedTuple

from pitboard.control.rotation.methods import MethodChoice, method_for
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.ledger import tail
from pitboard.ledger.live import live_usage
from pitboard.ledger.tail import LONGEST_TAIL
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.plugin import Audience
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.usage.budgets import ContextUsage, assess, automatic_cause
from pitboard.usage.payback import restart_size
from pitboard.usage.prices import Prices

_CALLS_BEFORE_RETRY = 10


class Due(NamedTuple):
    cause: str
    calls: int
    expire_seconds: float
    method: Method = Method.NEW_SESSION


def calls_before_retry(earlier: Rotation | None, usage: ContextUsage, config: Config) -> int:
    """Return how many more calls must pass before an attempt that failed or was cancelled is repeated."""
    if not earlier or earlier.stage is not Stage.ENDED or earlier.may_retry or earlier.predates(usage.first_call_at):
        return 0
    pause = max(_CALLS_BEFORE_RETRY, config.budget.model_calls // 2)
    return max(0, earlier.calls + pause - usage.calls) if usage.calls >= earlier.calls else 0


def usage_of(home: Home, config: Config, process: AgentProcess) -> ContextUsage | None:
    """As of the transcript's last line. None while the ledger is too far behind to say."""
    log = PROVIDERS[process.provider].log
    usage, behind = live_usage(home.ledger, process.session, process.transcript, log, config.rotation)
    if behind > LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, 5)
    return usage


def latest_usage(home: Home, config: Config, process: AgentProcess) -> ContextUsage:
    """Where the ledger is behind, the two ends of the transcript still give the sizes and the cache."""
    if usage := usage_of(home, config, process):
        return usage

    log = PROVIDERS[process.provider].log
    end = tail.log_end(log, process.transcript)
    usage = ContextUsage(restart_size(tail.first_context(log, process.transcript), config.rotation))
    return usage._replace(provider=process.provider).after((c for c in end.calls if c.at > end.compacted_at), 0)


def why_not_stopped(process: AgentProcess, way: MethodChoice, task_ended: bool) -> str:
    """Return why this agent may not be stopped for a rotation that nobody asked for, or "" if it may."""
    if way.method is Method.IN_PLACE:
        return "a program drives it, so it rotates only when you ask" if way.audience is Audience.PROGRAM else ""
    # Stopping mid-task is only safe where we can also clear; a headless run would simply exit.
    if process.can_be_cleared or (process.interactive and task_ended):
        return ""
    return "it waits for the task to end, since you must type /clear" if process.interactive else "it is headless"


def due(home: Home, config: Config, process: AgentProcess, task_ended: bool, early_cause: str = "") -> Due | None:
    """With `early_cause`, a rotation that pays is due before any budget is spent."""
    way = method_for(home, config.rotation.method, process)
    if why_not_stopped(process, way, task_ended) or not (usage := usage_of(home, config, process)):
        return None
    prices = Prices(config.prices)
    if not (cause := automatic_cause(usage, assess(usage, config, prices), task_ended, early_cause)):
        return None
    from pitboard.control.rotation import records  # most hooks end above

    attempt = records.load(home, process.session)
    if calls_before_retry(attempt and attempt.as_of(time.time()), usage, config):
        return None
    if earlier := records.latest_into(home, process.session):
        # However large this session was born, the next would be too. The ledger may not know that, and we would loop.
        log = PROVIDERS[process.provider].log
        if earlier.method is Method.IN_PLACE:
            calls = tail.log_end(log, process.transcript).calls
            since = [call.context for call in calls if call.at > earlier.written_at]
            born = since[0] if len(since) >= usage.calls else 0  # or it is old enough for the ledger to know
        else:
            born = tail.first_context(log, process.transcript)
        usage = usage._replace(restart=max(usage.restart, born + config.rotation.reread_tokens))
        if not (cause := automatic_cause(usage, assess(usage, config, prices), task_ended, early_cause)):
            return None
    return Due(cause, usage.calls, config.rotation.expire_minutes * 60, way.method)
