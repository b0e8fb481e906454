"""Selecting a window of GNU screen."""

from pitboard.support.errors import PitboardError
from pitboard.support.programs import ask


def focus(session: str, window: str) -> None:
    listing = ask("screen", "-ls", session).output
    if "(attached)" not in listing.lower().replace("multi, ", ""):
        raise PitboardError(f"It is in a screen session that nobody is attached to: screen -r {session} -p {window}")
    answer = ask("screen", "-S", session, "-X", "select", window)
    if answer.output or not answer.worked:
        raise PitboardError(f"screen could not select window {window} of {session}.")
