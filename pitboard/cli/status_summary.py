"""`pitboard status --line`."""

import sys
import time
from contextlib import suppress

from pitboard.board.summary import summary
from pitboard.support import background, config, text
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_INGEST_SECONDS = 90  # an open monitor does the reading, and says so more often than this


def run() -> int:
    home = Home.find()
    try:
        line = summary(home, config.load(home.config_file), time.time())
    except PitboardError as error:
        print(f"pitboard: {text.plain(str(error))}", file=sys.stderr)
        return 1
    sys.stdout.buffer.write(line.encode() + b"\n")
    with suppress(OSError):
        background.ingest_unless_recent(home, _INGEST_SECONDS)
    return 0
