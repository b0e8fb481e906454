"""Keeping each account's record up to date: its meters as sessions report them, and what its agents spend."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pitboard.control.pacing import decision, model, records
from pitboard.control.pacing.decision import WarmCache
from pitboard.control.pacing.model import AccountUse
from pitboard.control.pacing.records import CountedCall, DayUse, SessionUse
from pitboard.ledger import live, plan_weights
from pitboard.ledger.tail import LONGEST_TAIL
from pitboard.parsers.events import Call, Reading
from pitboard.providers.hooks import AgentProcess, Author
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.config import Config, load_or_defaults
from pitboard.support.home import Home
from pitboard.support.priority import Priority
from pitboard.usage.cache_lifetime import UNSTATED, is_long, lifetime_of_write
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Prices
from pitboard.usage.weights import PLAN_SECONDS, PlanWeights

BUDGET = "usd_per_day"  # the one account of all sessions that no plan pays for
_TODAY = "today"
_DAY_SECONDS = 86_400
SLOWEST_CALL = 1800  # A call is logged when it ends, and dated when it began.
_FIRST_LOOK_SECONDS = 300
WRITE_LAG_SECONDS = 5
_LEDGER_SECONDS = 60
_CATCH_UP_SECONDS = 5  # between ingests, while the ledger is far behind a log
_SUBAGENT_CACHE_SECONDS = 7200  # A subagent that has made no call for this long is forgotten.


class Day(NamedTuple):
    began: float
    ends: float

    @classmethod
    def of(cls, now: float) -> "Day":
        year, month, day = time.localtime(now)[:3]
        began = time.mktime((year, month, day, 0, 0, 0, 0, 0, -1))
        ends = time.mktime((year, month, day + 1, 0, 0, 0, 0, 0, -1))
        return cls(began, ends)


def key_for(home: Home, owner: PlanAccount, session: str, now: float) -> str:
    """Return the account that a session is paced on. One folder can serve a plan and an API key side by side."""
    key = owner.key
    has_plan = records.session_use(home, session).has_plan
    if has_plan is None and not plan_weights.is_paid_by_key(home, session):
        has_plan = any(now - window.read_at < PLAN_SECONDS for window in load(home, key).windows)
    return key if has_plan else BUDGET


def load(home: Home, key: str) -> AccountUse:
    return records.ACCOUNTS.load(home, key) or AccountUse()


def note_report(home: Home, provider: str, root: str, session: str, readings: Sequence[Reading], call: str) -> None:
    """Take a session's report of the meters. An idle session repeats its last one, which is no news.

    `call` is anything that differs from one call to the next, or "" if it has made none.
    """
    report = repr([call, *((each.minutes, each.resets_at, each.percent) for each in readings)])
    if not (readings or call) or records.session_use(home, session).last_report == report:
        return
    key = PlanAccount.of_folder(load_or_defaults(home.config_file), provider, root).key
    with records.lock(home):
        use = records.session_use(home, session)
        if use.last_report:
            _take_readings(home, key, readings)
        else:
            # The age of a session's first report is unknown, so it may not set the meters back.
            _take_readings(home, key, _not_overtaken(load(home, key), readings))
        records.SESSIONS.save(home, session, use._replace(last_report=report, has_plan=bool(readings or use.has_plan)))


def _not_overtaken(account: AccountUse, readings: Iterable[Reading]) -> list[Reading]:
    kept = []
    for reading in readings:
        window = account.window(reading.minutes)
        if not window or not window.is_past(reading):
            kept.append(reading)
    return kept


def _take_readings(home: Home, key: str, readings: Iterable[Reading]) -> None:
    before = load(home, key)
    account = before
    for reading in readings:
        known = account.window(reading.minutes)
        if not known or not reading.at <= known.read_at <= time.time():
            account = account.after_reading(reading)
    if account != before:
        records.ACCOUNTS.save(home, key, account)


def recent_use(home: Home, process: AgentProcess, since: float, written_since: float) -> live.RecentUse:
    log = PROVIDERS[process.provider].log
    found = live.recent_use(home.ledger, process.session, process.transcript, log, since, written_since, process.root)
    if found.behind > LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, _CATCH_UP_SECONDS)
    return found


def count_calls(home: Home, config: Config, process: AgentProcess, priority: Priority, exempt: bool) -> None:
    """Charge the agent with the calls that it has made since this last ran. If it is exempt, they are no debt."""
    now = time.time()
    session = process.session
    prices = Prices(config.prices)
    counted_at = records.session_use(home, session).counted_at
    is_first = not 0 <= now - counted_at < _DAY_SECONDS
    if is_first:
        counted_at = now - _FIRST_LOOK_SECONDS
        records.prune(home)
    found = _use_to_count(home, config, process, counted_at, is_first, now)
    owner = PlanAccount.of_folder(config, process.provider, process.root)
    weights = plan_weights.load(home, config, owner, now) or PlanWeights.unfitted(process.provider, config.plan)
    with records.lock(home):
        use = records.session_use(home, session)
        # Another of the agent's threads may have counted since `counted_at` was read.
        since = counted_at if is_first else max(counted_at, use.counted_at) - SLOWEST_CALL
        _take_readings(home, owner.key, found.readings)
        key = key_for(home, owner, session, now)
        account = load(home, key).without_idle(now)
        if key != BUDGET:
            prices = prices.weighed(weights.read.value)
            account = account.with_scales(weights.scales)
        calls = {call.id: CountedCall(call.at, prices.cost(call).total) for call in found.calls}
        usd = _uncharged_usd(calls, use, since)
        account = model.after_spending(account, session, priority, usd, config.plan, now, exempt=exempt)
        if key == BUDGET:
            midnight = Day.of(now).began
            today = sum(call.usd for call in calls.values() if call.at >= midnight)
            account = account._replace(windows=_budget_windows(home, config, prices, account, {session: today}, now))
        records.ACCOUNTS.save(home, key, account)
        counted = {call_id: call for call_id, call in (use.counted | calls).items() if call.at >= now - SLOWEST_CALL}
        cached = (call for call in found.calls if call.thread or call.at > use.rotated_at)
        caches = _caches_after(process.provider, prices, use.caches, cached, now)
        records.SESSIONS.save(home, session, use._replace(counted_at=now, counted=counted, caches=caches))
    if key == BUDGET:
        # Only the ledger has other sessions' spend, and readings from before the rules were on.
        background.ingest_unless_recent(home, background.INGEST_SECONDS)


def _use_to_count(
    home: Home, config: Config, process: AgentProcess, counted_at: float, is_first: bool, now: float
) -> live.RecentUse:
    """Return the agent's calls that may be new since `counted_at`, and all of today's under a daily budget."""
    since = counted_at - SLOWEST_CALL
    if config.plan.usd_per_day:
        since = min(since, Day.of(now).began)
    if is_first or config.plan.usd_per_day:
        return recent_use(home, process, since, written_since=since)
    return recent_use(home, process, since, written_since=counted_at - WRITE_LAG_SECONDS)


def _uncharged_usd(calls: dict[str, CountedCall], use: SessionUse, since: float) -> float:
    """Return what the calls since then cost beyond what the session has been charged for them."""
    charged = {call_id: call.usd for call_id, call in use.counted.items()}
    return sum(max(0, call.usd - charged.get(call_id, 0)) for call_id, call in calls.items() if call.at >= since)


def _caches_after(
    provider: str, prices: Prices, known: dict[str, WarmCache], calls: Iterable[Call], now: float
) -> dict[str, WarmCache]:
    """Return each thread's cache after those calls."""
    caches = dict(known)
    for call in calls:
        cache = caches.get(call.thread, WarmCache())
        written = lifetime_of_write(provider, call.write_1h > 0) if call.cache_write else None
        # A cache ages from the request. Where we saw that go, it is a better date than the response's.
        called_at = call.at if call.at - cache.called_at > UNSTATED else cache.called_at
        lifetime = written or cache.lifetime or UNSTATED
        rates = prices.rates_of(call)
        rebuild = max(0, call.context * (rates.write(is_long(provider, int(lifetime))) - rates.read))
        caches[call.thread] = WarmCache(called_at, lifetime, rebuild)
    return {
        thread: cache
        for thread, cache in caches.items()
        if not thread or abs(now - cache.called_at) < _SUBAGENT_CACHE_SECONDS
    }


def _budget_windows(
    home: Home, config: Config, prices: Prices, account: AccountUse, own: dict[str, float], now: float
) -> tuple[model.PacedWindow, ...]:
    """Return the window of the daily budget, if there is one. `own` has what the asking session has spent today."""
    if not config.plan.usd_per_day:
        return ()
    window = model.budget_window(
        account.window(model.DAY_MINUTES),
        spent_today=_count_today(home, config, prices, own, now),
        usd_per_day=config.plan.usd_per_day,
        midnight=Day.of(now).ends,
        usd=account.usd,
        now=now,
    )
    return (window,)


def _count_today(home: Home, config: Config, prices: Prices, own: dict[str, float], now: float) -> float:
    """Bring the record of today's dollars up to date, and return their sum."""

    def has_plan(provider: str, root: str, session: str) -> bool:
        owner = PlanAccount.of_folder(config, provider, root)
        return key_for(home, owner, session, now) != BUDGET

    midnight = Day.of(now).began
    day = records.DAYS.load(home, _TODAY)
    if not day or day.began != midnight:
        day = DayUse(midnight)
    if 0 <= now - day.checked_at < _LEDGER_SECONDS:
        sources = [day.by_session, own]
    else:
        kept = {key: usd for key, usd in day.by_session.items() if not records.session_use(home, key).has_plan}
        sources = [kept, own, live.spent_without_plan(home.ledger, midnight, prices, has_plan)]
        day = day._replace(checked_at=now)
    by_session: dict[str, float] = {}
    for source in sources:
        for session, usd in source.items():
            by_session[session] = max(usd, by_session.get(session, 0))
    records.DAYS.save(home, _TODAY, day._replace(by_session=by_session))
    return sum(by_session.values())


def note_prompt(home: Home, session: str, author: Author, at: float) -> None:
    """Record a prompt, which ends a release unless it is part of the task at hand.

    Our own prompts and a provider's reports of background work are part of that task.
    """
    is_same_task = author is Author.BACKGROUND
    with records.lock(home):
        use = records.session_use(home, session)
        if author is Author.PERSON:
            use = use._replace(typed_at=at, typed_calls=decision.TYPED_CALLS)
        records.SESSIONS.save(home, session, use._replace(released=use.released and is_same_task))
        stop = records.STOPS.load(home, session)
        if stop and not stop.prompted:
            records.STOPS.save(home, session, stop._replace(prompted=True))
