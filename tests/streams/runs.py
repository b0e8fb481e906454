"""Builds stream-json as the CLI writes it, without times, and keeps count of what was really used."""

import itertools
from collections import Counter, defaultdict

from tests.streams.scenarios import NAMES

OPUS, HAIKU = "claude-opus-5-6", "claude-haiku-5-5"
_CAMEL = dict(
    zip(NAMES, ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"), strict=True)
)
_ids = itertools.count(1)


def _named(figures, names):
    return {names[name]: figures[name] for name in NAMES}


class Run:
    """Each method returns the run."""

    def __init__(self, version="2.1.358"):
        self.version, self.session, self.records = version, f"session-{next(_ids)}", []
        self.served, self.turn = Counter(), Counter()
        self.restart()

    def add(self, kind, **fields):
        self.records.append({"type": kind, "session_id": self.session, "uuid": f"u{next(_ids)}"} | fields)
        return self

    def _start(self):
        return self.add("system", subtype="init", model=OPUS, cwd="/home/dev/api", claude_code_version=self.version)

    def restart(self):
        self.running = defaultdict(Counter)
        return self._start()

    def fork(self):
        self.session = f"session-{next(_ids)}"
        return self._start()

    def _spend(self, model, read, output):
        figures = Counter(input=10, output=output, cache_read=read, cache_write=500)
        self.served += figures
        self.running[model] += figures
        return figures

    def call(self, read=20_000, output=100):
        figures = self._spend(OPUS, read, output)
        self.turn += figures
        usage = _named(figures, NAMES) | {"output_tokens": 1}
        return self.add("assistant", message={"id": f"msg_{next(_ids)}", "model": OPUS, "content": [], "usage": usage})

    def subagent(self, model=OPUS, read=20_000, output=100):
        """Of one call, which the stream does not show."""
        task = {"task_id": f"a{next(_ids)}", "tool_use_id": f"toolu_{next(_ids)}"}
        self.add("system", subtype="task_started", task_type="local_agent", **task)
        size = self._spend(model, read, output).total()
        return self.add("system", subtype="task_notification", usage={"total_tokens": size}, **task)

    def result(self, **fields):
        totals = {model: _named(figures, _CAMEL) for model, figures in self.running.items()}
        usage, self.turn = _named(self.turn, NAMES), Counter()
        return self.add("result", **{"subtype": "success", "usage": usage, "modelUsage": totals} | fields)
