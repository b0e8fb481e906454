"""The process boundary. Any fault inside is logged, with exit status 0: 2 would block the user's prompts."""

import os
import sys
import time
from contextlib import suppress

import orjson

from pitboard.providers.hooks import HOLD_FLAG, NOTICE_FLAG, HookEvent, HookReply, Hooks, Reason
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.system import SYSTEM

WAKE = "--wake"
PASS = "--pass"
AGENT = "--agent"
_LARGEST_INPUT = 64 << 20
_HUNG_SECONDS = 15


def _read_input() -> bytes:
    return b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(_LARGEST_INPUT)


def _log_fault(command: str, error: BaseException) -> None:
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    background.log(Home.find(), f"{command}: {type(error).__name__}: {error!s:.400} ({where})")


def _end_if_hung() -> None:
    """End this process if it hangs. A hook that may hold has a timeout of days, and renews this one as it waits."""
    SYSTEM.set_alarm(_HUNG_SECONDS)


def _hold_notice(home: Home, hooks: Hooks, event: HookEvent, data: bytes) -> str:
    from pitboard.control.pacing.gate import hold_notice

    point = hooks.hold_point(event)
    return hold_notice(home, event.process.session, point.named_after(data)) if point else ""


def _resume_message(home: Home, hooks: Hooks, event: HookEvent) -> str:
    if event.waits is not Reason.LIMIT:
        return ""
    from pitboard.control.pacing.limits import resume_message

    return resume_message(home, hooks, event)


def hook(arguments: list[str]) -> int:
    try:
        if arguments in (["-h"], ["--help"]):
            print("Called by an agent, with a hook's JSON on standard input. `pitboard setup` installs it.")
            return 0
        if HOLD_FLAG in arguments:
            _end_if_hung()
        data = _read_input()
        provider, arguments = (arguments[1], arguments[2:]) if arguments[:1] == [AGENT] else ("", arguments)
        if arguments not in ([], [WAKE], [HOLD_FLAG], [NOTICE_FLAG]):
            raise ValueError(f"unknown arguments {arguments}")
        from pitboard.control.hooks import HookHandler
        from pitboard.control.pacing import fast_path
        from pitboard.parsers.base import load
        from pitboard.providers.registry import DEFAULT, PROVIDERS

        hooks = (PROVIDERS[provider] if provider else DEFAULT).hooks
        if not (event := hooks.event(load(data), os.environ)):
            return 0
        home = Home.find()
        handler = HookHandler(home, hooks)
        if NOTICE_FLAG in arguments:
            if notice := _hold_notice(home, hooks, event, data):
                os.write(1, orjson.dumps(hooks.answer(event, HookReply(notice=notice))))
        elif WAKE not in arguments:
            with background.logging_faults(home, "pacing"):
                if (point := fast_path.point_to_hold(home, hooks, event)) and HOLD_FLAG in arguments:
                    from pitboard.control.pacing.gate import wait_in_hook

                    wait_in_hook(home, event, point.named_after(data), _end_if_hung)
            if answer := hooks.answer(event, handler.respond(event)):
                os.write(1, orjson.dumps(answer))
        elif message := handler.wake_message(event) or _resume_message(home, hooks, event):
            # Installed with asyncRewake, where status 2 starts a turn and blocks nothing.
            os.write(2, message.encode())
            return 2
    except BaseException as error:
        _log_fault("hook", error)
    return 0


def statusline(arguments: list[str]) -> int:
    line = "pitboard: see `pitboard doctor`"
    passing = arguments == [PASS]
    try:
        if arguments in (["-h"], ["--help"]):
            print("Called by Claude Code, with the status line's JSON on standard input. `pitboard setup` installs it.")
            return 0
        data = _read_input()
        if passing:  # the user's own status line reads from us, and need not wait for the rest
            with suppress(BrokenPipeError), open(1, "wb") as output:  # it may not read at all
                output.write(data)
        elif arguments:
            background.log(Home.find(), f"statusline: unknown arguments {arguments}")
        from pitboard.cli import statusline
        from pitboard.control.pacing import fast_path
        from pitboard.parsers.base import load
        from pitboard.providers.registry import DEFAULT

        home, report = Home.find(), DEFAULT.hooks.status_report(load(data), time.time())
        try:
            statusline.record(home, DEFAULT, report)
            fast_path.take_status(home, DEFAULT.name, report)
        except OSError as error:
            _log_fault("statusline", error)
        if not passing:
            line = statusline.line(home, DEFAULT, report)
    except BaseException as error:
        _log_fault("statusline", error)
    if not passing:
        sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
    return 0
