"""Hosts that are down, slow, of another version, or that send what they should not."""

import json
import random
import subprocess
import sys
import time
from itertools import pairwise

import msgspec
import pytest

from pitboard.board.snapshot import Snapshots
from pitboard.cli.common import show
from pitboard.network.hosts import connection, messages, ssh
from pitboard.network.hosts.connection import HostState
from pitboard.network.hosts.joining import JoinedSnapshots
from pitboard.support.config import Host
from pitboard.tui.drawing.layout import StatusPage
from tests.network.histories import reading
from tests.network.servers import eventually
from tests.network.sshd import script

slow = pytest.mark.slow
_CUTS_ONCE = """
import os, sys
for line in sys.stdin.buffer:
    if b"77777" in line and not os.path.exists(sys.argv[1]):
        open(sys.argv[1], "w").close()
        os.write(1, line[: line.index(b"77777") + 3])
        os.kill(int(sys.argv[2]), 9)
        break
    os.write(1, line)
"""


@pytest.fixture
def board_line(transcript, rollout, workspace):
    """What a host with one agent and a meter sends, as JSON to be changed."""
    log = transcript(cwd="/srv/web")
    log.prompt("There"), log.call(read=240_000), log.register("waiting")
    (codex := rollout()).prompt("Index it")
    reading(codex, 90, int(time.time() + 3600), time.time() - 5)
    line = messages.line_of(messages.BoardNews(Snapshots(workspace()).board()))
    return line.replace(log.session.encode(), b"theirs").replace(codex.session.encode(), b"theirs-too")


@slow
def test_doctor_and_status_name_each_cause_and_cure(server, machine, configure, transcript, pitboard, tmp_path):
    greeting = messages.greeting(time.time()).decode().strip()
    commands = {
        "old": "echo \"pitboard: error: argument COMMAND: invalid choice: 'remote'\" >&2; exit 2",
        "new": "echo pitboard-remote 99.0 00000000 0; cat >/dev/null",
        "rebuilt": f"echo {greeting.replace(messages.build(), '00000000')}; cat >/dev/null",
        "garbled": f'echo {greeting}; echo \'{{"type": "Request"}}\'; cat >/dev/null',
        "endless": f"echo {greeting}; cat /dev/zero",
        "chatty": "yes",
    }
    (broken := machine("broken")).home.mkdir()
    (broken.home / "config.toml").write_text("nonsense = 1")
    (good := machine("good")).command.write_text(f'#!/bin/sh\nprintf "Welcome!"\nexec {good.start} "$@"')
    hosts = [f"[hosts.{name}]\ntimeout = 60\n" for name in ("down", "stranger", "unknown", "bare")]
    hosts += [f'[hosts.{n}]\ntimeout = 60\ncommand = "{script(tmp_path / n, text)}"\n' for n, text in commands.items()]
    hosts += [f'[hosts.mute]\ntimeout = 0.5\ncommand = "{script(tmp_path / "mute", "cat >/dev/null")}"\n']
    configure("".join([*hosts, broken.config, good.config]))
    expected = {
        "down": ("Connection refused", "ssh down"),
        "stranger": ("none of your keys", "ssh-copy-id"),
        "unknown": ("host key", "ssh unknown"),
        "bare": ("not on the PATH", "~/.local/bin/pitboard"),
        "old": ("an older Pitboard", "the same Pitboard"),
        "new": ("Pitboard 99.0", "the same Pitboard"),
        "rebuilt": ("another build", "the same Pitboard"),
        "garbled": ("cannot read", "login scripts"),
        "endless": ("over 8 MiB", "login scripts"),
        "chatty": ("no word from Pitboard", "login scripts"),
        "mute": ("not answered", "timeout"),
        "broken": ("unknown key nonsense", "pitboard doctor"),
    }
    transcript().call()
    board = pitboard("status", "--json")
    checks = {check["check"]: check for check in pitboard("doctor", "--json", status=1)["checks"]}
    assert len(board["sessions"]) == 1
    assert checks["host good"]["status"] != "failed"
    assert {host["name"] for host in board["hosts"] if host["stale"]} == expected.keys()
    for name, (cause, cure) in expected.items():
        assert cause in checks[f"host {name}"]["message"]
        assert cure in checks[f"host {name}"]["cure"]
        assert any(notice.startswith(name) and cause in notice and cure in notice for notice in board["notices"])


@slow
def test_a_connection_cut_in_the_middle_of_a_line(devbox, follow, tmp_path):
    (tmp_path / "cut.py").write_text(_CUTS_ONCE)
    script(devbox.command, f'{devbox.start} "$@" | {sys.executable} {tmp_path}/cut.py {tmp_path}/was-cut $PPID')
    (log := devbox.transcript()).call(input=0, write=0, read=5000), log.register()
    following = follow()
    following.until(lambda board: board.agents)
    log.call(input=0, write=0, read=77_777, at=time.time())
    following.until(lambda board: board.agents[0].usage.context == 77_777)
    seen = [(agent.usage.context, agent.is_stale) for board in following.boards for agent in board.agents]
    assert list(dict.fromkeys(seen)) == [(5000, False), (5000, True), (77_777, False)]
    assert {host.cause for board in following.boards for host in board.hosts} == {"", "the connection was lost"}


@slow
def test_a_host_that_falls_silent_is_stale_and_holds_nothing_up(devbox, server, follow, transcript, monkeypatch):
    (log := devbox.transcript()).call(), log.register()
    monkeypatch.setattr(messages, "PING_SECONDS", 0.5)
    following = follow()
    following.until(lambda board: board.agents)
    (remote,) = server.remote_ends()
    remote.suspend()
    try:
        following.until(lambda board: board.agents[0].is_stale and "slow" in board.notices[0])
        transcript().call(at=time.time())
        following.until(lambda board: len(board.agents) == 2)
    finally:
        remote.resume()
    following.until(lambda board: not any(agent.is_stale for agent in board.agents))
    assert server.remote_ends() == [remote]


@slow
def test_the_remote_end_leaves_when_pings_stop():
    start = "from pitboard.network.hosts import messages; messages.SILENCE_SECONDS = 1\n"
    start += "from pitboard.cli.main import main; main(['remote'])"
    with subprocess.Popen([sys.executable, "-c", start], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as remote:
        assert remote.wait(60) == 1
        assert messages.GREETING.search(remote.stdout.read())


def test_pauses_between_tries_double(configure, follow, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(script(tmp_path / "bin" / "ssh", "exit 255").parent))
    pauses = []
    monkeypatch.setattr(connection, "_jittered", lambda pause: pauses.append(pause) or 0.001)
    configure("[hosts.down]")
    follow()
    eventually(lambda: len(pauses) >= 8)
    assert pauses[0] == 1
    assert all(later == min(60, 2 * pause) for pause, later in pairwise(pauses[:8]))


@slow
def test_ssh_never_prompts_and_opens_no_way_back(server, tmp_path):
    wishes = "ForwardAgent yes\nForwardX11 yes\nRemoteForward 1 127.0.0.1:1\nRequestTTY force\nPermitLocalCommand yes\n"
    config = server.folder / "ssh_config"
    config.write_text(wishes + "RemoteCommand tmux\n" + config.read_text())
    program, *arguments = ssh.command("devbox", Host())
    lines = subprocess.run([program, "-G", *arguments], capture_output=True, text=True, check=True).stdout.splitlines()
    assert {"batchmode yes", "forwardagent no", "forwardx11 no", "permitlocalcommand no", "user dev"} <= {*lines}
    assert not any(line.startswith(("remoteforward", "remotecommand", "requesttty force")) for line in lines)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('[hosts.a]\nssh = "-oProxyCommand=x"', "hosts.a.ssh"),
        ('[hosts.a]\nssh = "ssh -p 22 a"', "hosts.a.ssh"),
        ('[hosts.a]\ncommand = ""', "hosts.a.command"),
        ('[hosts."a:b"]', "a host's name"),
        ("[hosts.local]", "a host's name"),
    ],
)
def test_bad_settings(configure, pitboard, toml, cause):
    configure(toml)
    assert cause in pitboard("status", status=1)


def test_what_a_host_sends_stays_text_and_stays_on_its_host(board_line, workspace, capsys):
    line = board_line.replace(b"There", b"\\u001b]0;x\\u0007[/b]\\n" + b"x" * 99_999)
    state = HostState(messages.from_host(line).board)
    board = JoinedSnapshots(workspace(), lambda: {"devbox": state}).board()
    (agent,) = [agent for agent in board.agents if agent.id == "theirs"]
    assert agent.host == "devbox"
    assert agent.title.startswith("�]0;x�[/b] x")
    assert len(agent.title) <= 2000
    show(StatusPage(board))
    assert "\x1b]" not in capsys.readouterr().out


def test_no_value_from_a_host_breaks_the_board(board_line, workspace, capsys):
    def places(value):
        for index, item in enumerate(value) if isinstance(value, list) else ():
            yield from [(value, index), *places(item)]

    dice, opened, drawn = random.Random(1), workspace(), 0
    for _ in range(300):
        message = json.loads(board_line)
        for holder, index in dice.sample(list(places(message["board"][2:6])), 2):
            numbers = [0, -1, 10**30, -1e300, 1e300, 1e-300, 10**11, -(10**11)]
            holder[index] = dice.choice(["", "\x00[/", "x" * 3000] if isinstance(holder[index], str) else numbers)
        try:
            board = messages.from_host(msgspec.json.encode(message)).board
        except ValueError:
            continue
        state = HostState(board, heard_at=time.time())
        joined = JoinedSnapshots(opened, lambda state=state: {"devbox": state}).board()
        show(StatusPage(joined)), json.dumps(joined.as_json(), allow_nan=False)
        drawn += 1
    assert drawn > 50
