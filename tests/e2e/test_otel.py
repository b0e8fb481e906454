"""The real CLI, exporting to the receiver: transcripts plus telemetry equal what the mock served."""

from contextlib import closing

import pytest

from pitboard.ledger.database import transaction
from pitboard.ledger.lifecycle.opening import open_ledger
from pitboard.ledger.store import writing
from pitboard.network.telemetry.receiver import Receiver
from pitboard.providers.claude.settings import telemetry_environment
from pitboard.support.config import Config, Otel
from pitboard.support.home import Home
from tests.otel.exports import free_port
from tests.rig.driver import wait
from tests.rig.mock_api import bash, say, tool


@pytest.fixture
def ports(rig):
    chosen = Otel(True, free_port(), free_port())
    receiver = Receiver(Home(str(rig.home)), Config(otel=chosen))
    receiver.start()
    yield chosen
    receiver.stop()


def work(rig):
    """A turn with a subagent, then a compaction, which no transcript shows."""
    launch = tool("Agent", description="look", prompt="look", subagent_type="general-purpose", run_in_background=False)
    rig.mock.script(say(bash("echo hi")), say(launch), say("done"))
    rig.mock.script(say(bash("echo sub")), say("found"), lane="sub")
    stream = rig.headless("go") + rig.headless("/compact", "--continue")
    assert rig.mock.served("compact") and rig.mock.served("sub")
    return stream


def counted(rig, *arguments):
    totals = rig.pitboard("report", "--json", *arguments)["totals"]
    return {key: totals[key] for key in rig.mock.totals()}


@pytest.mark.parametrize("protocol", ["http/json", "http/protobuf", "grpc"])
@pytest.mark.parametrize("first", ["telemetry", "transcripts"])
def test_every_protocol_in_either_order(rig, ports, protocol, first, monkeypatch):
    port = ports.grpc_port if protocol == "grpc" else ports.port
    rig.env |= telemetry_environment(Config(otel=Otel(port=port)))
    rig.env |= {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol, "OTEL_RESOURCE_ATTRIBUTES": "team=payments"}
    if first == "telemetry":
        work(rig)  # nothing reads the transcripts until the report
    else:
        write, held = writing.write, []
        monkeypatch.setattr(writing, "write", lambda ledger, rows: held.append(rows))  # received, but not yet stored
        work(rig)
        assert counted(rig) == rig.mock.totals("main", "sub") != rig.mock.totals()
        with closing(open_ledger(Home(str(rig.home)).ledger)) as ledger, transaction(ledger):
            for rows in held:
                write(ledger, rows)
    assert counted(rig) == rig.mock.totals()
    rows = rig.pitboard("report", "--json", "--by", "tag:team")["rows"]
    assert [(row["key"], row["model_calls"]) for row in rows] == [("payments", len(rig.mock.requests))]


def test_setup_connects_an_interactive_session(rig, ports, tmux):
    rig.configure(f"[otel]\nport = {ports.port}\n")
    rig.pitboard("setup", "--otel", "--yes")
    rig.env["OTEL_LOGS_EXPORT_INTERVAL"] = "200"
    rig.mock.script(say("FIRST-ANSWER"))
    pane = rig.claude()
    pane.submit("please explain how the retry logic works")
    pane.wait_for("FIRST-ANSWER")
    wait(lambda: rig.mock.served("side"))
    wait(lambda: counted(rig) == rig.mock.totals(), explain=lambda: f"{counted(rig)} != {rig.mock.totals()}")


def test_a_watched_capture_with_transcripts_and_telemetry(rig, ports):
    rig.env |= telemetry_environment(Config(otel=ports))
    (rig.root / "captures").mkdir()
    (rig.root / "captures" / "run.jsonl").write_text(work(rig))
    rig.configure('[sources]\nstreams = ["~/captures"]\n')
    assert counted(rig) == rig.mock.totals()
    alone = counted(rig, "--from", str(rig.root / "captures"))
    assert alone == rig.mock.totals() | {"model_calls": 4}  # the subagent's last call and the compaction are unseen
