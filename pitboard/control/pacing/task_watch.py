"""Counting a task's calls as they are made, and raising the alarm when it reaches its budget."""

import time

from pitboard.alerts import outbox, rules
from pitboard.control import processes, tasks
from pitboard.control.pacing import accounts, task_budget, wording
from pitboard.control.pacing.accounts import SLOWEST_CALL, WRITE_LAG_SECONDS
from pitboard.control.pacing.task_budget import WINDOW_MINUTES, Allowance
from pitboard.control.tasks import Counted, CountedCall, Spent, Task
from pitboard.ledger import happenings, plan_weights, spool, tail
from pitboard.ledger.live import RecentUse
from pitboard.parsers.events import SIDE
from pitboard.providers.hooks import AgentProcess, Reason
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background, text
from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.support.masking import mask
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Prices

_TEAMMATE = "a teammate"
_BETWEEN_FITS = 2  # seconds


def allowance_of(home: Home, config: Config, process: AgentProcess) -> Allowance:
    budget = processes.choices(home, process.task_owner).task_budget.over(config.budget)
    account = PlanAccount.of_folder(config, process.provider, process.root)
    return Allowance(budget, plan_weights.of_session(home, config, account, process.session, time.time()))


def count(home: Home, config: Config, process: AgentProcess, allowance: Allowance) -> None:
    """Add the calls that the session and its subagents have made since this last ran."""
    owner = process.task_owner
    task = tasks.load(home, owner)
    if not (allowance.budget.task_percent or allowance.budget.task_usd):
        return
    if not task.counts_from:  # Its prompt came before set-up, so it counts from now.
        tasks.update(home, owner, lambda known: known._replace(counts_from=time.time()))
    left_behind = task.sessions.get(task.rotated_from)
    if left_behind:
        earlier = process._replace(session=task.rotated_from, transcript=left_behind.transcript, lead="")
        _count_session(home, config, earlier, owner)
        tasks.update(home, owner, lambda known: known._replace(rotated_from=""))
    found = _count_session(home, config, process, owner)
    if allowance.budget.task_percent and (allowance.lacks_scale or not allowance.plan):
        _ask_for_fit(home, process, found)


def _count_session(home: Home, config: Config, process: AgentProcess, owner: str) -> RecentUse:
    now = time.time()
    task = tasks.load(home, owner)
    counted_at = task.sessions.get(process.session, Counted("", task.counts_from)).at
    since = max(task.counts_from, counted_at - SLOWEST_CALL)
    found = accounts.recent_use(home, process, since, written_since=counted_at - WRITE_LAG_SECONDS)
    prices = Prices(config.prices)
    tasks.update(home, owner, lambda known: _with_calls(known, process, found, prices, now))
    return found


def _with_calls(task: Task, process: AgentProcess, found: RecentUse, prices: Prices, now: float) -> Task:
    """Return the task with each call counted once. A call that was counted in part adds what it has gained."""
    counted = task.sessions.get(process.session, Counted("", task.counts_from))
    since = max(task.counts_from, counted.at - SLOWEST_CALL)
    # An undo copies calls into a new session, under the ids that they had.
    known = {key: call for each in task.sessions.values() for key, call in each.calls.items()}
    calls = dict(counted.calls)
    threads = dict(task.threads)
    for call in found.calls:
        rates = prices.rates_of(call)
        spent = Spent(prices.cost(call).total, *rates.load(call), calls=call.counts)
        before = known.get(call.id, CountedCall(call.at, Spent())).spent
        if call.at < since or spent.usd < before.usd:
            continue
        thread = _thread_in_task(call.thread, process)
        threads[thread] = threads.get(thread, Spent()).plus(spent.minus(before))
        calls[call.id] = CountedCall(call.at, spent)
    counted_at = max(now, counted.at)
    recent = {key: call for key, call in calls.items() if call.at >= counted_at - SLOWEST_CALL}
    sessions = task.sessions | {process.session: Counted(process.transcript, counted_at, recent)}
    return task._replace(sessions=sessions, threads=threads)


def _thread_in_task(thread: str, process: AgentProcess) -> str:
    """Return the thread that a call is put down to. A teammate with a session of its own is one thread."""
    if process.lead:
        return process.session
    return "" if thread.startswith(SIDE) else thread


def _ask_for_fit(home: Home, process: AgentProcess, found: RecentUse) -> None:
    """Start an ingest, which fits the plan's scale, whenever the meter has risen and no scale is known yet."""
    own = (process.provider, process.root)
    pushed = [reading for provider, root, reading in spool.latest_readings(home, notes=5) if (provider, root) == own]
    readings = [reading for reading in (*found.readings, *pushed) if reading.minutes == WINDOW_MINUTES]
    if not readings:
        return
    percent = max(readings, key=lambda reading: reading.at).percent
    before = tasks.update(home, process.task_owner, lambda task: task._replace(unscaled_percent=percent))
    if 0 < before.unscaled_percent < percent:
        background.ingest_unless_recent(home, _BETWEEN_FITS)


def judge(home: Home, process: AgentProcess, allowance: Allowance, is_silent: bool) -> Task:
    """Return the task with its verdict, and alert if it has just reached its budget.

    `is_silent` says that a hold cannot say why on the agent's own screen, so that a notice must.
    """
    now = time.time()

    def with_verdict(known: Task) -> Task:
        task = task_budget.judged(known, allowance, now)
        if known.spent_at or not task.spent_at:
            return task
        task = task._replace(spender=task_budget.largest_spender(task, allowance, _types(task, process)))
        if not allowance.holds:
            return task._replace(notice=wording.over_task_budget(task.report))
        if is_silent:
            return task._replace(notice=wording.before_task_hold(task.report, process.session))
        return task

    before = tasks.update(home, process.task_owner, with_verdict)
    task = tasks.load(home, process.task_owner)
    if task.spent_at == now and not before.spent_at:  # With another time, it is another thread's finding.
        _raise_alarm(home, process._replace(session=process.task_owner), task, allowance)
    return task


def _types(task: Task, process: AgentProcess) -> dict[str, str]:
    """Return what to call each of the task's threads."""
    types = dict.fromkeys(task.sessions, _TEAMMATE)
    for counted in task.sessions.values():
        types |= tail.subagent_types(PROVIDERS[process.provider].log, counted.transcript)
    return {thread: text.one_line(mask(name), 40) for thread, name in types.items()}


def _raise_alarm(home: Home, process: AgentProcess, task: Task, allowance: Allowance) -> None:
    words = f"reached its budget: the {task.words}"
    happenings.record(home, happenings.Kind.NEEDS_YOU, process, reason=Reason.TASK_BUDGET, text=words)
    place = rules.place_of(process.cwd)
    outbox.post(home, [rules.of_task_budget(process.session, place, task.report, task.spent_at, allowance.holds)])


def lets_through(home: Home, process: AgentProcess, thread: str) -> bool:
    """Return True only the first time that this thread asks after its task has reached the budget."""

    def with_thread(task: Task) -> Task:
        return task if thread in task.let_through else task._replace(let_through=(*task.let_through, thread))

    return thread not in tasks.update(home, process.task_owner, with_thread).let_through
