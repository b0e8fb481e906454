"""Keeping each account's record up to date: its meters as sessions report them, and what its agents spend."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from zlib import crc32

from pitboard.control.pacing import decision, model, records
from pitboard.control.pacing.decision import WarmCache
from pitboard.control.pacing.model import AccountUse
from pitboard.control.pacing.records import CountedCall, DayUse, SessionUse
from pitboard.ledger import live
from pitboard.ledger.tail import LONGEST_TAIL
from pitboard.parsers.events import Call, Reading
from pitboard.providers.hooks import AgentProcess
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.config import Config, load_or_defaults
from pitboard.support.files import real_path
from pitboard.support.home import Home
from pitboard.support.priority import Priority
from pitboard.usage.cache_lifetime import UNSTATED, is_long, lifetime_of_write
from pitboard.usage.plan import PlanAccount
from pitboard.usage.prices import Prices

BUDGET = "usd_per_day"  # the one account of all sessions that no plan pays for
_TODAY = "today"
_SLOWEST_CALL = 1800  # a call is logged when it ends, and dated when it began
_FIRST_LOOK_SECONDS = 300
_LEDGER_SECONDS = 60
_PLAN_SECONDS = 8 * 86_400  # an account that has had no meter for this long has no plan


class Day(NamedTuple):
    began: float
    ends: float

    @classmethod
    def of(cls, now: float) -> "Day":
        year, month, day = time.localtime(now)[:3]
        return cls(*(time.mktime((year, month, day + later, 0, 0, 0, 0, 0, -1)) for later in (0, 1)))


def owner_of(config: Config, provider: str, root: str) -> PlanAccount:
    names = [name for name, account in config.accounts.items() if root in map(real_path, account.folders)]
    return PlanAccount(provider, names[-1] if names else "")


def plan_key(owner: PlanAccount) -> str:
    return f"{owner.provider}-{crc32(owner.name.encode()):08x}"  # a name may hold anything, and a file's may not


def key_for(home: Home, owner: PlanAccount, use: SessionUse, now: float) -> str:
    """The account that a session is paced on. One folder can serve a plan and an API key side by side."""
    key, has_plan = plan_key(owner), use.has_plan
    if has_plan is None:
        has_plan = any(now - window.read_at < _PLAN_SECONDS for window in load(home, key).windows)
    return key if has_plan else BUDGET


def load(home: Home, key: str) -> AccountUse:
    return records.ACCOUNTS.load(home, key) or AccountUse()


def note_report(home: Home, provider: str, root: str, session: str, readings: Sequence[Reading], call: str) -> None:
    """Take a session's report of the meters. An idle session repeats its last one, which is no news.

    `call` is anything that differs from one call to the next, or "" if it has made none.
    """
    report = repr([call, *(reading[:3] for reading in readings)])
    if not (readings or call) or records.session_use(home, session).last_report == report:
        return
    key = plan_key(owner_of(load_or_defaults(home.config_file), provider, root))
    with records.lock(home):
        use = records.session_use(home, session)
        if not use.last_report:  # its age is unknown, so it may not set the meters back
            known = {window.minutes: window for window in load(home, key).windows}
            news = [each for each in readings if not ((window := known.get(each.minutes)) and window.is_past(each))]
        else:
            news = list(readings)
        _take_readings(home, key, news)
        records.SESSIONS.save(home, session, use._replace(last_report=report, has_plan=bool(readings or use.has_plan)))


def _take_readings(home: Home, key: str, readings: Iterable[Reading]) -> None:
    before = account = load(home, key)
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
        background.ingest_unless_recent(home, 5)
    return found


def count_calls(home: Home, config: Config, process: AgentProcess, priority: Priority) -> None:
    """Charge the agent with the calls that it has made since this last ran."""
    now, session, prices = time.time(), process.session, Prices(config.prices)
    day, counted_at = Day.of(now), records.session_use(home, session).counted_at
    if is_first := not 0 <= now - counted_at < 86_400:
        counted_at = now - _FIRST_LOOK_SECONDS
        records.prune(home)
    since = counted_at if is_first else counted_at - _SLOWEST_CALL
    start = min(counted_at - _SLOWEST_CALL, day.began if config.plan.usd_per_day else now)
    found = recent_use(home, process, start, start if is_first or config.plan.usd_per_day else counted_at - 5)
    calls = {call.id: CountedCall(call.at, prices.cost(call).total) for call in found.calls}
    with records.lock(home):
        use = records.session_use(home, session)
        if use.counted_at != counted_at and not is_first:  # another of its threads has just counted
            since = max(since, use.counted_at - _SLOWEST_CALL)
        charged = {key: call.usd for key, call in use.counted.items()}
        usd = sum(max(0, call.usd - charged.get(key, 0)) for key, call in calls.items() if call.at >= since)
        owner = owner_of(config, process.provider, process.root)
        _take_readings(home, plan_key(owner), found.readings)
        key = key_for(home, owner, use, now)
        account = load(home, key).without_idle(now)
        exempt = use.released or use.typed_calls > 0
        account = model.after_spending(account, session, priority, usd, config.plan, now, exempt)
        if key == BUDGET:
            own = sum(call.usd for call in calls.values() if call.at >= day.began)
            account = account._replace(windows=_budget_windows(home, config, prices, account, {session: own}, now))
        records.ACCOUNTS.save(home, key, account)
        counted = {key: call for key, call in (use.counted | calls).items() if call.at >= now - _SLOWEST_CALL}
        cached = (call for call in found.calls if call.thread or call.at > use.rotated_at)
        caches = _caches(process.provider, prices, use.caches, cached, now)
        records.SESSIONS.save(home, session, use._replace(counted_at=now, counted=counted, caches=caches))
    if key == BUDGET:  # for other sessions' spend, and for readings from before the rules were on
        background.ingest_unless_recent(home, 600)


def _caches(
    provider: str, prices: Prices, known: dict[str, WarmCache], calls: Iterable[Call], now: float
) -> dict[str, WarmCache]:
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
    return {thread: cache for thread, cache in caches.items() if not thread or abs(now - cache.called_at) < 7200}


def _budget_windows(
    home: Home, config: Config, prices: Prices, account: AccountUse, own: dict[str, float], now: float
) -> tuple[model.PacedWindow, ...]:
    if not config.plan.usd_per_day:
        return ()
    day, use = Day.of(now), records.DAYS.load(home, _TODAY) or DayUse()
    use = use if use.began == day.began else DayUse(day.began)
    spent = [use.by_session, own]
    if not 0 <= now - use.checked_at < _LEDGER_SECONDS:

        def has_plan(provider: str, root: str, session: str) -> bool:
            return key_for(home, owner_of(config, provider, root), records.session_use(home, session), now) != BUDGET

        spent = [{k: v for k, v in use.by_session.items() if not records.session_use(home, k).has_plan}, own]
        spent.append(live.spent_without_plan(home.ledger, day.began, prices, has_plan))
        use = use._replace(checked_at=now)
    by_session = {session: max(each.get(session, 0) for each in spent) for part in spent for session in part}
    records.DAYS.save(home, _TODAY, use._replace(by_session=by_session))
    known, total = account.window(model.DAY_MINUTES), sum(by_session.values())
    return (model.of_budget(known, total, config.plan.usd_per_day, day.ends, account.usd, now),)


def note_prompt(home: Home, session: str, is_typed: bool, is_same_task: bool) -> None:
    """Our own prompts and a provider's reports of background work are of the task at hand, so a release stays."""
    with records.lock(home):
        use = records.session_use(home, session)
        if is_typed:
            use = use._replace(typed_at=time.time(), typed_calls=decision.TYPED_CALLS)
        records.SESSIONS.save(home, session, use._replace(released=use.released and is_same_task))
        if (stop := records.STOPS.load(home, session)) and not stop.prompted:
            records.STOPS.save(home, session, stop._replace(prompted=True))
