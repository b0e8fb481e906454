"""Which plans the last board found on course to run out, kept where an agent's own process can read it."""

from collections.abc import Iterable
from typing import NamedTuple

from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles
from pitboard.usage.plan import PlanAccount, PlanMeter

_STEP_SECONDS = 300  # A forecast drifts all the time, and is saved again only once it has moved this far.
_KEPT_SECONDS = 1800  # An older one says nothing of the present rate.
_NAME = "running-out"


class RunningOut(NamedTuple):
    account: str  # its key
    minutes: int  # of the window
    full_at: float
    resets_at: float


class _Forecasts(NamedTuple):
    found: tuple[RunningOut, ...] = ()
    at: float = 0


_FILES = StateFiles("forecasts", _Forecasts)


def save(home: Home, meters: Iterable[PlanMeter], now: float) -> None:
    found = []
    for meter in meters:
        if meter.full_at and meter.percent < 100:
            account = PlanAccount(meter.provider, meter.account).key
            found.append(RunningOut(account, meter.minutes, _stepped(meter.full_at), meter.resets_at))
    forecasts = _Forecasts(tuple(found), _stepped(now)) if found else _Forecasts()
    if forecasts != (_FILES.load(home, _NAME) or _Forecasts()):
        _FILES.save(home, _NAME, forecasts)


def soonest(home: Home, account: PlanAccount, now: float) -> RunningOut | None:
    """Return the account's window that will be full first, if any will be before its reset."""
    known = _FILES.load(home, _NAME) or _Forecasts()
    if abs(now - known.at) > _KEPT_SECONDS:
        return None
    own = [each for each in known.found if each.account == account.key and now < each.resets_at]
    return min(own, key=lambda each: each.full_at, default=None)


def _stepped(moment: float) -> float:
    return round(moment / _STEP_SECONDS) * _STEP_SECONDS
