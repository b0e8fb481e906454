"""What the tests of rotation in place share: an agent in a terminal or behind a host, and checks on its requests."""

import base64
import json
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

from tests.e2e.rotating import ASK, NO_TMUX, sessions, until_idle
from tests.rig.driver import CLI, wait

RESUME = "Continue the task from the handoff"
STREAM = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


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
    known = set(bridges(rig))
    agent = rig.claude(*arguments, prefix=NO_TMUX) if where == "terminal" else Host(rig, *arguments)
    wait(lambda: set(bridges(rig)) - known, explain=agent.screen)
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


def turn(rig, agent, prompt, *replies):
    """Send a prompt, wait until its replies have all been served, and return its first request."""
    rig.mock.script(*replies)
    known = len(calls(rig))
    agent.submit(prompt)
    wait(lambda: len(calls(rig)) >= known + max(1, len(replies)), explain=agent.screen)
    time.sleep(0.3)
    until_idle(rig)
    return calls(rig)[known]


def paste_image(rig, pane):
    (rig.project / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    rig.tmux("set-buffer", str(rig.project / "pixel.png"))
    rig.tmux("paste-buffer", "-p", "-t", pane.id)
    pane.wait_for("[Image #1]")


def rewind_to(pane, prompt):
    """Rewind to just before a prompt, and leave the prompt box empty."""
    pane.submit("/rewind")
    pane.wait_for("(current)")
    wait(lambda: f"❯ {prompt}" in pane.screen().rpartition("Rewind")[2] or pane.press("Up"), explain=pane.screen)
    pane.press("Enter")
    pane.wait_for("Restore conversation")
    pane.press("Enter")
    pane.wait_for(f"❯\xa0{prompt}")
    pane.press("C-u")


def assert_rotated(request, session):
    assert request.session == session
    assert request.text.count("NEW-MARKER") == 1
    assert ASK not in request.text
    assert not {"tool_use", "tool_result", "thinking"} & {block["type"] for _, block in blocks_of(request)}


def blocks_of(request):
    """Return each block of a request's messages, with its role."""
    found = []
    for message in request.body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        found += [(message["role"], block) for block in blocks]
    return found


def said_in(request, *markers):
    """Return the role and text of each block that holds one of the markers."""
    texts = [(role, block.get("text", "").strip()) for role, block in blocks_of(request)]
    return [(role, text) for role, text in texts if any(marker in text for marker in markers)]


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
