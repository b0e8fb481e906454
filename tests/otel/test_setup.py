"""From `pitboard setup --otel` to a call on the monitor's ledger."""

import asyncio
import json
import socket
import urllib.request

import pytest

from pitboard.ledger.workspace import Workspace
from pitboard.tui.app import Monitor
from tests.otel.exports import event, export, free_port
from tests.tui.conftest import User


@pytest.fixture
def port(configure):
    configure(f"[otel]\nport = {(chosen := free_port())}\n")
    return chosen


@pytest.fixture
def env(claude):
    return lambda: json.loads((claude / "settings.json").read_text()).get("env", {})


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def in_the_monitor(act):
    async def run():
        async with Monitor(Workspace.open()).run_test(size=(120, 30), notifications=True) as pilot:
            await (user := User(pilot)).until(lambda: pilot.app.board.looked_in)
            await act(user)

    asyncio.run(run())


def test_the_monitor_listens_where_set_up_pointed_claude_code(port, env, pitboard, totals):
    pitboard("setup", "--otel", "--yes")
    pitboard("setup", "--yes")  # running it again without the option keeps telemetry
    assert env()["OTEL_EXPORTER_OTLP_ENDPOINT"] == f"http://127.0.0.1:{port}"

    async def send(user):
        await user.until(lambda: is_listening(port))  # The receiver starts after the first board is shown.
        url = env()["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/logs"
        request = urllib.request.Request(url, export(event()), {"Content-Type": "application/json"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20).close()

    in_the_monitor(send)
    assert totals()["model_calls"] == 1
    pitboard("setup", "--remove", "--yes")
    assert env() == {}


def test_with_a_busy_port_the_monitor_says_so_and_goes_on(port, env, pitboard, transcript):
    pitboard("setup", "--otel", "--yes")
    log = transcript()
    log.prompt("Fix retries")
    log.call()
    log.register()
    with socket.create_server(("127.0.0.1", port)):
        in_the_monitor(lambda user: user.sees(f"port {port} is in use", "Fix retries"))


@pytest.mark.parametrize("place", ["settings", "shell"])
def test_an_existing_exporter_is_left_alone(claude, env, pitboard, monkeypatch, place):
    theirs = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=made-up"}
    if place == "settings":
        (claude / "settings.json").write_text(json.dumps({"env": theirs}))
    else:
        monkeypatch.setenv(*theirs.popitem())
    assert "an exporter is already set up" in pitboard("setup", "--otel", "--yes")
    assert env() == theirs


def test_telemetry_that_the_user_switched_off_is_pointed_out(claude, env, pitboard):
    (claude / "settings.json").write_text(json.dumps({"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "0"}}))
    assert "CLAUDE_CODE_ENABLE_TELEMETRY was left at your own value, 0" in pitboard("setup", "--otel", "--yes")
    assert env()["CLAUDE_CODE_ENABLE_TELEMETRY"] == "0"
