"""Starting a rotation from a hook, when the budgets call for one."""

import time

from pitboard.control.rotation.seats import AgentProcess
from pitboard.ledger.context_usage import LONGEST_TAIL, live_usage
from pitboard.parsers.base import Json, string
from pitboard.parsers.claude.formats import TRANSCRIPT
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.usage.budgets import assess, automatic_cause
from pitboard.usage.prices import Prices

_CALLS_BEFORE_RETRY = 10


def consider(home: Home, config: Config, seat: AgentProcess, payload: Json, task_ended: bool) -> bool:
    """Whether a rotation was requested."""
    # Stopping mid-task is only safe where we can also clear; `claude -p` would simply exit.
    if not seat.can_be_cleared and not (seat.interactive and task_ended):
        return False
    usage, behind = live_usage(home.ledger, seat.session, seat.transcript, TRANSCRIPT, config.rotation)
    if behind > LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, 5)
    if usage is None:
        return False
    prices = Prices(config.prices)
    if not (cause := automatic_cause(usage, assess(usage, config, prices), task_ended)):
        return False
    from pitboard.control.rotation import safety, state  # most hooks end above

    failed = state.load(home, seat.session)
    if failed and 0 <= usage.calls - failed.calls < max(_CALLS_BEFORE_RETRY, config.budget.model_calls // 2):
        return False
    if any(earlier.new_session == seat.session for earlier in state.every(home)):
        # However large this session was born, the next would be too. The ledger may not know that, and we would loop.
        born = next((call.context for call in safety.first_calls(seat.transcript) if call.context), 0)
        usage = usage._replace(restart=max(usage.restart, born + config.rotation.reread_tokens))
        cause = automatic_cause(usage, assess(usage, config, prices), task_ended)
    if not cause:
        return False
    if task_ended:
        unsafe = safety.at_stop(payload) or safety.question(string(payload.get("last_assistant_message")))
    else:
        unsafe = safety.between_tools(payload, seat.transcript)
        if not unsafe and not seat.hosted:
            from pitboard.control.rotation.reach import terminal_of

            if not terminal_of(seat):  # it runs in an editor that passed on the name of its own pane
                return False
    deadline = time.time() + config.rotation.expire_minutes * 60
    return not unsafe and state.begin(home, state.Rotation(seat.session, seat.pid, cause, deadline, calls=usage.calls))
