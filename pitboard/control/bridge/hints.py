"""The one line above an agent's prompt. It is there only while the user has something to do."""

import time

from pitboard.alerts import attention
from pitboard.control import processes, tasks
from pitboard.control.pacing import task_budget, task_watch
from pitboard.control.rotation import automatic, records
from pitboard.control.rotation.state import Stage
from pitboard.ledger import forecasts
from pitboard.ledger.compaction import expected_point
from pitboard.providers.hooks import AgentProcess
from pitboard.support import text
from pitboard.support.config import Config, load_or_defaults
from pitboard.support.home import Home
from pitboard.usage.budgets import Severity, assess, saving_words, severity
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Prices
from pitboard.usage.weights import PlanWeights


def hint(home: Home, process: AgentProcess, is_at_work: bool, command: str) -> str:
    """Return the most pressing line, or "". `command` is the one that rotates this session."""
    config = load_or_defaults(home.config_file)
    if not config.display.above_prompt:
        return ""
    allowance = task_watch.allowance_of(home, config, process)
    if is_at_work and allowance.limit:
        # The count before a call lacks that call, and often the one before it, because the log lags.
        task_watch.count(home, config, process, allowance)
        task = tasks.load(home, process.task_owner)
        if allowance.part_used(task) >= config.budget.warn_at:
            return task_budget.progress(task, allowance)
    if allowance.plan and (words := _of_plan(home, config, process)):
        return words
    return _of_rotation(home, config, process, allowance.plan, command)


def _of_plan(home: Home, config: Config, process: AgentProcess) -> str:
    now = time.time()
    short = forecasts.soonest(home, PlanAccount.of_folder(config, process.provider, process.root), now)
    if not short:
        return ""
    full = f"full at ~{text.clock(max(now, short.full_at), now)}"
    resets = f"It resets at {text.clock(short.resets_at, now)}."
    return f"At this rate the {text.window(short.minutes)} window is {full}. {resets}"


def _of_rotation(home: Home, config: Config, process: AgentProcess, plan: PlanWeights | None, command: str) -> str:
    rotation = records.load(home, process.session)
    is_snoozed = attention.load(home, process.session).snoozed_until > time.time()
    if (rotation and rotation.active) or is_snoozed:
        return ""
    if processes.choices(home, process.session).rotates_by_itself(config):
        return ""
    usage = automatic.usage_of(home, config, process)
    if not usage or not usage.context:
        return ""
    if rotation and rotation.stage is Stage.DONE and (usage.last_call_at or 0) < rotation.changed_at:
        return ""  # The log has yet to show the fresh history.
    prices = Prices(config.prices)
    point = expected_point(home, process.root, process.session, usage, prices)
    status = assess(usage._replace(compacts_at=point), config, prices, plan)
    if severity(status, config.budget) is not Severity.CRITICAL:
        return ""
    return f"The context is {text.tokens(usage.context)}, and {saving_words(status)}. Type /{command}."
