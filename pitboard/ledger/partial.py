"""Whether the ledger lacks logs that are still to be read, as during a first scan.

Whatever would keep or announce a conclusion from all history asks here first. The mark is a file, so it outlasts a scan
that is killed, and it goes only when some process has read every log.
"""

import os

from pitboard.support.files import remove
from pitboard.support.home import Home

_MARK = "logs-unread"


def is_partial(home: Home) -> bool:
    return os.path.exists(home.path(_MARK))


def note_partial(home: Home) -> None:
    with open(home.path(_MARK), "w", encoding="utf-8"):
        pass


def note_whole(home: Home) -> None:
    if is_partial(home):
        remove(home.path(_MARK))
