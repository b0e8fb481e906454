"""Showing a change to settings, and making it on a yes."""

from pitboard.advice.changes import Change
from pitboard.cli.common import confirmed
from pitboard.support.text import plain


def offer(change: Change, agreed: bool) -> int:
    """Return the command's status, which is 1 if the user says no."""
    print(plain("\n".join([change.title, *change.notes, "", *change.diff(), ""])))
    if not agreed and not confirmed("Make this change?"):
        print("Nothing was changed.")
        return 1
    print(change.make())
    return 0
