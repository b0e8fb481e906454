"""The real OpenCode, Gemini CLI and Copilot CLI, in a rig. `scripts/test-readers` installs the tested versions."""

import json
import shutil
import sys
import time
from pathlib import Path

from tests.rig.driver import Rig
from tests.rig.mock_api import Handler, Request, say, tool

PROGRAMS = Path(sys.prefix, "readers", "node_modules", ".bin")
_OPENCODE_FEATURES = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE", "EXTERNAL_SKILLS")


class GeminiRequest(Request):
    model = "gemini"

    @property
    def text(self):
        return json.dumps(self.body["contents"], ensure_ascii=False)

    @property
    def lane(self):
        return "main" if "functionDeclarations" in json.dumps(self.body.get("tools")) else "side"


class _Handler(Handler):
    """Speaks Gemini's API too. The other two can use Anthropic's."""

    def do_POST(self):
        if "generatecontent" not in self.path.lower():
            return super().do_POST()
        mock = self.server.mock
        request = GeminiRequest(next(mock.numbers), {}, json.loads(self.read_body()))
        reply = mock.reply_to(request)
        usage = request.usage = mock.bill(request, reply) | {"cache_creation_input_tokens": 0}
        mock.requests.append(request)
        time.sleep(reply.delay)
        parts = [
            {"text": block["text"]}
            if "text" in block
            else {"functionCall": {"name": block["name"], "args": block["input"]}}
            for block in reply.blocks
        ]
        counts = {
            "promptTokenCount": usage["input_tokens"] + usage["cache_read_input_tokens"],
            "cachedContentTokenCount": usage["cache_read_input_tokens"],
            "candidatesTokenCount": usage["output_tokens"] - 30,
            "thoughtsTokenCount": 30,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        answer, streams = json.dumps({"candidates": [candidate], "usageMetadata": counts}), "stream" in self.path
        self.start(200, "text/event-stream" if streams else "application/json")
        return self.wfile.write((f"data: {answer}\n\n" if streams else answer).encode())


class _Refuser(Handler):
    def do_POST(self):
        self.read_body()
        self.start(400)
        self.wfile.write(b'{"type": "error", "error": {"type": "invalid_request_error", "code": 400, "message": "no"}}')


class ReadersRig(Rig):
    """Each may run shell commands without asking, and has nothing to ask as it starts."""

    def __init__(self):
        super().__init__()
        self.mock.server.RequestHandlerClass = _Handler
        self.env["PATH"] = f"{PROGRAMS}:{Path(shutil.which('node')).parent}:{self.env['PATH']}"
        self._opencode()
        self._gemini()
        self._copilot()

    def refuse_every_call(self):
        """With an error that no tool tries again."""
        self.mock.server.RequestHandlerClass = _Refuser

    def _write(self, path, settings):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(json.dumps(settings))

    def _opencode(self):
        self.env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in _OPENCODE_FEATURES}
        self.env["npm_config_offline"] = "true"
        provider = {"anthropic": {"options": {"baseURL": f"{self.mock.url}/v1"}}}
        settings = {"share": "disabled", "model": "anthropic/claude-sonnet-4-5", "provider": provider}
        self._write(".config/opencode/opencode.json", settings)

    def _gemini(self):
        self.env |= {"GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": self.mock.url}
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "tools": {"allowed": ["run_shell_command"]},
        }
        self._write(".gemini/settings.json", settings)
        self._write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})

    def _copilot(self):
        settings = {"OFFLINE": "true", "AUTO_UPDATE": "false", "ALLOW_ALL": "true", "MODEL": "claude-sonnet-4.5"}
        settings |= {"PROVIDER_TYPE": "anthropic", "PROVIDER_BASE_URL": self.mock.url, "PROVIDER_API_KEY": "made-up"}
        self.env |= {f"COPILOT_{name}": value for name, value in settings.items()}
        self._write(".copilot/config.json", {"trustedFolders": [str(self.project)]})


def runs(provider, command):
    """A reply that runs a shell command, by that provider's name for the tool."""
    return say(tool("run_shell_command" if provider == "gemini" else "bash", command=command, description="Run it"))
