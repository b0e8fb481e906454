"""Loaded by every Python process of a rig that has `inject`ed a fault. The fault happens once, in a real process."""

import json
import os
import signal
import sys
import time

PLAN = os.path.expanduser("~/fault.json")
TRACED = ("/rotation/", "/terminals/", "/handoff/store.py")


def fire():
    try:
        os.rename(PLAN, PLAN + ".fired")
    except FileNotFoundError:
        return False
    return True


def kill_at(line, beneath):
    """At the nth different line that runs from the first call of `beneath` on, so that polling does not count."""
    seen = set()

    def trace(frame, event, _):
        code = frame.f_code
        is_function = code.co_flags & 1
        if not is_function or not any(part in code.co_filename for part in TRACED):
            return None
        if seen or code.co_name == beneath:
            seen.add((code.co_filename, frame.f_lineno))
            if len(seen) >= line and fire():
                os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)


def pause_after(function):
    def profile(frame, event, _):
        if event == "return" and frame.f_code.co_name == function and fire():
            while not os.path.exists(PLAN + ".resume"):
                time.sleep(0.02)

    sys.setprofile(profile)


if os.path.exists(PLAN):
    with open(PLAN) as file:
        plan = json.load(file)
    if any(word.endswith(plan["process"]) for word in sys.orig_argv):
        pause_after(plan["pause_after"]) if "pause_after" in plan else kill_at(plan["line"], plan["beneath"])
