"""`session_index.jsonl`, where Codex keeps the names of threads: a line for each naming."""

from pitboard.parsers.base import Json, Parser, load, string
from pitboard.parsers.events import Events, Session

INDEX = "session_index.jsonl"


class NamesParser(Parser):
    """Codex makes up a thread's first name. A later one is the user's choice."""

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        self._named = set(state.get("named", ()))

    def feed(self, line: bytes, position: int) -> None:
        record = load(line)
        thread, name = string(record.get("id")), string(record.get("thread_name")).strip()
        if thread and name:
            self.events.sessions.append(Session(thread, title=name, title_rank=3 if thread in self._named else 2))
            self._named.add(thread)

    def finish(self) -> Events:
        self.state["named"] = list(self._named)
        return self.events
