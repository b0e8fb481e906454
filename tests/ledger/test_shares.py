"""The processes of a scan take each log once between them."""

import random

import pytest

from pitboard.ledger.intake.ingest import Job, unread_in
from pitboard.ledger.intake.question import Question
from pitboard.ledger.intake.shares import Batches, Share
from pitboard.ledger.logs.sources import LogFile, Source


def job(name, size):
    return Job(LogFile(name, Source("/logs", "/", "claude"), size, 0, 0), None)


@pytest.mark.parametrize("seed", range(8))
def test_each_log_is_taken_once(seed):
    dice = random.Random(seed)
    sizes = [0, 1, 5000, 10**9]
    to_read = [job(f"r{n}", dice.choice(sizes)) for n in range(dice.choice([0, 1, 900]))]
    to_survey = [job(f"s{n}", dice.choice(sizes)) for n in range(dice.choice([0, 1, 900]))]
    batches = Batches.of(to_read, to_survey, Question(0))
    read, surveyed = [], []

    def process(share):
        for batch in share.to_read():
            yield read.extend(batch.jobs)
        for each in share.to_survey():
            yield surveyed.append(each)

    with batches.queued() as queue:
        running = [process(Share(batches, queue)) for _ in range(3)]
        while running:
            if next(one := dice.choice(running), "ended") == "ended":
                running.remove(one)
    assert (sorted(read), sorted(surveyed)) == (sorted(to_read), sorted(to_survey))


def test_the_newest_logs_come_first_and_a_large_one_is_not_left_to_the_end():
    jobs = [job(str(n), 1000) for n in range(400)] + [job("large", 100_000)]
    batches = Batches.of(jobs).to_read
    assert batches[0].jobs[0] == jobs[0]
    (large,) = [batch for batch in batches if jobs[-1] in batch.jobs]
    assert unread_in(jobs) - large.start > 3 * 100_000
