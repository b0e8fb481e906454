"""Where a provider lets an agent be held, in neutral terms."""

from enum import StrEnum
from typing import NamedTuple

HOLD_FLAG = "--hold"  # of a hook command that is installed with HOLDING_TIMEOUT, and so may wait
NOTICE_FLAG = "--notice"  # of one that runs beside it, and tells the user of its hold
HOLDING_TIMEOUT = 20 * 86_400  # seconds; JavaScript's timers overflow at 24.8 days
HOLD_FOLDER = "holds"
NOTICE_FOLDER = "notices"  # of Pitboard's data: a file for each session that needs that second command


class Pending(StrEnum):
    """What a thread is about to do."""

    CALL = "call"  # a model call
    LAUNCH = "launch"  # start a subagent
    TOOL = "tool"  # run a subagent's tool: the place for holds that would get it aborted before a call


class HoldPoint(NamedTuple):
    step: Pending
    thread: str = ""  # a subagent's id, as its calls have it
    longest: float = HOLDING_TIMEOUT - 60  # seconds that the thread survives here
    id: str = ""  # the same in every hook of one event

    def named_after(self, payload: bytes) -> "HoldPoint":
        from zlib import crc32

        return self._replace(id=f"{crc32(payload):x}")
