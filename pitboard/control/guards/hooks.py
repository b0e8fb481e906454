"""Which guard answers which hook. Each is imported only when it is on and the event is its own."""

from pitboard.providers.hooks import HookEvent, HookKind, HookReply, Hooks
from pitboard.support.config import Config
from pitboard.support.home import Home


def respond(home: Home, config: Config, hooks: Hooks, event: HookEvent) -> HookReply:
    guards = config.guards
    reply = HookReply()
    if event.kind in (HookKind.AFTER_TOOL, HookKind.TOOL_FAILED):
        if not guards.output.enabled:
            return reply
        from pitboard.control.guards import output

        return output.respond(home, guards.output, hooks, event)
    if guards.opus.cap and event.process.pid:
        from pitboard.control.guards import opus_cap

        # This comes first, so that a parent holds its own slot before its subagent asks for one.
        reply = HookReply(notice=opus_cap.follow_session(home, guards.opus.cap, event))
    chooses_models = guards.routing.enabled or guards.opus.cap
    if event.kind is not HookKind.BEFORE_TOOL or not chooses_models:
        return reply
    if launch := hooks.subagent_launch(event):
        from pitboard.control.guards import launches

        return reply._replace(launch=launches.respond(home, guards, event.process, launch))
    return reply
