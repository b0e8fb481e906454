"""Which events are worth an alert, and in what words. Hooks, the status line and the monitor all decide here."""

from pitboard.alerts.attention import Attention
from pitboard.alerts.outbox import Alert, AlertKind, Occurrence
from pitboard.providers.hooks import Reason
from pitboard.support import text
from pitboard.support.checkouts import checkout_of, project_name
from pitboard.support.masking import mask

_LAST_WARNING = 95  # percent
_RESET_WOBBLE = 300  # seconds by which two reports of one reset may differ
_ONE_STOPPAGE = 300  # agents that the limit stops within this time of each other are one event
_SOON = 3600
_ONE_DEATH = 5
_OF_REASON = {
    Reason.PERMISSION: (AlertKind.NEEDS_YOU, "needs you"),
    Reason.QUESTION: (AlertKind.NEEDS_YOU, "has a question"),
    Reason.ERROR: (AlertKind.NEEDS_YOU, "stopped on an error"),
    Reason.LIMIT: (AlertKind.LIMIT_REACHED, "stopped at a limit"),
    Reason.FINISHED: (AlertKind.FINISHED, "is done"),
}


def place_of(folder: str) -> str:
    """Name an agent for an alert as the board does, but without the ledger."""
    return text.one_line(mask(" · ".join(filter(None, (project_name(folder), checkout_of(folder).branch)))), 80)


def of_wait(session: str, provider: str, place: str, wants: Attention, in_short_turn: bool = False) -> Occurrence:
    kind, words = _OF_REASON[wants.reason]
    alert = Alert(
        kind, session, f"{place} {words}", wants.words, waiting_since=wants.since, in_short_turn=in_short_turn
    )
    found = Occurrence(alert._replace(place=place if wants.deserves_reminder else ""), f"wait {session}", wants.since)
    if wants.reason is not Reason.LIMIT:
        return found
    tells = dict.fromkeys((f"stopped {provider}", f"spent {provider}"), wants.since + _ONE_STOPPAGE)
    return found._replace(tells=tells, unless=f"spent {provider}")


def of_death(session: str, place: str, death: Attention, now: float) -> Occurrence:
    """Return the alert for an agent that died.

    The bridge and a monitor date one death differently, so each silences the other for a moment.
    """
    alert, key = Alert(AlertKind.DIED, session, f"{place} died", death.words), f"died {session}"
    return Occurrence(alert, key, death.since, {key: now + _ONE_DEATH})


def of_reminder(session: str, place: str, since: float, due: float) -> Occurrence:
    """Return the one further alert for an agent that has waited since then. It is dropped if the agent goes on."""
    words = f"It has waited for {text.duration(due - since)}."
    alert = Alert(AlertKind.STILL_WAITING, session, f"{place} still needs you", words, due=due, waiting_since=since)
    return Occurrence(alert, f"reminder {session}", since)


def of_budget(session: str, place: str, words: str, since: float) -> Occurrence:
    """Return the alert for an agent near its budget.

    `since` is when its context began, or when a snooze ended: each allows one more alert.
    """
    return Occurrence(
        Alert(AlertKind.BUDGET, session, f"{place} is worth a handoff", words), f"budget {session}", since
    )


def of_task_budget(session: str, place: str, report: str, at: float, is_held: bool) -> Occurrence:
    """Return the alert for a task that has reached its budget. `report` says what it has used, and in what."""
    title = f"{place} is held at its task's budget" if is_held else f"{place} is over its task's budget"
    return Occurrence(Alert(AlertKind.TASK_BUDGET, session, title, f"The {report}."), f"task {session}", at)


def of_long_hold(session: str, place: str, rule: str, words: str, task_began_at: float) -> Occurrence:
    alert = Alert(AlertKind.HELD, session, f"{place} is held", f"It is held {words}.")
    return Occurrence(alert, f"held {session} {rule}", task_began_at)


def of_plan(
    provider: str,
    owner: str,
    window: str,
    percent: float,
    resets_at: float,
    now: float,
    warn_at: float,
    forecast: str = "",
) -> list[Occurrence]:
    """Return the alerts that a plan's window calls for.

    `window` is a name from `text.limit_name`. `forecast` says how it will run out, if it is on course to.
    """
    if resets_at <= now or (percent < min(warn_at * 100, _LAST_WARNING) and not forecast):
        return []
    name, resets, spent = f"{owner}'s {window}", f"resets {text.clock(resets_at, now)}", percent >= 100
    subject, until = f"plan {name}", resets_at + _RESET_WOBBLE
    passed = [f"{subject} {level:g}" for level in (100, _LAST_WARNING, warn_at * 100) if percent >= level]
    on_course = [f"{subject} forecast"] if forecast or spent else []
    tells = dict.fromkeys(passed + on_course, until)
    if spent:
        alert = Alert(AlertKind.LIMIT_REACHED, "", f"{name} is reached", f"It {resets}.", subject)
        tells[f"spent {provider}"] = resets_at
        found = [Occurrence(alert, passed[0], resets_at, tells, unless=f"stopped {provider}")]
    else:
        title = f"{name} is at {text.percent(percent)}" if passed else f"{name} is on course to run out"
        words = f"{text.percent(percent)} is used. It {f'will be {forecast}' if forecast else resets}."
        alert = Alert(AlertKind.PLAN, "", title, words, subject)
        found = [Occurrence(alert, key, resets_at, tells) for key in (*passed[:1], *on_course)]
    awaited = percent >= _LAST_WARNING or resets_at - now < _SOON
    reset = Alert(AlertKind.PLAN_RESET, "", f"{name} has reset", "All of it is free again.", f"{subject} reset")
    keys = [f"{subject} reset awaited", reset.subject] if awaited else [reset.subject]
    return [
        *found,
        Occurrence(reset._replace(due=resets_at, awaited=awaited), keys[0], resets_at, dict.fromkeys(keys, until)),
    ]


def of_undated_limit(provider: str, owner: str, window: str, at: float) -> Occurrence:
    alert = Alert(AlertKind.LIMIT_REACHED, "", f"{owner}'s {window} is reached", "Its reset time is unknown.")
    key = f"plan {owner}'s {window} undated"
    return Occurrence(alert, key, at, {key: at + _SOON}, unless=f"stopped {provider}")


def of_review(session: str, place: str, words: str, since: float) -> Occurrence:
    found = of_rotation(session, place, "has a handoff to review", words, since, is_quiet=False)
    return found._replace(alert=found.alert._replace(waiting_since=since, place=place))


def of_rotation(session: str, place: str, outcome: str, words: str, at: float, is_quiet: bool) -> Occurrence:
    alert = Alert(AlertKind.ROTATION, session, f"{place} {outcome}", text.one_line(mask(words), 300), is_quiet=is_quiet)
    return Occurrence(alert, f"rotation {session}", at)


def of_stopped_history(cause: str, at: float) -> Occurrence:
    alert = Alert(AlertKind.NEEDS_YOU, "", "Pitboard's history has stopped", text.one_line(cause, 300))
    return Occurrence(alert, "history", at, {"history": at + 86_400})
