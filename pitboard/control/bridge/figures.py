"""Passing on to the ledger what a plugin measures."""

import time
from collections.abc import Sequence
from typing import Any

from pitboard.ledger import fixed_start, spool
from pitboard.parsers.base import Json
from pitboard.parsers.events import HANDOFF_THREAD, SIDE, Reading
from pitboard.providers.plugin import Plugin
from pitboard.support import background
from pitboard.support.config import load_or_defaults
from pitboard.support.home import Home
from pitboard.usage.prices import Prices, PriceSource

_STEEP_RISE = 5  # points
_HURRIED_SECONDS = 5


class PushedFigures:
    def __init__(self, home: Home, provider: str, plugin: Plugin) -> None:
        self._home = home
        self._provider = provider
        self._plugin = plugin
        self._prices = Prices()
        self._percents: dict[int, float] = {}  # by window, when it last hurried an ingest
        self._has_noted_plan = False
        self.warm_until = 0.0

    def measured(self, session: str, payload: Json) -> None:
        found = self._plugin.measurement(session, payload, time.time())
        self.warm_until = found.warm_until
        meters: dict[str, Sequence[Any]] = {"readings": found.readings, "other_readings": found.other_readings}
        spool.leave(self._home, self._plugin.root, self._provider, sessions=[found.session], **meters)
        if found.readings and not self._has_noted_plan:
            self._note_plan()
        if found.fixed_start:
            fixed_start.save(self._home, fixed_start.FixedStart(session, found.fixed_start, found.compacts_at))
        background.ingest_if_overdue(self._home, self._seconds_between_ingests(found.readings))

    def _note_plan(self) -> None:
        """Tell the hooks that a plan pays. An IDE runs no status line, which would do so."""
        from pitboard.ledger import plan_weights  # A session that a key pays for does without their memory.
        from pitboard.usage.plan import PlanAccount

        config = load_or_defaults(self._home.config_file)
        account = PlanAccount.of_folder(config, self._provider, self._plugin.root)
        plan_weights.note_plan(self._home, config, account, time.time())
        self._has_noted_plan = True

    def _seconds_between_ingests(self, readings: Sequence[Reading]) -> float:
        """Return how old the last ingest may be. One renews the forecast, which a steep rise of a meter outdates."""
        has_risen = False
        for reading in readings:
            known = self._percents.setdefault(reading.minutes, reading.percent)
            if abs(reading.percent - known) >= _STEEP_RISE:
                self._percents[reading.minutes] = reading.percent
                has_risen = True
        return _HURRIED_SECONDS if has_risen else background.INGEST_SECONDS

    def called(self, payload: Json, writing_handoff: bool) -> None:
        """Keep a call that no log will have, or whose price only the provider knows."""
        call = self._plugin.call(payload)
        if writing_handoff and self._plugin.is_fork(call):
            call = call._replace(thread=HANDOFF_THREAD)
        if call.thread.startswith(SIDE) or self._prices.rates_of(call).source is PriceSource.STATED:
            spool.leave(self._home, self._plugin.root, self._provider, calls=[call])
