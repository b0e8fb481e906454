"""A refresh that reads only what changed shows what a fresh start would."""

import random
import time

import pytest

from pitboard.board.snapshot import Snapshots
from pitboard.ledger.read import changes, queries
from pitboard.ledger.workspace import Workspace
from pitboard.session.detail import DetailFollower, detail
from pitboard.usage.spend import Spend
from tests.logs import use


def rounded(value):
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, Spend):
        return rounded(value.as_json())
    if isinstance(value, queries.SessionRow):
        return value.id
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return [rounded(item) for item in value] if isinstance(value, list | tuple) else value


class Work:
    """One session's random doings, with all the ways in which a stored call can change."""

    def __init__(self, dice, transcript):
        self.dice, self.transcript, self.log = dice, transcript, transcript(at=time.time() - 1500)
        self.children = [self.log.subagent(name, "Explore") for name in "ab"]
        self.calls, self.running = [], []
        self.call()

    def call(self):
        dice = self.dice
        while self.running:
            self.result()
        self.running = [use("Read", file_path=f"/{dice.random()}") for _ in range(dice.randrange(3))]
        options = {
            "model": dice.choice(["claude-opus-5-6", "claude-opus-9", "unknown-model"]),
            "read": dice.choice([0, 20_000, 250_000]),
            "write": dice.choice([0, 30_000]),
            "usage": {"server_tool_use": {"web_search_requests": dice.randrange(2)}},
        }
        self.calls.append(self.log.call(*self.running, output=dice.randrange(999), stop=None, **options))

    def result(self):
        if self.running:
            self.log.result(self.running.pop(), "x" * self.dice.randrange(1, 9999))

    def amend(self):
        record = self.dice.choice([self.calls[-1], self.dice.choice(self.calls)])
        record["message"]["usage"]["output_tokens"] += 1000
        self.log.write(record | {"message": record["message"] | {"stop_reason": "end_turn", "content": []}})

    def subagent(self):
        self.dice.choice(self.children).call(use("Read"), output=self.dice.randrange(99_999))

    def compact(self):
        self.log.compact()

    def lose_a_call_to_its_true_owner(self):
        message = self.dice.choice(self.calls)["message"]
        self.transcript(at=time.time() - 1600).call(id=message["id"], model=message["model"])


@pytest.mark.parametrize("seed", range(4))
def test_every_refresh_equals_a_fresh_start(seed, transcript, workspace, monkeypatch):
    monkeypatch.setattr(changes, "_MOST_CHANGES", 2000 if seed else 2)
    monkeypatch.setattr("pitboard.board.guard_notes._SLOW_SECONDS", 99)
    monkeypatch.setattr("pitboard.board.snapshot._REUSE_PER_SECOND", 1e9)
    dice, now = random.Random(seed), time.time()
    work, ours, other = Work(dice, transcript), workspace(), workspace()
    ours.clock = lambda: now
    snapshots, follower = Snapshots(ours), DetailFollower(work.log.session)
    steps = [work.call, work.subagent, work.result] * 3 + [work.amend, work.compact, work.lose_a_call_to_its_true_owner]
    for _ in range(30):
        for step in dice.choices(steps, k=dice.randrange(4)):
            step()
            dice.choice([ours, other]).refresh()
        now += dice.choice([0, 0, 0, 25])
        if dice.random() < 0.8:
            snapshots.expect_only_ledger_changes()
        assert rounded(snapshots.board(-1).as_json()) == rounded(Snapshots(ours).board(-1).as_json())
        assert rounded(follower.refresh(ours)) == rounded(detail(ours, work.log.session))


def test_a_call_that_takes_the_place_of_a_removed_one_is_noticed(transcript, workspace):
    log, follower = transcript(), changes.CallFollower()
    log.call(id="old")
    ours = workspace()
    follower.take(ours.ledger)
    ours.ledger.execute("DELETE FROM calls")
    log.call(id="new")
    removed, added = follower.take(ours.refresh().ledger)
    assert ([call.id for call in removed], [call.id for call in added]) == (["old"], ["new"])


def test_the_notes_on_amended_calls_do_not_pile_up(transcript, workspace):
    transcript().call()
    ledger = workspace().ledger
    ledger.executescript("BEGIN;" + "UPDATE calls SET output = output + 1;" * 6000 + "COMMIT")
    assert changes._MOST_CHANGES < ledger.execute("SELECT count(*) FROM former_calls").fetchone()[0] < 5000


def test_a_detached_ledger_is_followed_too(transcript, claude):
    log = transcript()
    log.call()
    ours, follower = Workspace.open([str(claude)]).refresh(), DetailFollower(log.session)
    first = follower.refresh(ours)
    log.call()
    assert (len(first.calls), len(follower.refresh(ours.refresh()).calls)) == (1, 2)


def test_status_of_one_provider_shows_only_its_burn(transcript, rollout, pitboard):
    transcript().call(output=1_000_000)
    log = rollout()
    log.prompt("Search")
    log.call()
    both, claude, codex = (
        pitboard("status", "--json", *only)["burn"] for only in ([], ["--agent=claude"], ["--agent=codex"])
    )
    assert 0 < codex["cost_usd_per_hour"] < claude["cost_usd_per_hour"] / 10
    assert codex["tokens_per_hour"] + claude["tokens_per_hour"] == pytest.approx(both["tokens_per_hour"])
