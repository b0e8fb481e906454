"""The status line, where a provider reports plan usage and the context window."""

import time

from pitboard.ledger import spool
from pitboard.providers.hooks import StatusReport
from pitboard.providers.interface import Provider
from pitboard.support import background, config, text
from pitboard.support.home import Home

_INGEST_SECONDS = 600


def record(home: Home, provider: Provider, report: StatusReport) -> None:
    spool.leave(home, report.root, provider.name, sessions=[report.session], readings=report.readings)
    background.ingest_if_overdue(home, _INGEST_SECONDS)


def line(home: Home, provider: Provider, report: StatusReport) -> str:
    from pitboard.ledger.context_usage import LONGEST_TAIL, live_usage
    from pitboard.usage.budgets import assess
    from pitboard.usage.context_window import context_window
    from pitboard.usage.prices import Prices

    settings, now = config.load(home.config_file), time.time()
    usage, behind = live_usage(home.ledger, report.session.id, report.transcript, provider.log, settings.rotation)
    if behind > LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, 5)
    parts = [text.one_line(report.model, 30)]
    if context := (usage and usage.context) or report.context:  # some versions report a running total
        window, is_guess = context_window(report.session.window, usage.context if usage else None)
        of = f" of {'~' * is_guess}{text.tokens(window)}" if window and window >= context else ""
        parts.append(f"context {text.tokens(context)}{of}")
    if usage:
        limit = settings.budget.model_calls
        parts.append(f"{usage.calls} of {limit} calls" if limit else text.count(usage.calls, "call"))
    for reading in report.readings:
        if reading.resets_at > now:
            parts.append(f"{text.window(reading.minutes)} {text.percent(reading.percent)}")
    if usage and (status := assess(usage, settings, Prices(settings.prices))).warnings:
        parts += [f"▲ {status.warnings[0].words}", status.advice]
    return " · ".join(part for part in parts if part) or "pitboard"
