"""Whether the budgets call for a rotation that nobody asked for."""

from typing import NamedTuple

from pitboard.ledger.context_usage import LONGEST_TAIL, live_usage
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.usage.budgets import ContextUsage, assess, automatic_cause
from pitboard.usage.prices import Prices

_CALLS_BEFORE_RETRY = 10


class Due(NamedTuple):
    cause: str
    calls: int
    retry_calls: int  # that must pass between a failed attempt and the next
    expire_seconds: float

    def follows_too_soon(self, failed_at_calls: int) -> bool:
        return 0 <= self.calls - failed_at_calls < self.retry_calls


def usage_of(home: Home, config: Config, process: AgentProcess) -> ContextUsage | None:
    """As of the transcript's last line. None while the ledger is too far behind to say."""
    log = PROVIDERS[process.provider].log
    usage, behind = live_usage(home.ledger, process.session, process.transcript, log, config.rotation)
    if behind > LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, 5)
    return usage


def due(home: Home, config: Config, process: AgentProcess, task_ended: bool) -> Due | None:
    if not (usage := usage_of(home, config, process)):
        return None
    prices = Prices(config.prices)
    if not (cause := automatic_cause(usage, assess(usage, config, prices), task_ended)):
        return None
    from pitboard.control.rotation import records, safety  # most hooks end above

    if any(earlier.new_session == process.session for earlier in records.every(home)):
        # However large this session was born, the next would be too. The ledger may not know that, and we would loop.
        born = safety.first_context(PROVIDERS[process.provider].log, process.transcript)
        usage = usage._replace(restart=max(usage.restart, born + config.rotation.reread_tokens))
        if not (cause := automatic_cause(usage, assess(usage, config, prices), task_ended)):
            return None
    retry_calls = max(_CALLS_BEFORE_RETRY, config.budget.model_calls // 2)
    return Due(cause, usage.calls, retry_calls, config.rotation.expire_minutes * 60)
