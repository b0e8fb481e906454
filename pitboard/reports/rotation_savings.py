"""What real rotations have saved, and what they made the agent read again."""

from statistics import mean
from typing import Any, NamedTuple

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.read.rotations import Link, effects_of, links_in
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Call
from pitboard.support.text import CHARACTERS_PER_TOKEN, count, dollars
from pitboard.usage.cache_lifetime import UNSTATED, lifetime_of_write
from pitboard.usage.prices import Rates

_LATEST_ROTATIONS = 50
_FEWEST_CALLS = 5  # before these, an agent has not yet had the time to read much again


class RotationSaving(NamedTuple):
    """Dollars, against the same calls made in the old conversation."""

    calls: int
    gross: float  # of not sending the old history
    handoff: float  # of writing it, and of putting the fresh start into the cache
    rereading: float

    @property
    def net(self) -> float:
        return self.gross - self.handoff - self.rereading

    @property
    def words(self) -> str:
        calls, costs = count(self.calls, "call"), dollars(self.handoff + self.rereading, True)
        if self.net < 0:
            behind = dollars(-self.net, True)
            return f"Not paid back yet: {behind} behind after {calls}. The handoff and re-reading cost {costs}."
        return f"Saved {dollars(self.net, True)} in {calls}, net of {costs} for the handoff and re-reading."

    def as_json(self) -> dict[str, Any]:
        costs = {"handoff_usd": self.handoff, "rereading_usd": self.rereading}
        return {"calls": self.calls, "saved_usd": self.net, **costs}


class Rereading(NamedTuple):
    tokens: int  # the mean
    rotations: int


def saving_of(workspace: Workspace, link: Link, provider: str) -> RotationSaving | None:
    """Up to the next rotation or compaction. None until there is a priced call on either side of it."""
    before, after, read_again, writing = effects_of(workspace.ledger, link)
    if not before or not after or not all(workspace.prices.rates_of(call).is_known for call in (before, *after)):
        return None
    first = after[0]
    hour = any(call.write_1h for call in (before, *after))

    def rates(call: Call, context: int) -> Rates:
        return workspace.prices.rates_of(call._replace(context=context))

    def write(of: Rates) -> float:
        return of.write_1h if hour else of.write_5m if first.cache_write else of.input

    lifetime, dropped = lifetime_of_write(provider, hour) or UNSTATED, before.context - first.context
    gross = rereading = carried = arriving = 0.0
    for previous, call in zip((before, *after), after, strict=False):
        old, new = rates(call, call.context + dropped), rates(call, call.context)
        # The old conversation would have lost its cache wherever this one did, or would have by idling.
        is_cold = call.at - previous.at > lifetime if call is first else call.cache_read * 2 < previous.context
        gross += dropped * (write(old) if is_cold else old.read)
        rereading += arriving * write(new) + carried * (write(new) if is_cold else new.read)
        carried, arriving = carried + arriving, read_again[call.id] / CHARACTERS_PER_TOKEN
    handoff = sum(workspace.prices.cost(call).total for call in writing)
    if first.at - before.at <= lifetime:  # on a cold cache the handoff is extracted, and all must be written anyway
        own, fresh = rates(before, before.context), rates(first, first.context)
        handoff = handoff or before.context * own.read + workspace.config.rotation.handoff_tokens * own.output
        handoff += (first.context - first.cache_read) * (write(fresh) - fresh.read)
    return RotationSaving(len(after), gross, handoff, rereading)


def measured_rereading(workspace: Workspace) -> Rereading | None:
    """Of files that the agent had read or edited before its rotation."""
    effects = (effects_of(workspace.ledger, link) for link in links_in(workspace.ledger, Scope())[-_LATEST_ROTATIONS:])
    sizes = [sum(each.read_again.values()) for each in effects if len(each.after) >= _FEWEST_CALLS]
    return Rereading(round(mean(sizes) / CHARACTERS_PER_TOKEN), len(sizes)) if sizes else None
