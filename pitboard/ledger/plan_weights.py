"""Each account's latest fit, kept where hooks can read it. They never fit anything themselves."""

import os
from contextlib import suppress
from typing import NamedTuple

from pitboard.support.config import Config
from pitboard.support.home import PLAN_WEIGHTS_FOLDER, Home
from pitboard.support.state_files import StateFiles
from pitboard.usage.plan import PlanAccount
from pitboard.usage.weights import PlanWeights, ReadWeight, WeightSource

_KEPT_SECONDS = 90 * 86_400


class _KeySession(NamedTuple):
    session: str


_FILES = StateFiles(PLAN_WEIGHTS_FOLDER, PlanWeights)
_KEY_SESSIONS = StateFiles("key-sessions", _KeySession)


def save(home: Home, account: PlanAccount, weights: PlanWeights) -> None:
    if weights != _FILES.load(home, account.key):
        with suppress(OSError):  # The board must show on a full disk too.
            _FILES.save(home, account.key, weights)


def load(home: Home, config: Config, account: PlanAccount, now: float) -> PlanWeights | None:
    """Return the account's weights, or None if it is not known to have a plan."""
    saved = _FILES.load(home, account.key)
    if not saved or not saved.covers(now):
        return None
    was_given = saved.read if saved.read.source is WeightSource.CONFIG else None
    if was_given != ReadWeight.from_config(config.plan):  # Its scales belong to another read weight.
        return PlanWeights.unfitted(account.provider, config.plan)._replace(read_at=saved.read_at)
    return saved


def without_fitting(home: Home, config: Config, account: PlanAccount, now: float) -> PlanWeights:
    """Return the weights of an account that has readings, while the ledger is too partial for a fit."""
    return load(home, config, account, now) or PlanWeights.unfitted(account.provider, config.plan)._replace(read_at=now)


def note_plan(home: Home, config: Config, account: PlanAccount, now: float) -> PlanWeights:
    """Record that the account has a plan, and return its weights. Hooks go by them from the first reading on."""
    if known := load(home, config, account, now):
        return known
    weights = without_fitting(home, config, account, now)
    save(home, account, weights)
    return weights


def of_session(home: Home, config: Config, account: PlanAccount, session: str, now: float) -> PlanWeights | None:
    """Return the weights of the plan that pays for the session, or None if none is known to."""
    if is_paid_by_key(home, session):
        return None
    return load(home, config, account, now)


def is_paid_by_key(home: Home, session: str) -> bool:
    """Return whether the session has shown that it has no meter, though its account has. One folder can serve both."""
    return os.path.exists(_KEY_SESSIONS.path(home, session))


def note_payer(home: Home, session: str, by_key: bool) -> None:
    if by_key == is_paid_by_key(home, session):
        return
    if by_key:
        _KEY_SESSIONS.prune(home, _KEPT_SECONDS)
        _KEY_SESSIONS.save(home, session, _KeySession(session))
    else:
        _KEY_SESSIONS.remove(home, session)
