"""Passing on to the ledger what a plugin measures."""

import time

from pitboard.ledger import spool
from pitboard.parsers.base import Json
from pitboard.parsers.events import HANDOFF_THREAD
from pitboard.providers.plugin import Plugin
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.usage import fixed_start

_INGEST_SECONDS = 600


class PushedFigures:
    def __init__(self, home: Home, provider: str, plugin: Plugin) -> None:
        self._home, self._provider, self._plugin = home, provider, plugin
        self.warm_until = 0.0

    def measured(self, session: str, payload: Json) -> None:
        found = self._plugin.measurement(session, payload, time.time())
        self.warm_until = found.warm_until
        spool.leave(self._home, self._plugin.root, self._provider, sessions=[found.session], readings=found.readings)
        if found.fixed_start:
            fixed_start.save(self._home, session, found.fixed_start)
        background.ingest_if_overdue(self._home, _INGEST_SECONDS)

    def called(self, payload: Json, writing_handoff: bool) -> None:
        if call := self._plugin.side_call(payload):
            call = call._replace(thread=HANDOFF_THREAD) if writing_handoff and self._plugin.is_fork(call) else call
            spool.leave(self._home, self._plugin.root, self._provider, calls=[call])
