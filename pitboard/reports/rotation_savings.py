"""What real rotations have saved, and what they made the agent read again."""

from collections import defaultdict
from itertools import pairwise
from math import inf
from statistics import mean
from typing import Any, NamedTuple

from pitboard.ledger.compaction import expected_point
from pitboard.ledger.read import queries
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.read.rotations import Link, effects_of, is_undone, links_in
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Call
from pitboard.providers.registry import PROVIDERS
from pitboard.support.text import CHARACTERS_PER_TOKEN, count, dollars
from pitboard.usage.budgets import ContextUsage
from pitboard.usage.cache_lifetime import UNSTATED, lifetime_of_write
from pitboard.usage.prices import Rates

_LATEST_ROTATIONS = 50
_FEWEST_CALLS = 5  # Before these, an agent has not yet had the time to read much again.


class Entry(NamedTuple):
    at: float
    amount: float  # below 0 for a cost


class Dropped(NamedTuple):
    """The tokens that the conversation would still carry had it never been rotated."""

    tokens: int = 0
    as_of: str = ""  # the id of a call


class RotationSaving(NamedTuple):
    """The saving at the prices given, against the same calls made in the old conversation."""

    calls: int
    gross: float  # of not sending the old history
    handoff: float  # of writing it, and of putting the fresh start into the cache
    rereading: float
    entries: tuple[Entry, ...] = ()  # which add up to the net saving
    dropped: Dropped = Dropped()
    forks: tuple[str, ...] = ()  # the ids of the calls that wrote the handoff

    @property
    def net(self) -> float:
        return self.gross - self.handoff - self.rereading

    @property
    def words(self) -> str:
        calls = count(self.calls, "call")
        costs = dollars(self.handoff + self.rereading, estimated=True)
        if not self.gross:
            return f"It saved nothing in {calls}. The handoff and re-reading cost {costs}."
        if self.net < 0:
            behind = dollars(-self.net, estimated=True)
            return f"Not paid back yet: {behind} behind after {calls}. The handoff and re-reading cost {costs}."
        return f"Saved {dollars(self.net, estimated=True)} in {calls}, net of {costs} for the handoff and re-reading."

    def as_json(self) -> dict[str, Any]:
        costs = {"handoff_usd": self.handoff, "rereading_usd": self.rereading}
        return {"calls": self.calls, "saved_usd": self.net, **costs}


class Rereading(NamedTuple):
    tokens: int  # the mean
    rotations: int


def saving_of(workspace: Workspace, link: Link, provider: str, earlier: Dropped | None = None) -> RotationSaving | None:
    """Return what a rotation saved up to the next one, or to where the tool would have compacted the old conversation.

    With `earlier`, what the rotations before it dropped goes on counting. Return None until there is a priced call on
    each side of it, and for an undo.
    """
    if link.is_undo:
        return None
    before, after, read_again, writing = effects_of(workspace.ledger, link)
    if not before or not after or not all(workspace.prices.rates_of(call).is_known for call in (before, *after)):
        return None
    first = after[0]
    long_cache = any(call.write_1h for call in (before, *after))

    def rates(call: Call, context: int) -> Rates:
        return workspace.prices.rates_of(call._replace(context=context))

    def write(of: Rates) -> float:
        """Return the price of a token that is not in the cache."""
        if long_cache or first.cache_write:
            return of.write(long_cache)
        return of.input

    lifetime = lifetime_of_write(provider, long_cache) or UNSTATED
    had_expired = first.at - before.at > lifetime
    dropped = before.context - first.context
    if earlier and earlier.as_of == before.id:
        dropped += earlier.tokens
    full, full_when_idle = _compaction_points(workspace, link, before, long_cache)
    by_minute: dict[float, float] = defaultdict(float)
    gross = rereading = 0.0
    carried = arriving = 0.0  # tokens of files that were read again: earlier, and by the last call
    for previous, call in pairwise((before, *after)):
        # The first call shows that the tool did not compact during the pause before it.
        was_idle = call is not first and call.at - previous.at > lifetime
        if call.context + dropped >= full or (was_idle and previous.context + dropped >= full_when_idle):
            dropped = 0
            break
        old = rates(call, call.context + dropped)
        new = rates(call, call.context)
        # The old conversation would have lost its cache wherever this one did, or would have by idling.
        is_cold = had_expired if call is first else call.cache_read * 2 < previous.context
        old_rate = write(old) if is_cold else old.read
        new_rate = write(new) if is_cold else new.read
        saved = dropped * old_rate
        spent = arriving * write(new) + carried * new_rate
        gross += saved
        rereading += spent
        by_minute[call.at // 60 * 60] += saved - spent
        carried += arriving
        arriving = read_again[call.id] / CHARACTERS_PER_TOKEN
    handoff = sum(workspace.prices.cost(call).total for call in writing)
    # On a cold cache the handoff is extracted, and the whole prompt must be written anyway.
    if not had_expired:
        handoff = handoff or handoff_cost(workspace, before)
        fresh = rates(first, first.context)
        handoff += (first.context - first.cache_read) * (write(fresh) - fresh.read)
    entries = (Entry(link.at, -handoff), *map(Entry._make, by_minute.items()))
    if is_undone(workspace.ledger, link):  # The agent no longer knows of the cheaper calls, so they saved nothing.
        gross = 0.0
        entries = (Entry(link.at, -handoff - rereading),)
    forks = tuple(call.id for call in writing)
    return RotationSaving(len(after), gross, handoff, rereading, entries, Dropped(dropped, after[-1].id), forks)


def handoff_cost(workspace: Workspace, last: Call) -> float:
    """Estimate the call that writes a handoff after this one, where no log names it."""
    rates = workspace.prices.rates_of(last)
    return last.context * rates.read + workspace.config.rotation.handoff_tokens * rates.output


def _compaction_points(workspace: Workspace, link: Link, last: Call, long_cache: bool) -> tuple[float, float]:
    """Return the context at which the tool would have compacted the old conversation, at work and when idle."""
    row = queries.session(workspace.ledger, link.old)
    if not row or row.provider not in PROVIDERS:
        return inf, inf
    usage = ContextUsage(0, context=last.context, model=last.model, provider=row.provider, window=row.window)
    full = expected_point(workspace.home, row.root, row.id, usage, workspace.prices)
    compaction = PROVIDERS[row.provider].auto_compaction
    return full or inf, compaction.idle_from if full and compaction and long_cache else inf


def measured_rereading(workspace: Workspace) -> Rereading | None:
    """Return how much the latest rotations made agents read again, of files that they had read or edited before."""
    links = links_in(workspace.ledger, Scope())[-_LATEST_ROTATIONS:]
    effects = (effects_of(workspace.ledger, link) for link in links)
    sizes = [sum(each.read_again.values()) for each in effects if len(each.after) >= _FEWEST_CALLS]
    if not sizes:
        return None
    return Rereading(tokens=round(mean(sizes) / CHARACTERS_PER_TOKEN), rotations=len(sizes))
