"""The arithmetic of rotating, in dollars or in weight, as the rates are. docs/counting.md derives it."""

import math
from typing import NamedTuple

from pitboard.support.config import RotationSettings
from pitboard.usage.prices import Rates

TYPICAL_START = 27_000  # the median first call of published sessions
LARGEST_FRESH_START = 100_000  # A larger first call was a resume or a pasted document.
DIALOGUE_SHARE = 0.035  # of what published conversations grew by: see benchmarks/README.md
LARGEST_DIALOGUE = 15_000  # tokens, which is the room that handoff/dialogue.py gives it


class Payback(NamedTuple):
    context: int
    restart: int  # the fresh conversation's size once it is back at work
    cost: float  # of one rotation, with a handoff that the agent writes while its cache is warm
    saving: float  # on each later call
    restarting: float = 0  # the part of the cost that caches the fresh conversation; all of it if extracted
    rewriting: float = 0  # what the next call of the old conversation pays in addition if its cache has gone cold
    cold_call: float = 0  # all that such a call pays for its prompt
    fresh_call: float = 0  # what the first call of the fresh conversation pays for its prompt

    @property
    def calls(self) -> int | None:
        """Return how many more calls make up for the rotation, or None if no number would."""
        return math.ceil(self.cost / self.saving) if self.saving > 0 else None

    def gain(self, calls: int) -> float:
        """Return what it saves over that many calls, less its own cost."""
        return self.saving * calls - self.cost


def fresh_start(start_context: int | None) -> int:
    """Return the fixed start that a session's first call shows, or a typical one if that call is no guide."""
    if start_context and start_context <= LARGEST_FRESH_START:
        return start_context
    return TYPICAL_START


def restart_size(start_context: int | None, assume: RotationSettings) -> int:
    """Return a fresh conversation's size: the fixed start, the handoff, and what the agent reads again."""
    return fresh_start(start_context) + assume.handoff_tokens + assume.reread_tokens


def with_dialogue(restart: int, context: int) -> int:
    """Return a restart's size with the prompts and replies of that context, which stay or are read from the handoff."""
    if context <= restart:
        return restart
    dialogue = round((context - restart) * DIALOGUE_SHARE)
    return restart + (dialogue if dialogue < LARGEST_DIALOGUE else LARGEST_DIALOGUE)


def payback(old: Rates, fresh: Rates, context: int, restart: int, long_cache: bool, handoff_tokens: int) -> Payback:
    """Return what a rotation costs and saves. The fresh conversation has its own rates, as its tier may be lower."""
    reading_old = context * old.read
    writing_old = context * old.write(long_cache)
    reading_fresh = restart * fresh.read
    writing_fresh = restart * fresh.write(long_cache)
    return Payback(
        context=context,
        restart=restart,
        cost=reading_old + handoff_tokens * old.output + writing_fresh - reading_fresh,
        saving=reading_old - reading_fresh,
        restarting=writing_fresh - reading_fresh,
        rewriting=writing_old - reading_old,
        cold_call=writing_old,
        fresh_call=writing_fresh,
    )
