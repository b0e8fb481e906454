"""The status line: the only place where Claude Code reports plan usage and the context window."""

import time

from pitboard.hook_context import locate
from pitboard.ledger import spool
from pitboard.parsers.base import Json, mapping, number, string
from pitboard.parsers.claude import statusline
from pitboard.parsers.claude.formats import TRANSCRIPT
from pitboard.support import background, config, text
from pitboard.support.home import Home

_INGEST_SECONDS = 600


def record(home: Home, payload: Json) -> None:
    root, _ = locate(string(payload.get("transcript_path")))
    readings = statusline.readings(payload, time.time())
    spool.leave(home, root, TRANSCRIPT.provider, sessions=[statusline.session(payload)], readings=readings)
    background.ingest_if_overdue(home, _INGEST_SECONDS)


def line(home: Home, payload: Json) -> str:
    from pitboard.ledger.context_usage import LONGEST_TAIL, live_usage
    from pitboard.usage.budgets import assess
    from pitboard.usage.prices import Prices

    settings, now = config.load(home.config_file), time.time()
    reported = statusline.session(payload)
    _, transcript = locate(string(payload.get("transcript_path")))
    usage, behind = live_usage(home.ledger, reported.id, transcript, TRANSCRIPT, settings.rotation)
    if behind > LONGEST_TAIL / 4:
        background.ingest_unless_recent(home, 5)
    parts = [text.one_line(string(mapping(payload.get("model")).get("display_name")), 30)]
    context = number(mapping(payload.get("context_window")).get("total_input_tokens")) or (usage and usage.context)
    if context:
        parts.append(
            f"context {text.tokens(context)}" + (f" of {text.tokens(reported.window)}" if reported.window else "")
        )
    if usage:
        limit = settings.budget.model_calls
        parts.append(f"{usage.calls} of {limit} calls" if limit else text.count(usage.calls, "call"))
    for reading in statusline.readings(payload, now):
        if reading.resets_at > now:
            parts.append(f"{text.window(reading.minutes)} {text.percent(reading.percent)}")
    if usage and (status := assess(usage, settings, Prices(settings.prices))).warnings:
        parts += [f"▲ {status.warnings[0].words}", status.advice]
    return " · ".join(part for part in parts if part) or "pitboard"
