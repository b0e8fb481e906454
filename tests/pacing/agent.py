"""An agent that asks at hold points as its hooks would, with a real transcript and real state files."""

import os
import time

from pitboard.control.pacing import fast_path
from pitboard.control.pacing.gate import Gate
from pitboard.providers.registry import DEFAULT
from pitboard.support.home import Home

TERMINAL = {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ATTENDED": "1"}
RESET = int(time.time()) + 3 * 3600


class Agent:
    def __init__(self, log):
        self.log, self.home = log, Home.find()
        log.at = time.time() - 30
        log.prompt("Fix the parser.")
        log.call()
        log.register()
        self.gates = []

    def payload(self, **fields):
        return {"session_id": self.log.session, "transcript_path": str(self.log.path), "cwd": self.log.cwd} | fields

    def event(self, name, environment=TERMINAL, **fields):
        payload = self.payload(hook_event_name=name, **fields)
        return DEFAULT.hooks.event(payload, environment | {"CLAUDE_PID": str(os.getpid())})

    def report(self, percent, context=20_000):
        payload = self.payload(context_window={"total_input_tokens": context})
        if percent is not None:
            payload["rate_limits"] = {"five_hour": {"used_percentage": percent, "resets_at": RESET}}
        fast_path.take_status(self.home, DEFAULT.name, DEFAULT.hooks.status_report(payload, time.time()))

    def ask(self, name="PostToolBatch", **fields):
        """The reason that it would wait for."""
        event = self.event(name, **fields)
        if not (point := fast_path.point_to_hold(self.home, DEFAULT.hooks, event)):
            return None
        self.gates.append(Gate(self.home, event.process, point))
        return self.again()

    def again(self):
        if not (hold := self.gates[-1].check()):
            self.gates[-1].close()
        return hold and hold.reason
