"""The status line, where a provider reports plan usage and the context window."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from pitboard.ledger import ingest_health, spool
from pitboard.providers.hooks import StatusReport
from pitboard.providers.interface import Provider
from pitboard.support import background, config, own_command, text
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

if TYPE_CHECKING:
    from pitboard.usage.weights import PlanWeights

_HURRIED_INGEST_SECONDS = 30
_JUST_CALLED_SECONDS = 30


def _settings(home: Home) -> tuple[Config, str]:
    """Return the config, or else the defaults and the reason."""
    try:
        return config.load(home.config_file), ""
    except PitboardError:
        return Config(), "config.toml has an error"


def _trouble(home: Home) -> str:
    from pitboard.ledger.database import is_from_newer_release

    if is_from_newer_release(home.ledger):
        return "history has stopped: the ledger is from a newer Pitboard"
    return next((found.brief for found in ingest_health.stoppages(home)), "")


def record(home: Home, provider: Provider, report: StatusReport) -> None:
    meters = {"readings": report.readings, "other_readings": report.other_readings}
    spool.leave(home, report.root, provider.name, sessions=[report.session], **meters)
    is_filling = ingest_health.notes_waiting(home) >= ingest_health.HURRY_AT
    background.ingest_if_overdue(home, _HURRIED_INGEST_SECONDS if is_filling else background.INGEST_SECONDS)
    settings, now = _settings(home)[0], time.time()
    if any(reading.percent >= min(settings.plan.warn_at * 100, 95) for reading in report.readings):
        _post_plan_alerts(home, provider, report, settings, now)


def _post_plan_alerts(home: Home, provider: Provider, report: StatusReport, settings: Config, now: float) -> None:
    from pitboard.alerts import outbox, rules
    from pitboard.usage.plan import PlanAccount

    owner, found = PlanAccount.of_folder(settings, provider.name, report.root).label, []
    for minutes, resets_at, percent, *_ in report.readings:
        window = text.limit_of(minutes)
        found += rules.of_plan(provider.name, owner, window, percent, resets_at, now, settings.plan.warn_at)
    outbox.post(home, found)


def _post_budget_alert(home: Home, report: StatusReport, settings: Config, words: str, since: float) -> None:
    from pitboard.alerts import attention, outbox, rules
    from pitboard.control.processes import choices

    session = report.session
    snoozed_until = attention.load(home, session.id).snoozed_until
    if snoozed_until < time.time() and not choices(home, session.id).rotates_by_itself(settings):
        outbox.post(home, [rules.of_budget(session.id, rules.place_of(report.cwd), words, max(since, snoozed_until))])


def _plan(
    home: Home, settings: Config, provider: Provider, report: StatusReport, called_at: float, now: float
) -> "PlanWeights | None":
    """Return the weights of the plan that pays for this session, and tell the hooks what its report shows of that."""
    from pitboard.ledger import plan_weights
    from pitboard.usage.plan import PlanAccount

    account = PlanAccount.of_folder(settings, provider.name, report.root)
    plan: PlanWeights | None
    if report.readings:
        plan = plan_weights.note_plan(home, settings, account, now)
    else:
        plan = plan_weights.load(home, settings, account, now)
    # A resumed session has no readings until its first call, whoever pays.
    if plan and (report.readings or now - called_at < _JUST_CALLED_SECONDS):
        with suppress(OSError):
            plan_weights.note_payer(home, report.session.id, by_key=not report.readings)
    return None if plan_weights.is_paid_by_key(home, report.session.id) else plan


def line(home: Home, provider: Provider, report: StatusReport) -> str:
    from pitboard.ledger.fixed_start import compaction_point
    from pitboard.ledger.live import live_usage
    from pitboard.ledger.tail import LONGEST_TAIL
    from pitboard.usage.budgets import assess, context_window
    from pitboard.usage.prices import Prices

    (settings, bad_config), now = _settings(home), time.time()
    usage, behind = live_usage(home.ledger, report.session.id, report.transcript, provider.log, settings.rotation)
    if behind > LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, 5)
    trouble = bad_config or _trouble(home)
    parts = [trouble and f"▲ {trouble}, see `{own_command.line('doctor')}`", text.one_line(report.model, 30)]
    if context := (usage and usage.context) or report.context:  # some versions report a running total
        window, is_guess = context_window(report.session.window, usage.context if usage else None)
        if usage:
            point = compaction_point(home, provider.name, report.root, report.session.id, window, usage.context)
            usage = usage._replace(compacts_at=point)
            window = point or window
        of = f" of {text.tilde(is_guess)}{text.tokens(window)}" if window and window >= context else ""
        parts.append(f"context {text.tokens(context)}{of}")
    if usage:
        limit = settings.budget.model_calls
        is_within = limit and usage.calls <= limit  # Beyond the budget, the warning below says that it is spent.
        parts.append(f"{usage.calls} of {limit} calls" if is_within else text.count(usage.calls, "call"))
    for reading in report.readings:
        if reading.resets_at > now:
            parts.append(f"{text.window(reading.minutes)} {text.percent(reading.percent)}")
    plan = _plan(home, settings, provider, report, (usage and usage.last_call_at) or 0, now)
    if usage and (status := assess(usage, settings, Prices(settings.prices), plan)).warnings:
        from pitboard.usage.budgets import Severity, alert_words, saving_words, severity

        level = severity(status, settings.budget)
        parts += [f"{'△' if level is Severity.NOTICE else '▲'} {status.warnings[0].words}", saving_words(status)]
        if level is Severity.CRITICAL:
            with background.logging_faults(home, "alerts"):
                _post_budget_alert(home, report, settings, alert_words(status), usage.first_call_at or 0)
    return " · ".join(part for part in parts if part) or "pitboard"
