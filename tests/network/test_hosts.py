"""Other machines' agents, calls and meters, through a real sshd."""

import json
import shutil
import time

import pytest

from tests.network.histories import KINDS, mixed_history, reading
from tests.network.servers import eventually

pytestmark = pytest.mark.slow
COUNTS = ("model_calls", "tool_calls", *KINDS, "unpriced_calls")


def running(log, title, status="busy", **fields):
    log.prompt(title), log.call(), log.register(status, **fields)
    return log


def test_agents_join_status_as_their_own_host_sees_them(devbox, transcript, pitboard):
    running(transcript(), "Here")
    running(devbox.transcript(cwd="/srv/web"), "There", "waiting", waitingFor="permission prompt")
    board = pitboard("status", "--json")
    (theirs,) = json.loads(devbox.run("status", "--json"))["sessions"]
    by_host = {agent["host"]: agent for agent in board["sessions"]}
    assert by_host[None]["title"] == "Here"
    assert by_host["devbox"]["attention"]
    for key in ("id", "title", "state", "context_tokens", "cost_usd", "model", "priority"):
        assert by_host["devbox"][key] == theirs[key]
    assert board["burn"]["tokens_per_hour"] == pytest.approx(2 * 20_610 * 6, rel=0.15)
    assert [(host["name"], host["stale"]) for host in board["hosts"]] == [("devbox", False)]
    assert f"devbox:{theirs['id'][:8]} web" in pitboard("status")
    assert "devbox" not in pitboard("status", "--here")


def test_a_hosts_subagents_and_products_show_here(devbox, pitboard):
    busy = running(devbox.transcript(), "Busy")
    busy.subagent("a1", "Explore").run("Grep", call={"read": 610_000}, pattern="x")
    done = running(devbox.transcript(), "Done", "idle")
    done.run("Bash", "3 passed", command="pytest")
    done.call("Done.")
    by_title = {agent["title"]: agent for agent in pitboard("status", "--json")["sessions"]}
    assert [each["type"] for each in by_title["Busy"]["subagents"]] == ["Explore"]
    assert by_title["Done"]["produced"]["check"]["outcome"] == "passed"
    assert all(words in pitboard("status") for words in ("↳ Explore", "tests pass"))


def test_the_report_adds_hosts_up_and_counts_a_synced_call_once(
    devbox, machine, configure, transcript, pitboard, totals, claude, tmp_path
):
    ci = machine("ci")
    log = mixed_history(devbox.transcript, devbox.rollout)
    transcript().call(output=1), ci.transcript().call(output=2)
    shutil.copytree(devbox.claude, tmp_path / "synced")
    shutil.copytree(claude, ci.folder / "synced")
    log.call(output=3)  # which the synced folder lacks as yet
    own = {"local": totals()} | {each.name: json.loads(each.run("report", "--json"))["totals"] for each in (devbox, ci)}
    (ci.home / "config.toml").write_text(f'[sources]\nfolders = ["{ci.folder}/synced", "{tmp_path}/synced"]')
    configure(f'{devbox.config}{ci.config}[sources]\nfolders = ["{tmp_path}/synced"]')

    def check(report):
        for row in report["rows"]:
            assert {key: row[key] for key in COUNTS} == {key: own[row["key"]][key] for key in COUNTS}
            assert row["cost_usd"] == pytest.approx(own[row["key"]]["cost_usd"])
        assert all(report["totals"][key] == sum(each[key] for each in own.values()) for key in COUNTS)
        return report["stale_hosts"]

    assert not check(pitboard("report", "--by", "host", "--json"))
    log.call(output=4)
    own["devbox"] = json.loads(devbox.run("report", "--json"))["totals"]
    assert not check(pitboard("report", "--by", "host", "--json"))
    assert pitboard("report", "--by", "host", "--json", "--agent", "codex")["totals"]["model_calls"] == 1
    assert not pitboard("report", "--by", "host", "--json", "--until", "2020-01-01")["rows"]
    devbox.command.unlink()
    assert list(check(pitboard("report", "--by", "host", "--json"))) == ["devbox"]
    assert "devbox" in pitboard("report", "--by", "host").split("total")[1]


def test_a_synced_agent_shows_once_and_on_its_host(devbox, configure, pitboard, tmp_path):
    running(devbox.transcript(), "There")
    alone = pitboard("status", "--json")["burn"]
    shutil.copytree(devbox.claude / "projects", tmp_path / "synced" / "projects")
    configure(f'{devbox.config}[sources]\nfolders = ["{tmp_path}/synced"]')
    board = pitboard("status", "--json")
    assert [agent["host"] for agent in board["sessions"]] == ["devbox"]
    assert board["burn"] == pytest.approx(alone, rel=0.15)


@pytest.mark.parametrize("host_has_readings", [True, False])
def test_one_account_has_one_meter_and_use_elsewhere_goes_to_its_host(devbox, rollout, pitboard, host_has_readings):
    now = time.time()
    here, there, resets_at = rollout(at=now - 2000), devbox.rollout(at=now - 2000), int(now + 7200)
    here.prompt("Here"), there.prompt("There")
    for step in range(5):
        reading(here, 10 + 2 * step, resets_at, now - 1500 + 60 * step)
    for step in range(10):
        there.at = now - 1000 + 60 * step
        reading(there, 20 + 2 * step, resets_at + 1, there.at) if host_has_readings else there.call()
    reading(here, 40, resets_at, now - 100)
    (alone,) = pitboard("status", "--json", "--here")["plan"]
    (meter,) = pitboard("status", "--json")["plan"]
    assert alone["used_elsewhere_percent"] >= 18
    assert (meter["used_percent"], meter["used_elsewhere_percent"]) == (40, 0)
    assert meter["used_by_host_percent"] == {"devbox": pytest.approx(20)}
    assert "~20% on devbox" in pitboard("status")


def test_another_login_has_a_meter_of_its_own(devbox, rollout, pitboard):
    now = time.time()
    reading(rollout(), 10, int(now + 3600), now - 60)
    reading(devbox.rollout(), 70, int(now + 7200), now - 60)
    board = pitboard("status", "--json")
    assert {meter["account"]: meter["used_percent"] for meter in board["plan"]} == {"default": 10, "devbox": 70}
    assert {agent["host"]: agent["account"] for agent in board["sessions"]} == {None: "default", "devbox": "devbox"}


def test_the_board_follows_a_host_over_one_connection_that_takes_the_remote_end_with_it(devbox, server, follow):
    log, following = running(devbox.transcript(), "There"), follow()
    following.until(lambda board: board.agents)
    for context in (70_000, 80_000):
        log.call(input=0, write=0, read=context, at=time.time())
        following.until(lambda board, context=context: board.agents[0].usage.context == context)
    assert (server.folder / "log").read_text().count("Accepted publickey") == 1
    (first,) = server.remote_ends()
    server.cut_connections()
    eventually(lambda: any(agent.is_stale for board in following.boards for agent in board.agents))
    eventually(lambda: not first.is_running() or first.status() == "zombie")
    following.until(lambda board: not board.agents[0].is_stale and not board.notices)
    (second,) = server.remote_ends()
    following.feed.stop()
    eventually(lambda: not second.is_running() or second.status() == "zombie")


def test_hosts_come_and_go_with_the_config(server, machine, configure, follow):
    running((devbox := machine("devbox")).transcript(), "There")
    following = follow()
    following.until(lambda board: not board.agents)
    configure(devbox.config)
    following.until(lambda board: board.agents)
    configure("")
    following.until(lambda board: not board.agents and not board.hosts)
    eventually(lambda: not server.remote_ends())


def test_commands_are_run_by_the_host_of_their_session(devbox, transcript, pitboard):
    ours, theirs = (
        running(transcript(), "Ours, on the web"),
        running(devbox.transcript(cwd="/srv/web"), "Theirs; $(true) \x1b[2J"),
    )
    (ended := devbox.transcript(at=time.time() - 86_400)).call()
    for wanted, log in {
        "api": ours,
        "web": theirs,
        "devbox:Theirs": theirs,
        "Theirs; $(true)": theirs,
        ended.session: ended,
    }.items():
        assert pitboard("show", wanted, "--json")["id"] == log.session
    handoff = pitboard("handoff", theirs.session, "--extract")
    assert "Theirs; $(true)" in handoff
    assert "\x1b" not in handoff
    assert "devbox: No session" in pitboard("show", "devbox:nothing", status=1)
    assert "No session" in pitboard("show", theirs.session, "--here", status=1)
    devbox.command.unlink()
    assert "devbox was not searched" in pitboard("show", theirs.session, status=1)


def test_holding_and_priority_are_kept_by_the_host(devbox, pitboard, agents):
    log = running(devbox.transcript(), "There")
    devbox.run("setup", "--yes")
    assert "is held" in pitboard("hold", log.session[:8])
    assert "low" in pitboard("priority", "devbox:api", "low")
    for (agent,) in (agents(), json.loads(devbox.run("status", "--json"))["sessions"]):
        assert agent["held"]
        assert agent["priority"] == "low"
    assert "devbox: api · There is released" in pitboard("release", "--all")
    assert not agents()[0]["held"]
