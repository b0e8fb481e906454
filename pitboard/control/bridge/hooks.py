"""Answering a session's hooks in its bridge, which spares each of them a start of Python."""

import os
import time
from functools import cached_property

from pitboard.control.bridge_protocol import Do, Order, Request
from pitboard.control.hooks import HookHandler, Overdue
from pitboard.parsers.base import Json
from pitboard.providers.hooks import HookReply
from pitboard.providers.plugin import Plugin
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.home import Home


class HookStandIn:
    def __init__(self, home: Home, provider: str, plugin: Plugin) -> None:
        self._home = home
        self._hooks = PROVIDERS[provider].hooks
        self._plugin = plugin

    def answer(self, request: Request, payload: Json) -> Order:
        """Handle an event as its command would. Any order but ANSWER leaves it to that command."""
        is_too_late = time.time() > request.expires_at  # The plugin has stopped waiting, and the command has had it.
        if is_too_late or not self._commands_stand_back or not self._plugin.is_installed():
            return Order()
        event = self._hooks.event(payload, os.environ)
        if not event:
            return Order()
        reply = HookReply()
        with background.logging_faults(self._home, "hook"):  # The command would only meet the same fault.
            try:
                reply = HookHandler(self._home, self._hooks, expires_at=request.expires_at).respond(event)
            except Overdue:
                return Order()
        return Order(Do.ANSWER, notice=reply.notice, hook_result=self._hooks.answer_for_plugin(event, reply))

    @cached_property
    def _commands_stand_back(self) -> bool:
        return self._plugin.commands_stand_back()
