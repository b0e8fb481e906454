"""Runs Claude Code's hooks in this process, as `pitboard hook` does."""

from pitboard.control.hooks import HookHandler
from pitboard.providers.claude.hooks import ClaudeHooks
from pitboard.support.home import Home


def answer(payload, environment):
    hooks = ClaudeHooks()
    event = hooks.event(payload, environment)
    return hooks.answer(event, HookHandler(Home.find(), hooks).respond(event))


def wake_message(payload, environment):
    hooks = ClaudeHooks()
    return HookHandler(Home.find(), hooks).wake_message(hooks.event(payload, environment))
