import os
import pty
import subprocess
import sys
import threading
import time

import pytest

from pitboard.alerts import channels, outbox, sender
from pitboard.alerts.outbox import Alert, AlertKind, Occurrence, Outbox
from pitboard.cli.doctor_checks import examine
from pitboard.support.home import Home


def test_the_command_gets_json_and_no_text_reaches_its_shell(send_all, agent, received, tmp_path):
    api, command = agent(), f"echo '$(touch {tmp_path}/ran)' \"`touch {tmp_path}/ran`\""[:140]
    api.asks_to_run(command)
    send_all()
    expected = {"kind": "needs_you", "session": api.session, "title": "api needs you"}
    assert received() == [expected | {"message": f"allow Bash {command}?"}]
    assert not (tmp_path / "ran").exists()


def test_a_burst_is_one_message_however_many_senders_race(send_all, agent, received):
    agent(cwd="/home/dev/docs").finishes()
    for number in range(11):
        agent().asks_to_run(f"job {number}")
    senders = [threading.Thread(target=send_all) for _ in range(4)]
    for each in senders:
        each.start()
    for each in senders:
        each.join()
    (message,) = received()
    assert (message["kind"], message["title"]) == ("needs_you", "api needs you, and 11 more")
    assert len(message["alerts"]) == 12 and message["message"].endswith("and 4 more")


def test_gathering_ends_when_it_is_quiet_or_late_and_a_burst_slows_the_next_message():
    def at(*times):
        return tuple(Alert(AlertKind.FINISHED, "", "", "", due=moment) for moment in times)

    assert sender.ready_at(Outbox(unsent=at(100, 500)), 100.1) == pytest.approx(100.4)
    assert sender.ready_at(Outbox(unsent=at(100, 100.3, 100.6, 100.9)), 100.9) == pytest.approx(101)
    assert sender.ready_at(Outbox(unsent=at(100), sent=at(99, 99)), 100) == pytest.approx(100.4)
    assert sender.ready_at(Outbox(unsent=at(100), sent=at(99, 99, 99)), 100) == pytest.approx(109)


def test_the_sender_stays_for_a_reset(send_all, agent, status_line, received):
    status_line(agent(), 100, time.time() + 2)
    send_all()
    assert [alert["kind"] for alert in received()] == ["limit_reached", "plan_reset"]


def test_memory_is_bounded_and_keeps_what_still_holds():
    alert = Alert(AlertKind.PLAN, "", "", "", "one")
    box = Outbox().with_news([Occurrence(alert, "week", 10_000)], 1000)
    box = box.with_news((Occurrence(alert, f"wait {number}", number) for number in range(900)), 1000)
    assert len(box.told) == 401 and box.told.keys() >= {"week", "wait 899"}


@pytest.mark.parametrize(
    ("command", "fault"), [("echo no route >&2; exit 7", "status 7: no route"), ("sleep 60", "stopped after 0.2 s")]
)
def test_a_failing_or_slow_command_shows_in_doctor_until_it_works(configure, pitboard, monkeypatch, command, fault):
    def verdict():
        found = (check for check in examine(Home.find()) if check.check == "alert command")
        return next(found)

    with monkeypatch.context() as patched:
        patched.setattr(channels, "COMMAND_SECONDS", 0.2 if "sleep" in command else 10)
        configure(f"[alerts]\ndesktop = false\ncommand = '{command}'")
        assert fault in pitboard("alert", status=1)
    assert verdict().status == "failed" and fault in verdict().message
    configure("[alerts]\ndesktop = false\ncommand = 'true'")
    assert pitboard("alert") == "command: delivered\ndesktop: off\n"
    assert verdict().status == "ok"


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS always has a notifier")
def test_without_a_notifier_the_agents_terminal_is_asked_with_no_text_of_the_conversation(send_all, agent):
    near, far = pty.openpty()
    holder = "import os, sys; os.login_tty(os.dup(0)); print('ready', flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", holder], stdin=far) as process:
        try:
            while b"\n" not in os.read(near, 100):
                pass
            api = agent(cwd="/home/dev/a;\x07\x1b]0;pi")
            api.environment["CLAUDE_PID"] = str(process.pid)
            api.asks_to_run("make deploy")
            send_all()
            assert outbox.load(Home.find()).faults == {"desktop": ""}
            assert os.read(near, 1000) == b"\x1b]9;Pitboard: a0pi needs you\x07"
        finally:
            process.kill()
            os.close(near)
            os.close(far)


def test_only_one_monitor_rings():
    assert [outbox.claim_bell(Home.find(), at) for at in (5, 5, 6, 5)] == [True, False, True, False]
