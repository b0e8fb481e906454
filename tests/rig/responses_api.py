"""A scripted stand-in for the Responses API, which Codex calls."""

import itertools
import json
import time
from http.server import BaseHTTPRequestHandler

from tests.rig.mock_api import Mock, Request, say


def script(source):
    """Current models reach their tools through one tool that runs JavaScript."""
    return {"type": "custom_tool_call", "name": "exec", "input": source}


def shell(command, **options):
    return script(f"text(await tools.exec_command({json.dumps({'cmd': command} | options)}))")


def function(name, **arguments):
    space, _, name = name.rpartition(".")
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)} | (
        {"namespace": space} if space else {}
    )


class ResponsesRequest(Request):
    @property
    def about(self):
        return json.loads(self.headers["x-codex-turn-metadata"])

    @property
    def session(self):
        return self.about["thread_id"]

    @property
    def text(self):
        return json.dumps(self.body["input"], ensure_ascii=False)

    @property
    def news(self):
        def is_not_the_models(item):
            return item.get("role") != "assistant" and not item.get("type", "").endswith("_call")

        fresh = itertools.takewhile(is_not_the_models, reversed(self.body["input"]))
        return json.dumps(list(fresh)[::-1], ensure_ascii=False)

    @property
    def lane(self):
        if self.about.get("request_kind") == "compaction":
            return "compact"
        return {"thread_title": "title", "subagent": "sub"}.get(self.about.get("thread_source"), "main")


def _bill(request, reply):
    cached = 10_000 + 1000 * request.number if reply.cache_read is None else reply.cache_read
    context, output = cached + 500, 100 + request.number
    return {
        "input_tokens": context,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": output,
        "total_tokens": context + output,
    }


class ResponsesMock(Mock):
    def __init__(self):
        super().__init__(_bill)
        self.server.RequestHandlerClass = _Handler
        self.headers = {}

    def meter(self, percent, resets_in=9000):
        """Report that much of the 5-hour window as used, from the next response on."""
        window = {"used-percent": percent, "window-minutes": 300, "reset-at": self.started + resets_in}
        self.headers = {f"x-codex-primary-{key}": value for key, value in window.items()}

    def reply_to(self, request):
        if request.lane == "title":
            return say('{"title": "Mend the parser"}')
        scripted = self.scripts[request.lane]
        return self.respond(request) or (scripted.popleft() if scripted else say("ok"))


def _events(request, reply):
    response = {"id": f"resp_{request.number}_{time.time_ns()}"}
    yield {"type": "response.created", "response": response}
    for index, block in enumerate(reply.blocks):
        if block["type"] == "text":
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": block["text"]}]}
        else:
            item = block | {"call_id": f"call_{request.number}_{index}"}
        item["id"] = f"item_{request.number}_{index}"
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response | {"usage": request.usage}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        own = {"Content-Type": kind, "Content-Length": len(text.encode())}
        for name, value in (own | self.server.mock.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        mock, body = self.server.mock, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.endswith("/responses"):
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ResponsesRequest(next(mock.numbers), headers, json.loads(body))
        reply = mock.reply_to(request)
        request.usage = mock.bill(request, reply)
        mock.requests.append(request)
        time.sleep(reply.delay)
        if reply.refusal:
            return self._send(429, json.dumps({"error": {"type": "usage_limit_reached"}}))
        stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in _events(request, reply))
        return self._send(200, stream, "text/event-stream")
