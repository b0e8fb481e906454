"""Whether the budgets call for a rotation that nobody asked for."""

import time
from typing import NamedTuple

from pitboard.control.rotation import records, restored
from pitboard.control.rotation.methods import MethodChoice, method_for
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.ledger import plan_weights, tail
from pitboard.ledger.compaction import expected_point
from pitboard.ledger.live import live_usage
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.plugin import Audience
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.system import SYSTEM
from pitboard.usage.budgets import ContextUsage, assess, automatic_cause
from pitboard.usage.payback import restart_size
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Prices

_CALLS_BEFORE_RETRY = 10
_CATCH_UP_SECONDS = 5


class Due(NamedTuple):
    cause: str
    calls: int
    expire_seconds: float
    method: Method = Method.NEW_SESSION

    def rotation(self, process: AgentProcess, now: float) -> Rotation:
        deadline = now + self.expire_seconds
        return Rotation(
            process.session, process.pid, self.cause, deadline, self.method, calls=self.calls, changed_at=now
        )


def due(home: Home, config: Config, process: AgentProcess, task_ended: bool, early_cause: str = "") -> Due | None:
    """Return the rotation that is due now. With `early_cause`, one that pays is due before any budget is spent."""
    way = method_for(home, config.rotation.method, process)
    if why_not_stopped(process, way, task_ended):
        return None
    usage = usage_of(home, config, process)
    if not usage:
        return None
    prices = Prices(config.prices)
    account = PlanAccount.of_folder(config, process.provider, process.root)
    plan = plan_weights.of_session(home, config, account, process.session, time.time())
    if plan:
        point = expected_point(home, process.root, process.session, usage, prices)
        usage = usage._replace(compacts_at=point)
    if not automatic_cause(usage, assess(usage, config, prices, plan), task_ended, early_cause):
        return None
    if calls_after_undo(home, process.session, usage, config):
        return None
    attempt = records.load(home, process.session)
    if attempt and calls_before_retry(attempt.as_of(time.time()), usage, config):
        return None
    # However large this conversation was born, the next would be too. The ledger may not know that, and we would loop.
    restart = _size_at_birth(home, process, usage) + config.rotation.reread_tokens
    usage = usage._replace(restart=max(usage.restart, restart))
    cause = automatic_cause(usage, assess(usage, config, prices, plan), task_ended, early_cause)
    if not cause:
        return None
    return Due(cause, usage.calls, config.rotation.expire_minutes * 60, way.method)


def why_not_stopped(process: AgentProcess, way: MethodChoice, task_ended: bool) -> str:
    """Return why this agent may not be stopped for a rotation that nobody asked for, or "" if it may."""
    if way.why_off:
        return f"{way.why}, and no other method is available on {SYSTEM.name}"
    if way.method is Method.IN_PLACE:
        return "a program drives it, so it rotates only when you ask" if way.audience is Audience.PROGRAM else ""
    # Stopping mid-task is only safe where we can also clear; a headless run would simply exit.
    if process.can_be_cleared or (process.interactive and task_ended):
        return ""
    return "it waits for the task to end, since you must type /clear" if process.interactive else "it is headless"


def calls_before_retry(earlier: Rotation | None, usage: ContextUsage, config: Config) -> int:
    """Return how many more calls must pass before an attempt that failed or was cancelled is repeated."""
    if not earlier or earlier.stage is not Stage.ENDED or earlier.may_retry:
        return 0
    if earlier.predates(usage.first_call_at) or usage.calls < earlier.calls:
        return 0
    return max(0, earlier.calls + _pause(config) - usage.calls)


def calls_after_undo(home: Home, session: str, usage: ContextUsage, config: Config) -> int:
    """Return how many more calls must pass before a conversation that the user brought back is rotated again."""
    undo = restored.find(home, session)
    if not undo or usage.calls < undo.calls:  # With fewer calls than it had, it has been compacted since.
        return 0
    rotation = records.latest_into(home, session)
    if rotation and rotation.changed_at > undo.at:
        return 0
    return max(0, undo.calls + _pause(config) - usage.calls)


def _pause(config: Config) -> int:
    return max(_CALLS_BEFORE_RETRY, config.budget.model_calls // 2)


def usage_of(home: Home, config: Config, process: AgentProcess) -> ContextUsage | None:
    """Return the usage as of the transcript's last line, or None while the ledger is too far behind to say."""
    log = PROVIDERS[process.provider].log
    usage, behind = live_usage(home.ledger, process.session, process.transcript, log, config.rotation)
    if behind > tail.LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, _CATCH_UP_SECONDS)
    return usage


def latest_usage(home: Home, config: Config, process: AgentProcess) -> ContextUsage:
    """Return the usage even if the ledger is behind. The two ends of the transcript give the sizes and the cache."""
    if usage := usage_of(home, config, process):
        return usage
    log = PROVIDERS[process.provider].log
    end = tail.log_end(log, process.transcript)
    restart = restart_size(tail.first_context(log, process.transcript), config.rotation)
    calls = [call for call in end.calls if call.at > end.compacted_at]
    return ContextUsage(restart, provider=process.provider).after(calls, 0)


def _size_at_birth(home: Home, process: AgentProcess, usage: ContextUsage) -> int:
    """Return the first context of a conversation that a rotation began. It is 0 if the ledger can be left to know."""
    earlier = records.latest_into(home, process.session)
    if not earlier:
        return 0
    log = PROVIDERS[process.provider].log
    if earlier.method is Method.NEW_SESSION:
        return tail.first_context(log, process.transcript)
    since = [call.context for call in tail.log_end(log, process.transcript).calls if call.at > earlier.written_at]
    return since[0] if since and len(since) >= usage.calls else 0
