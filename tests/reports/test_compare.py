import pytest
from pytest import approx

from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support.home import Home
from tests.logs import iso
from tests.reports.histories import LONG_AGO

LATER = LONG_AGO + 86_400


@pytest.fixture
def compare(pitboard):
    return lambda *arguments: pitboard("compare", "--json", *arguments)


@pytest.fixture
def old_habit(talk):
    """Twelve tasks in one large conversation, and then the first rotation."""
    agent = talk(start=90_000)
    for _ in range(12):
        agent.task(4)
    return agent.rotate(resumes=False)


def fail_tests(agent):
    agent.tool("Bash", failed=True, command="pytest")


def reread(agent):
    agent.tool("Read", file_path="/a.py")


def revert(agent):
    agent.tool("Edit", file_path="/a.py", old_string="one", new_string="two")
    agent.tool("Edit", file_path="/a.py", old_string="two", new_string="one")


def interrupt(agent):
    agent.work(1).log.prompt("[Request interrupted by user]")
    agent.log.prompt("Go on")


def correct(agent):
    agent.call("Done.").log.prompt("No, that's wrong")


def test_halved_with_no_harm(old_habit, compare, prose):
    for _ in range(12):
        old_habit.task(4)
    found = compare()
    before, after = found["sides"]
    assert (found["verdict"]["result"], before["rotations"], after["rotations"]) == ("halved", {}, {"key": 1})
    assert [side["completed_tasks"] for side in found["sides"]] == [12, 12]
    assert (before["calls_per_task"], after["calls_per_task"]) == (approx(49 / 12), 4)  # the handoff is a call
    assert found["verdict"]["cache_read_per_task_ratio"] == after["cache_read_per_task"] / before["cache_read_per_task"]
    assert "over 12 and 12 finished tasks" in prose("compare")


@pytest.mark.parametrize(
    ("harm", "key"),
    [
        (fail_tests, "failed_tests"),
        (reread, "rereads"),
        (revert, "reverted_edits"),
        (interrupt, "interruptions"),
        (correct, "corrections"),
    ],
)
def test_each_sign_of_harm_spoils_the_verdict(old_habit, compare, harm, key):
    for _ in range(12):
        old_habit.log.prompt("Next")
        harm(old_habit)
        old_habit.call("Done.")
    verdict = compare()["verdict"]
    assert (verdict["result"], verdict["harm_rose"]) == ("halved_with_harm", [key])


def test_one_mishap_is_not_a_rise(old_habit, compare):
    for _ in range(12):
        old_habit.task(3)
    fail_tests(old_habit)
    assert compare()["verdict"]["result"] == "halved"


def test_too_little_to_tell(old_habit, compare, prose):
    old_habit.task(4)
    assert compare()["verdict"]["result"] == "too_little"
    assert "There are 12 and 1 finished tasks" in prose("compare")


@pytest.mark.parametrize("recorded", [True, False])
def test_a_task_that_is_rotated_is_still_one_task(talk, compare, recorded):
    agent = talk()
    agent.log.prompt("Do it all")
    for _ in range(3):
        agent = agent.work(5).rotate(recorded=recorded)
    agent.call("Done.")
    side = compare("--split", iso(LATER))["sides"][0]
    assert (side["completed_tasks"], side["calls_per_task"]) == (1, 19)


@pytest.mark.parametrize("in_place", [True, False])
def test_files_read_again_after_a_handoff(talk, compare, in_place):
    agent = talk()
    agent.log.prompt("Do it")
    agent.tool("Read", 500, file_path="/a.py")
    agent = agent.rotate_in_place() if in_place else agent.rotate()
    for name in "/a.py", "/b.py", "/b.py":
        agent.tool("Read", 500, file_path=name)
    harm = compare()["sides"][1]["harm"]
    assert (harm["rereads"], harm["handoff_rereads"], harm["handoff_reread_tokens"]) == (2, 1, 500)


def test_projects_and_periods(talk, compare):
    for cwd, at, calls in (("/dev/api", LONG_AGO, 3), ("/dev/web", LATER, 4)):
        agent = talk(cwd=cwd, at=at)
        for _ in range(10):
            agent.task(calls)
    for choice in (
        ["--projects", "api", "WEB"],
        ["--periods", "..2026-05-28", "2026-05-29"],
        ["--split", "2026-05-29"],
    ):
        found = compare(*choice)
        assert [side["calls_per_task"] for side in found["sides"]] == [3, 4]
        assert found["verdict"]["result"] == "not_halved"
    assert "no rotation is recorded" in compare()["verdict"]["text"]


def test_plan_usage_per_hour_of_work(talk, claude, compare):
    start = LONG_AGO // 300 * 300
    for at, points in ((start, 40), (start + 86_400, 10)):
        talk(at=at).work(1, wait=100).work(11, wait=298)  # a call in each five minutes of an hour
        readings = [Reading(300, at + 9000, 1, at), Reading(300, at + 9000, 1 + points, at + 3600)]
        spool.leave(Home.find(), str(claude), "claude", readings=readings)
    sides = compare("--split", iso(start + 40_000))["sides"]
    assert [side["plan"][0]["percent_per_hour"] for side in sides] == approx([40, 10])


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--projects", "api", "nope"], 1, "No project is named 'nope'"),
        (["--periods", "1d..7d", "1d..now"], 2, "Put the earlier time first"),
        (["--periods", "7d..1d", "1d..now", "--since", "9d"], 2, "gives its own times"),
        (["--split", "9d", "--since", "1d"], 2, "is not between"),
    ],
)
def test_mistakes_name_their_cause(talk, pitboard, arguments, status, cause):
    talk().task(1)
    assert cause in pitboard("compare", *arguments, status=status)
