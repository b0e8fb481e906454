"""The timeline of all machines, and the figures with which it opens."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pitboard.ledger.happenings import Kind
from pitboard.ledger.workspace import Workspace
from pitboard.timeline import plan
from pitboard.timeline.events import Event, Span, seconds_in
from pitboard.timeline.findings import Findings, findings
from pitboard.timeline.plan import MeterUse


class LostTime(NamedTuple):
    """Seconds in which agents could not work, summed over the agents. No second of one agent is in two of them."""

    limits: float = 0
    waiting: float = 0  # for the user
    held: float = 0

    @classmethod
    def of(cls, events: Sequence[Event], since: float) -> "LostTime":
        by_agent: dict[str, dict[Kind, list[Span]]] = defaultdict(lambda: defaultdict(list))
        for event in events:
            by_agent[event.agent][event.kind] += event.waits
        limits = blocked = whole = 0.0
        for spans in by_agent.values():
            not_held = [*spans[Kind.LIMIT_REACHED], *spans[Kind.NEEDS_YOU], *spans[Kind.STOPPED]]
            limits += seconds_in(spans[Kind.LIMIT_REACHED], since)
            blocked += seconds_in(not_held, since)
            whole += seconds_in([*not_held, *spans[Kind.HELD]], since)
        return cls(limits, blocked - limits, whole - blocked)


class Timeline(NamedTuple):
    since: float
    now: float
    events: Sequence[Event]  # the oldest first
    meters: Sequence[MeterUse]
    usd: float  # of the calls that no known plan paid for
    saved_usd: float | None
    stale_hosts: Mapping[str, str]  # why each is left out

    @property
    def counts(self) -> Counter[Kind]:
        return Counter(event.kind for event in self.events)

    @property
    def lost(self) -> LostTime:
        return LostTime.of(self.events, self.since)

    def as_json(self) -> dict[str, Any]:
        lost = self.lost
        return {
            "since": self.since,
            "until": self.now,
            "summary": {
                "finished": self.counts[Kind.FINISHED],
                "died": self.counts[Kind.DIED],
                "waiting_seconds": lost.waiting,
                "limit_seconds": lost.limits,
                "held_seconds": lost.held,
                "plan": [meter.as_json() for meter in self.meters],
                "cost_usd": self.usd,
                "saved_usd": self.saved_usd,
            },
            "events": [event.as_json() for event in self.events],
            "stale_hosts": dict(self.stale_hosts),
        }


def of_this_machine(workspace: Workspace, since: float) -> Timeline:
    return joined({"": findings(workspace, since)}, since, workspace.clock(), {})


def joined(machines: Mapping[str, Findings], since: float, now: float, stale_hosts: Mapping[str, str]) -> Timeline:
    """Join what each machine found, by the host's name, or by "" for this one."""
    owners = _owners(machines)
    events = []
    usd = 0.0
    for host, found in machines.items():
        own = (event for event in found.events if not event.session or owners[event.session] == host)
        events += [event._replace(host=host) for event in own]
        usd += sum(amount for session, amount in found.plan.usd.items() if owners[session] == host)
    plans = [found.plan for found in machines.values()]
    meters = plan.joined_meters([meter for each in plans for meter in each.meters], since)
    resets = plan.resets(meters, [reset for each in plans for reset in each.limit_resets], now)
    events += [reset for reset in resets if reset.at >= since]
    # A window resets before the agents that waited for it go on.
    events.sort(key=lambda event: (event.at, event.kind is not Kind.PLAN_RESET, event.kind is Kind.DIED))
    savings = [each.saved_usd for each in plans if each.saved_usd is not None]
    active = [meter for meter in meters if meter.used or meter.saved]
    return Timeline(since, now, events, active, usd, sum(savings) if savings else None, stale_hosts)


def _owners(machines: Mapping[str, Findings]) -> dict[str, str]:
    """Return the machine that speaks for each session, where synced folders give it to several."""
    claims = []
    for host, found in machines.items():
        sessions = {event.session for event in found.events} | found.plan.usd.keys()
        claims += [(session in found.copies, host, session) for session in sessions]
    return {session: host for _, host, session in sorted(claims, reverse=True)}
