"""Builds Copilot CLI's event logs and its database of calls, for tests."""

import itertools
import json
import time

from tests.logs import iso
from tests.readers.recordings import DatabaseWriter, home_of

_ids = itertools.count(1)
_SCHEMA = """CREATE TABLE IF NOT EXISTS assistant_usage_events (
    id INTEGER PRIMARY KEY, session_id, model, input_tokens, output_tokens, cache_read_tokens, total_nano_aiu,
    initiator, created_at)"""


def open_store():
    return DatabaseWriter(home_of("copilot") / "session-store.db", [_SCHEMA])


class EventLog:
    """Each method appends at once, a second after the last."""

    def __init__(self, model="claude-sonnet-4.5"):
        self.session, self.model, self.at = f"session-{next(_ids)}", model, time.time() - 300
        self.path = home_of("copilot") / "session-state" / self.session / "events.jsonl"
        self.path.parent.mkdir(parents=True)
        self.add("session.start", sessionId=self.session, startTime=iso(self.at), selectedModel=model)
        self.add("user.message", content="Sort the pears.")

    def add(self, kind, agent=None, **data):
        self.at += 1
        record = {"type": kind, "data": data, "id": f"event-{next(_ids)}", "timestamp": iso(self.at), "agentId": agent}
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def reply(self, agent=None, **data):
        self.add("assistant.turn_start", agent)
        self.add("assistant.message", agent, model=self.model, content="Sorted.", **data)
        self.add("assistant.turn_end", agent)

    def row(self, sent=1000, output=10, nano_credits=None, initiator="user"):
        """Return the database's row for the latest reply."""
        return [next(_ids), self.session, self.model, sent, output, 0, nano_credits, initiator, iso(self.at - 1.1)]

    def shut_down(self, calls, sent, output, nano_credits=0):
        usage = {"inputTokens": sent, "outputTokens": output}
        metric = {"requests": {"count": calls}, "usage": usage, "totalNanoAiu": nano_credits}
        self.add("session.shutdown", modelMetrics={self.model: metric})
