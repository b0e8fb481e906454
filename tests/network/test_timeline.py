"""One timeline for all machines, over a real sshd."""

import shutil
import time

import pytest

from pitboard.ledger import happenings, spool
from pitboard.ledger.happenings import Happening, Kind
from pitboard.parsers.events import Reading
from pitboard.support.home import Home

pytestmark = pytest.mark.slow


def work(log, home, began, readings=()):
    """A task that waits ten minutes for a permission. The meter reads each percent that many minutes in."""
    log.prompt("Go", at=began)
    log.run("Bash", command="make")
    happenings.leave(home, Happening(began + 60, log.session, "", Kind.NEEDS_YOU, "permission"))
    log.call("Done.", at=began + 660)
    seen = [Reading(300, began + 7200, percent, began + 60 * percent) for percent in readings]
    spool.leave(home, str(log.config), "claude", readings=seen)


def test_the_events_add_up_and_a_shared_meter_counts_once(devbox, transcript, pitboard):
    began = int(time.time()) - 3 * 3600
    work(transcript(), Home.find(), began, readings=(1, 12))
    work(devbox.transcript(cwd="/srv/web"), Home(str(devbox.home)), began + 1, readings=(2, 12, 20))
    found = pitboard("timeline", "--json")
    assert [(event["kind"], event["host"]) for event in found["events"]] == [
        ("needs_you", None),
        ("needs_you", "devbox"),
        ("finished", None),
        ("finished", "devbox"),
        ("plan_reset", None),
    ]
    assert found["summary"]["waiting_seconds"] == 1200
    assert [(meter["window"], meter["used_percent"]) for meter in found["summary"]["plan"]] == [("5h", 19)]
    assert "devbox:web · Go" in pitboard("timeline")
    here = pitboard("timeline", "--json", "--here")["summary"]
    assert (here["finished"], here["plan"][0]["used_percent"]) == (1, 11)


def test_a_synced_copy_of_a_log_is_told_by_its_host(devbox, pitboard, configure, tmp_path):
    work(devbox.transcript(), Home(str(devbox.home)), time.time() - 3600)
    shutil.copytree(devbox.claude, tmp_path / "synced")
    configure(f'sources.folders = ["{tmp_path / "synced"}"]\n{devbox.config}')
    alone = pitboard("timeline", "--json", "--here")["summary"]
    found = pitboard("timeline", "--json")
    assert [(event["kind"], event["host"]) for event in found["events"]] == [
        ("needs_you", "devbox"),
        ("finished", "devbox"),
    ]
    assert found["summary"]["cost_usd"] == alone["cost_usd"] > 0


def test_a_host_that_fails_is_named_and_the_rest_is_shown(devbox, transcript, pitboard):
    work(transcript(), Home.find(), time.time() - 3600)
    devbox.command.unlink()
    found = pitboard("timeline", "--json")
    assert (list(found["stale_hosts"]), found["summary"]["finished"]) == (["devbox"], 1)
    assert "devbox is left out" in pitboard("timeline")
