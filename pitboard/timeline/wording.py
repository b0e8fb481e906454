"""The timeline's summary in words."""

from pitboard.ledger.happenings import Kind
from pitboard.support import text
from pitboard.timeline.summary import Timeline


def summary(timeline: Timeline) -> list[tuple[str, list[str]]]:
    """Return the summary's lines, each as a label and its phrases. A line with nothing to say is left out."""
    lines = [
        ("Work", _work(timeline)),
        ("Lost", _lost(timeline) or ["no time"]),
        ("Used", _used(timeline)),
        ("Saved", _saved(timeline)),
    ]
    return [(label, phrases) for label, phrases in lines if phrases]


def headlines(timeline: Timeline) -> list[str]:
    """Return the phrases of the board's offer, the most pressing first. There are none if nothing happened."""
    events = [event for event in timeline.events if event.kind not in (Kind.PLAN_RESET, Kind.SETTING_CHANGED)]
    if not any(event.at >= timeline.since for event in events):
        return []
    counts = timeline.counts
    found = [f"{counts[kind]} {kind}" for kind in (Kind.DIED, Kind.FINISHED, Kind.STOPPED) if counts[kind]]
    return [*found, *_lost(timeline)] or [text.count(len(events), "event")]


def _work(timeline: Timeline) -> list[str]:
    counts = timeline.counts
    found = [f"{text.count(counts[Kind.FINISHED], 'task')} finished"]
    found += [f"{counts[kind]} {kind}" for kind in (Kind.STOPPED, Kind.DIED) if counts[kind]]
    if counts[Kind.ROTATED]:
        found.append(text.count(counts[Kind.ROTATED], "rotation"))
    return found


def _lost(timeline: Timeline) -> list[str]:
    lost = timeline.lost
    parts = ((lost.waiting, "waiting for you"), (lost.limits, "at limits"), (lost.held, "held"))
    found = [f"{text.duration(seconds)} {cause}" for seconds, cause in parts if seconds >= 1]
    if unmeasured := sum(event.is_unmeasured for event in timeline.events):
        found.append(f"{text.count(unmeasured, 'wait')} of unknown length")
    return found


def _used(timeline: Timeline) -> list[str]:
    found = [
        f"{text.percent(meter.used)} of {meter.account.label} {text.window(meter.minutes)}"
        for meter in timeline.meters
        if meter.used
    ]
    if timeline.usd:
        found.append(f"{text.dollars(timeline.usd)} at API prices")
    return found


def _saved(timeline: Timeline) -> list[str]:
    amounts = []
    for meter in timeline.meters:
        if meter.saved:
            figure = text.percent(abs(meter.saved), estimated=True)
            amounts.append((meter.saved, f"{figure} of {meter.account.label} {text.window(meter.minutes)}"))
    if timeline.saved_usd:
        amounts.append((timeline.saved_usd, text.dollars(abs(timeline.saved_usd), estimated=True)))
    gains = [words for amount, words in amounts if amount > 0]
    losses = [words for amount, words in amounts if amount < 0]
    if gains:
        gains[-1] += ", by rotating"
    if losses:
        losses[0] = f"rotating cost {losses[0]}"
    return gains + losses
