"""Real servers of the tests' own, on loopback: from PATH, or as scripts/test-servers unpacks them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

UNPACKED = Path(__file__).parents[2] / ".venv" / "servers" / "usr"
PITBOARD = (sys.executable, "-P", "-m", "pitboard")
fetch = build_opener(ProxyHandler({})).open


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; see scripts/test-servers")


def program(name):
    folders = os.pathsep.join([str(UNPACKED / "bin"), str(UNPACKED / "sbin"), os.environ["PATH"]])
    return shutil.which(name, path=folders) or lacking(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def eventually(ask, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return answer


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, port=None, **options):
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            if port:
                eventually(lambda: listens(port) or process.poll() is not None)
                assert process.poll() is None
            yield process
        finally:
            process.kill()


@contextmanager
def prometheus(folder, config):
    """Gives its port, and a function from a query to each series' labels and value."""
    port = free_port()
    (folder / "prometheus.yml").write_text(json.dumps(config))

    def query(expression):
        with (
            suppress(OSError),
            fetch(f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': expression})}") as got,
        ):
            return [(each["metric"], float(each["value"][1])) for each in json.load(got)["data"]["result"]]
        return []

    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    flags += [f"--web.listen-address=127.0.0.1:{port}", "--web.enable-remote-write-receiver", "--log.level=warn"]
    with running(program("prometheus"), *flags, port=port):
        eventually(lambda: query("vector(1)"))
        yield port, query
