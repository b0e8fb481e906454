"""What became of the plans in a period: what was used, what rotating saved, and when windows reset."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from pitboard.ledger.happenings import Kind
from pitboard.ledger.read import plan_history, queries
from pitboard.ledger.read.queries import By, Scope
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Reading
from pitboard.reports import receipt
from pitboard.reports.plan import plan_use
from pitboard.reports.plans import Plans
from pitboard.support import text
from pitboard.timeline.events import Event
from pitboard.usage.plan import LONGEST_WINDOW, SAME_RESET, PlanAccount, accounts_by_root, by_reset, periods


class MeterUse(NamedTuple):
    """What one meter did. The figures are points of its window, summed over its resets."""

    account: PlanAccount
    minutes: int
    used: float
    saved: float | None  # None without a rotation, or without a scale
    readings: tuple[Reading, ...]

    def as_json(self) -> dict[str, Any]:
        return {
            "agent": self.account.provider,
            "account": self.account.name or "default",
            "window": text.window(self.minutes),
            "used_percent": self.used,
            "saved_percent": self.saved,
        }


class LimitReset(NamedTuple):
    """When a limit that refused a call said that it would end."""

    at: float
    account: PlanAccount
    window: str


class PlanFacts(NamedTuple):
    meters: tuple[MeterUse, ...]
    limit_resets: tuple[LimitReset, ...]
    usd: dict[str, float]  # by session, for those that no known plan paid for
    saved_usd: float | None


def plan_facts(workspace: Workspace, since: float) -> PlanFacts:
    ledger = workspace.ledger
    accounts = accounts_by_root(workspace.config)
    plans = Plans(workspace)
    entries = receipt.by_payer(workspace, since, plans.of, plans.account)
    saved = {payer: sum(entry.amount for entry in own) for payer, own in entries.items()}
    used = {
        (PlanAccount(use.provider, use.account), use.minutes): use.points + use.elsewhere
        for use in plan_use(workspace, Scope(since), plans)
    }
    meters = []
    for (account, minutes), readings in sorted(plan_history.readings(ledger, accounts, since).items()):
        weights = plans.of_account(account)
        scale = weights.scale(minutes) if weights else None
        points = scale * saved[account] if scale and account in saved else None
        meters.append(MeterUse(account, minutes, used.get((account, minutes), 0), points, tuple(readings)))
    refusals = plan_history.refusals(ledger, accounts, since - LONGEST_WINDOW)
    resets = {LimitReset(each.resets_at, each.account, each.window) for each in refusals if each.resets_at}
    spent = queries.spend_by(ledger, workspace.prices, By.SESSION, Scope(since))
    rows = (row for row in queries.sessions(ledger, since) if row.id in spent and not plans.of(row))
    usd = {row.id: spent[row.id].cost.total for row in rows}
    return PlanFacts(tuple(meters), tuple(sorted(resets)), usd, saved.get(None))


def joined_meters(meters: Sequence[MeterUse], since: float) -> list[MeterUse]:
    """Return each meter once. Machines that share one have seen the same rises, so their figures cannot be added."""
    shared = defaultdict(list)
    for meter in meters:
        shared[meter.account, meter.minutes].append(meter)
    found = []
    for (account, minutes), parts in sorted(shared.items()):
        if len(parts) == 1:
            found.append(parts[0])
            continue
        readings = tuple(reading for part in parts for reading in part.readings)
        rises = (pair for period in periods(readings) for pair in pairwise(period))
        used = sum(end.percent - start.percent for start, end in rises if end.at >= since)
        savings = [part.saved for part in parts if part.saved is not None]
        found.append(MeterUse(account, minutes, used, sum(savings) if savings else None, readings))
    return found


def resets(meters: Sequence[MeterUse], limit_resets: Sequence[LimitReset], now: float) -> Iterator[Event]:
    """Yield each reset so far of a window that was in use, once, whether a reading or a refusal told of it."""
    told: dict[PlanAccount, list[float]] = defaultdict(list)
    for meter in meters:
        for readings in by_reset(meter.readings):
            stated = readings[0].resets_at
            # The two kinds of report can differ by seconds, and a reset must come before what followed from it.
            refused = [each.at for each in limit_resets if each.account == meter.account]
            at = min([stated, *(at for at in refused if abs(at - stated) <= SAME_RESET)])
            if at <= now and any(reading.percent for reading in readings):
                told[meter.account].append(at)
                words = f"the {text.limit_of(meter.minutes)} reset"
                yield Event(at, "", Kind.PLAN_RESET, words, name=meter.account.label)
    for reset in sorted(limit_resets):
        if reset.at <= now and all(abs(reset.at - at) > SAME_RESET for at in told[reset.account]):
            told[reset.account].append(reset.at)
            words = f"the {text.limit_name(reset.window)} reset"
            yield Event(reset.at, "", Kind.PLAN_RESET, words, name=reset.account.label)
