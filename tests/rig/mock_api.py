"""A scripted stand-in for the Messages API, on loopback, that remembers what it served."""

import collections
import itertools
import json
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def tool(name, /, **arguments):
    return {"type": "tool_use", "id": "toolu_" + uuid.uuid4().hex[:20], "name": name, "input": arguments}


def bash(command, **arguments):
    return tool("Bash", command=command, **arguments)


@dataclass
class Reply:
    blocks: list
    delay: float = 0.0
    after: threading.Event | None = None  # The reply waits until the test sets this.
    cache_read: int | None = None  # pretends that the context is this large
    refusal: dict | None = None  # plan headers, sent with status 429 in place of the blocks


def say(*blocks, **options):
    return Reply([{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks], **options)


def plan_spent():
    """What a subscriber gets once the 5-hour window is full."""
    return Reply([], refusal={"status": "rejected", "5h-status": "rejected", "5h-utilization": 1.0})


@dataclass
class Request:
    number: int
    headers: dict
    body: dict
    usage: dict = field(default_factory=dict)

    @property
    def session(self):
        return self.headers.get("x-claude-code-session-id", "")

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        return json.dumps(self.body["messages"], ensure_ascii=False)

    @property
    def news(self):
        """Everything that was added since the model last spoke."""
        fresh = itertools.takewhile(lambda m: m["role"] != "assistant", reversed(self.body["messages"]))
        return json.dumps(list(fresh)[::-1], ensure_ascii=False)

    @property
    def lane(self):
        """main, sub, compact or side, told apart by the CLI's wording."""
        if "create a detailed summary" in self.news:
            return "compact"
        if not self.body.get("tools") or "SUGGESTION MODE" in self.news:
            return "side"
        return "sub" if "x-claude-code-agent-id" in self.headers else "main"


def bill_by_number(request, reply):
    n = request.number
    return {
        "input_tokens": 10 + n,
        "output_tokens": 100 + n,
        "cache_read_input_tokens": 10_000 + 1000 * n if reply.cache_read is None else reply.cache_read,
        "cache_creation_input_tokens": 500,
        "cache_creation": {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 300},
    }


class Mock:
    """Answers from `respond(request)` if that gives a reply, else from the lane's script, else with "ok"."""

    def __init__(self, bill=bill_by_number):
        self.bill = bill
        self.respond = lambda request: None
        self.requests = []
        self.scripts = collections.defaultdict(collections.deque)
        self.numbers = itertools.count(1)
        self.started = int(time.time())
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.mock = self
        self.server.handle_error = lambda *_: None  # clients hang up on purpose
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def script(self, *replies, lane="main"):
        self.scripts[lane].extend(replies)

    def served(self, lane="main"):
        return [request for request in self.requests if request.lane == lane]

    def totals(self, *lanes):
        """What was served, under the names that `pitboard report` uses."""
        usages = [r.usage for r in self.requests if r.usage and (not lanes or r.lane in lanes)]
        names = {
            "input": "input_tokens",
            "output": "output_tokens",
            "cache_read": "cache_read_input_tokens",
            "cache_write": "cache_creation_input_tokens",
        }
        return {"model_calls": len(usages)} | {ours: sum(u[theirs] for u in usages) for ours, theirs in names.items()}

    def reply_to(self, request):
        if request.lane in ("main", "sub") and (reply := self.respond(request)):
            return reply
        if self.scripts[request.lane]:
            return self.scripts[request.lane].popleft()
        if request.lane == "compact":
            return say("<summary>MOCK-SUMMARY of the earlier work.</summary>")
        if "title" in json.dumps(request.body.get("output_config", "")):
            return say('{"title": "Mock title"}')
        return say("ok")

    def plan_headers(self, number):
        values = {"status": "allowed", "representative-claim": "five_hour", "reset": self.started + 3600}
        for window, used, reset in (("5h", 0.2 + number / 100, 3600), ("7d", 0.4 + number / 1000, 86_400)):
            values[f"{window}-status"] = "allowed"
            values[f"{window}-utilization"] = round(min(used, 0.99), 3)
            values[f"{window}-reset"] = self.started + reset
        return {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in values.items()}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def start(self, status, content_type="application/json", headers=None):
        self.send_response(status)
        for key, value in {"content-type": content_type, **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()

    def event(self, kind, **data):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode())

    def read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        raw = b""
        while size := int(self.rfile.readline(), 16):
            raw += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return raw

    def do_GET(self):
        self.start(404)

    do_HEAD = do_GET

    def do_POST(self):
        mock, raw = self.server.mock, self.read_body()
        if self.path.split("?")[0] != "/v1/messages":
            self.start(404)
            return
        request = Request(next(mock.numbers), {k.lower(): v for k, v in self.headers.items()}, json.loads(raw))
        reply = mock.reply_to(request)
        request.usage = {} if reply.refusal else mock.bill(request, reply)
        mock.requests.append(request)
        time.sleep(reply.delay)
        if reply.after:
            reply.after.wait()
        tag = uuid.uuid4().hex[:16]
        headers = {"request-id": f"req_{tag}", **mock.plan_headers(request.number)}
        if reply.refusal:
            headers |= {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in reply.refusal.items()}
            self.start(429, headers=headers)
            self.wfile.write(b'{"type": "error", "error": {"type": "rate_limit_error", "message": "spent"}}')
            return
        stop = "tool_use" if any(block["type"] == "tool_use" for block in reply.blocks) else "end_turn"
        message = {"id": f"msg_{tag}", "type": "message", "role": "assistant", "model": request.model}
        if request.body.get("stream"):
            self.start(200, "text/event-stream", headers)
            self.stream(message, reply.blocks, stop, request.usage)
        else:
            self.start(200, headers=headers)
            whole = message | {"content": reply.blocks, "stop_reason": stop, "usage": request.usage}
            self.wfile.write(json.dumps(whole).encode())

    def stream(self, message, blocks, stop, usage):
        opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        self.event("message_start", message=message | opening)
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            self.event("content_block_start", index=index, content_block=block | empty)
            self.event("content_block_delta", index=index, delta=delta)
            self.event("content_block_stop", index=index)
        counts = {key: value for key, value in usage.items() if key.endswith("_tokens")}
        self.event("message_delta", delta={"stop_reason": stop, "stop_sequence": None}, usage=counts)
        self.event("message_stop")
