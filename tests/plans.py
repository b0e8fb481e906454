"""A subscriber's history: calls in a transcript, and the readings that a meter with known weights gave for them."""

import math
import random

from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.support.home import Home
from tests.logs import Transcript

INPUT = 4e-6  # Opus 5.6, in dollars per token
WINDOW = 5 * 3600


def use_window(config, began, read_weight, size=20, seed=0, reads=(20_000, 300_000), home=None, **call):
    """Work through 95% of one window, whose size is a weight. Readings are whole percents, and one call late."""
    dice = random.Random(f"{seed} {read_weight}")
    log = Transcript(config, at=began)
    readings, used, read = [], 0, 0
    while used < 95:
        if dice.random() < 0.1 or not read:
            read = dice.choice(reads)
        written = dice.randint(500, 12_000)
        log.call(input=0, read=read, write=written, output=200, **call)
        if not readings or math.floor(used) > readings[-1].percent:
            readings.append(Reading(300, began + WINDOW, math.floor(used), log.at))
        used += 100 * INPUT * (written + 1000 + read_weight * read) / size
        log.at += 10
    spool.leave(home or Home.find(), str(config), "claude", readings=readings)
    return log


def use_windows(config, until, read_weight, windows=2, **options):
    """Work through some windows, of which the last has reset by `until`."""
    for number in range(windows):
        use_window(config, until - (windows - number) * (WINDOW + 600), read_weight, seed=number, **options)
