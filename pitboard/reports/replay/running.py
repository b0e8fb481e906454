"""Running a simulation over many conversations, on two cores where that pays."""

from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from operator import add

from pitboard.reports.replay.conversation import Conversation
from pitboard.reports.replay.simulation import Difference, Simulation
from pitboard.support import forks


class Runner:
    """Runs simulations over conversations, which go by their index."""

    def __init__(self, conversations: list[Conversation]) -> None:
        self._conversations = conversations
        self._halved: dict[int, tuple[Conversation, Difference]] = {}
        self._helper: Connection | None = None
        self.longest_first = sorted(range(len(conversations)), key=lambda index: -conversations[index].length)

    def run(self, simulation: Simulation) -> list[Difference]:
        """Return what the simulation changes in each conversation."""
        changes = self.run_some(simulation, self.longest_first)
        return [changes[index] for index in range(len(changes))]

    def run_some(self, simulation: Simulation, indexes: list[int]) -> dict[int, Difference]:
        """Return what the simulation changes in these conversations, in the order given."""
        if self._helper:
            try:
                self._helper.send((simulation, indexes[::2]))
                changes = dict.fromkeys(indexes, Difference()) | self._run_here(simulation, indexes[1::2])
                changes.update(zip(indexes[::2], map(Difference._make, self._helper.recv()), strict=True))
                return changes
            except (EOFError, OSError):  # If a fault of ours stopped the helper, it now shows here.
                self._helper = None
        return self._run_here(simulation, indexes)

    def _run_here(self, simulation: Simulation, indexes: list[int]) -> dict[int, Difference]:
        if not simulation.policy.halves_start:
            return {index: simulation.run(self._conversations[index]) for index in indexes}
        changes = {}
        for index in indexes:
            if index not in self._halved:
                self._halved[index] = _halved(self._conversations[index])
            half, alone = self._halved[index]
            changes[index] = Difference(*map(add, alone, simulation.run(half)))
        return changes

    @contextmanager
    def on_two_cores(self) -> Iterator[None]:
        """Let a fork of this process do half of each run."""
        if not forks.would_help(sum(each.length for each in self._conversations)):
            yield
            return
        try:
            with forks.forked(self._help) as self._helper:
                yield
        finally:
            self._helper = None

    def _help(self, parent: Connection) -> None:
        """Answer the parent until it closes its end or dies. This never touches the ledger."""
        while True:
            changes = self._run_here(*parent.recv())
            parent.send([tuple(change) for change in changes.values()])  # Plain tuples are quicker to pickle.


def _halved(whole: Conversation) -> tuple[Conversation, Difference]:
    """Return the conversation with half its fixed start, and what that alone changes."""
    half = whole.with_half_the_start()
    old, new = whole.thread.spend(), half.thread.spend()
    reading = new.cost.cache_read - old.cost.cache_read
    alone = Difference(
        cache_read=new.cache_read - old.cache_read,
        reading=reading,
        other=new.cost.total - old.cost.total - reading,
        fresh=new.fresh - old.fresh,
        cached=new.cached - old.cached,
        weight=whole.plan.of(new) - whole.plan.of(old),
    )
    return half, alone
