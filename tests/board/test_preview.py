"""The prices that are shown before a rotation."""

import pytest

from pitboard.board.preview import preview
from pitboard.board.snapshot import Snapshots


# A restart is 40k and 5,250 of dialogue, written rather than read: $0.353. The agent's own handoff adds a read of 190k
# and 2k of output: $0.078. Waking it on a cold cache rewrites the 190k: $1.482, which going on would pay too.
@pytest.mark.parametrize(
    ("extracted", "idle_for", "words"),
    [
        (True, 60, "Costs ~$0.35 once, saves ~$0.029 a call: pays back in 13 calls"),
        (False, 60, "Costs ~$0.43 once, saves ~$0.029 a call: pays back in 1"),
        (True, 4000, "Costs ~$0.35 once, saves ~$0.029 a call: pays back at once"),
        (False, 4000, "Costs ~$1.91 once, saves ~$0.029 a call: pays back in 1"),
    ],
)
def test_each_writer_on_a_warm_and_a_cold_cache(transcript, workspace, extracted, idle_for, words):
    log = transcript()
    log.call(input=0, read=0, write=28_000)
    log.call(input=0, read=28_000, write=162_000)
    log.register("idle")
    (agent,) = Snapshots(workspace()).board().agents
    sizes, money = preview(agent, extracted, log.at + idle_for)
    assert sizes == "Context 190k → ~45k." and money.startswith(words)
