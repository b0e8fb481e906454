"""Builds Codex rollouts for tests."""

import itertools
import json
import time

from tests.logs import encode, iso

_ids = itertools.count(1)


class Rollout:
    def __init__(self, home, folder="sessions/2026/12/25", at=None, model="gpt-5.5", id=None, **meta):
        self.home, self.session = home, id or f"{next(_ids):08x}-c0de-7000-8000-000000000000"
        self.at = time.time() - 300 if at is None else at
        self.path = home / folder / f"rollout-2026-12-25T10-00-00-{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.model, self.total, self.records = model, 0, []
        self.add("session_meta", id=self.session, cwd="/home/dev/search", cli_version="0.147.0", **meta)

    def add(self, kind, /, **payload):
        self.at += 1
        self.records.append((kind, payload))
        with self.path.open("ab") as file:
            file.write(encode({"timestamp": iso(self.at), "type": kind, "payload": payload}))

    def prompt(self, text):
        turn = f"turn-{next(_ids)}"
        self.add("event_msg", type="task_started", turn_id=turn)
        self.add("turn_context", turn_id=turn, model=self.model, effort="high")
        self.add("event_msg", type="user_message", message=text)

    def call(self, input=10_000, cached=8000, output=100, limits=None):
        self.total += input + output
        last = {"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output}
        info = {"total_token_usage": {"total_tokens": self.total}, "last_token_usage": last}
        self.add("event_msg", type="token_count", info=info | {"model_context_window": 258_400}, rate_limits=limits)
        return last

    def repeat(self):
        kind, payload = self.records[-1]
        self.add(kind, **payload)

    def run(self, command, status=0):
        call_id = f"call_{next(_ids)}"
        arguments = json.dumps({"cmd": command})
        self.add("response_item", type="function_call", name="exec_command", call_id=call_id, arguments=arguments)
        self.call()
        self.add("response_item", type="function_call_output", call_id=call_id, output=f"Exit code: {status}")

    def fork(self, **meta):
        child = Rollout(self.home, at=self.at + 10, forked_from_id=self.session, **meta)
        for kind, payload in self.records:
            child.add(kind, **payload)
        child.total = self.total
        return child
