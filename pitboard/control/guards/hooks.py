"""Which guard answers which hook. Each is imported only when it is on and the event is its own."""

from pitboard.providers.hooks import HookEvent, HookKind, HookReply, Hooks
from pitboard.support.config import Config
from pitboard.support.home import Home


def respond(home: Home, config: Config, hooks: Hooks, event: HookEvent) -> HookReply:
    guards, reply = config.guards, HookReply()
    if event.kind in (HookKind.AFTER_TOOL, HookKind.TOOL_FAILED):
        if not guards.output.enabled:
            return reply
        from pitboard.control.guards import output

        return output.respond(home, guards.output, hooks, event)
    if guards.opus.cap and event.process.pid:
        from pitboard.control.guards import opus_cap

        # First, so that a parent holds its own slot before its subagent asks for one.
        reply = HookReply(notice=opus_cap.follow_session(home, guards.opus.cap, event))
    is_wanted = event.kind is HookKind.BEFORE_TOOL and (guards.routing.enabled or guards.opus.cap)
    if is_wanted and (launch := hooks.subagent_launch(event)):
        from pitboard.control.guards import launches

        return reply._replace(launch=launches.respond(home, guards, event.process, launch))
    return reply
