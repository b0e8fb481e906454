"""Each account's latest fit, kept where hooks can read it. They never fit anything themselves."""

from contextlib import suppress

from pitboard.support.config import Config
from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles
from pitboard.usage.plan import PlanAccount
from pitboard.usage.weights import PlanWeights, ReadWeight, WeightSource

_FILES = StateFiles("plan-weights", PlanWeights)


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


def of_folder(home: Home, config: Config, provider: str, root: str, now: float) -> PlanWeights | None:
    return load(home, config, PlanAccount.of_folder(config, provider, root), now)
