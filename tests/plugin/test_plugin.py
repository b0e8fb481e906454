"""Runs the plugin's own tests, which are JavaScript: each `*.test.mjs` here, against `host.mjs` and `bridge.mjs`."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from pitboard.control.bridge_protocol import Do, Order, Request, RequestKind
from pitboard.providers.claude.plugin import PLUGIN_FOLDER

# The stand-in bridge is held to the real one's protocol, so that the two cannot drift apart.
PROTOCOL = {
    "requestFields": [*Request._fields, "payload"],
    "requestKinds": list(RequestKind),
    "orderKinds": list(Do),
    "defaultOrder": Order()._asdict(),
}


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.test.mjs")), ids=lambda file: file.name)
def test_plugin(file, program, pitboard, claude, tmp_path):
    program("node")
    pitboard("setup", "--yes")
    given = {"PLUGIN": str(claude / PLUGIN_FOLDER), "PROTOCOL": json.dumps(PROTOCOL), "TMPDIR": str(tmp_path)}
    done = subprocess.run(["node", file], env=os.environ | given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
