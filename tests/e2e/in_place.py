"""What the tests of rotation in place share: an agent in a terminal or behind a host, and checks on its requests."""

import json
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

from tests.e2e.rotating import ASK, NO_TMUX, sessions
from tests.rig.driver import CLI, wait

RESUME = "Continue the task from the handoff"
STREAM = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")


class Host:
    """Drives the CLI as an IDE does."""

    def __init__(self, rig, *arguments):
        command = [CLI, *STREAM, "--permission-prompt-tool", "stdio", *arguments]
        self.process = subprocess.Popen(command, env=rig.env, cwd=rig.project, stdin=-1, stdout=-1, bufsize=0)
        self.heard = []
        threading.Thread(target=lambda: self.heard.extend(map(json.loads, self.process.stdout)), daemon=True).start()

    def send(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    def submit(self, content):
        self.send({"type": "user", "message": {"role": "user", "content": content}})

    def question(self):
        return wait(lambda: next((m for m in self.heard if m["type"] == "control_request"), None), explain=self.screen)

    def choose(self, number):
        asked = self.question()
        given = asked["request"]["input"]
        (question,) = given["questions"]
        answers = {question["question"]: question["options"][number]["label"]}
        allowed = {"behavior": "allow", "updatedInput": given | {"answers": answers}}
        response = {"subtype": "success", "request_id": asked["request_id"], "response": allowed}
        self.send({"type": "control_response", "response": response})

    def screen(self):
        return "\n".join(json.dumps(message)[:300] for message in self.heard)


def start(rig, where="terminal", *arguments):
    """An agent whose plugin is alive. The terminal one has no tmux variables, so nothing can type into it."""
    known = len(bridges(rig))
    agent = rig.claude(*arguments, prefix=NO_TMUX) if where == "terminal" else Host(rig, *arguments)
    wait(lambda: len(bridges(rig)) > known, explain=agent.screen)
    return agent


def bridges(rig):
    return list(rig.home.glob("bridges/*.json"))


def begin(rig, agent, *replies, prompt="OLD-PROMPT fix the parser"):
    """Gives the session once Pitboard has seen its first call."""
    rig.mock.script(*replies)
    agent.submit(prompt)
    session = served(rig, agent, prompt.split()[-1]).session
    wait(lambda: any(s["id"] == session and s["calls_since_rotation"] for s in sessions(rig)))
    return session


def calls(rig):
    """Of the conversation itself: a fork looks like one, but for its last message."""
    return [request for request in rig.mock.served() if ASK not in request.news]


def forks(rig):
    return [request for request in rig.mock.served() if ASK in request.news]


def served(rig, agent, words):
    return wait(lambda: next((request for request in calls(rig) if words in request.news), None), explain=agent.screen)


def assert_rotated(request, session):
    assert request.session == session
    assert request.text.count("NEW-MARKER") == 1
    assert ASK not in request.text
    assert not any(message["role"] == "assistant" for message in request.body["messages"])


def assert_quiet(rig, seconds=3):
    """Nothing wakes the agent again."""
    before = len(rig.mock.served())
    time.sleep(seconds)
    assert len(rig.mock.served()) == before


def age(rig, session, hours=3):
    """Make a session that has exited look that much older."""
    (path,) = rig.config.glob(f"projects/*/{session}.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        if isinstance(row.get("timestamp"), str):
            then = datetime.fromisoformat(row["timestamp"]).astimezone(UTC) - timedelta(hours=hours)
            row["timestamp"] = then.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
