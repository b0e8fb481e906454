"""Checking that Pitboard is not mixed up with the account switcher that has the same name."""

import os
from collections.abc import Iterator

from pitboard.providers.verdicts import OK, WARNING, Verdict
from pitboard.support import own_command
from pitboard.support.home import Home

_ITS_INDEX = "state.json"  # The switcher lists its accounts there, and Pitboard has no such file.


def verdicts(home: Home) -> Iterator[Verdict]:
    found = own_command.on_path()
    others = own_command.namesakes()
    if not found:
        yield Verdict("command", OK, f"It is not on PATH, so type {own_command.line()}")
    elif found[0] in others:
        cure = f"Type {own_command.line()} instead, or put its folder first on PATH. Hooks are not affected."
        yield Verdict("command", WARNING, f"The pitboard on PATH, {found[0]}, is not this program.", cure)
    elif others:
        yield Verdict("command", OK, f"{found[0]} comes before {others[0]}, which is another program.")
    else:
        yield Verdict("command", OK, found[0])
    if os.environ.get("PITBOARD_HOME") and (others or os.path.exists(home.path(_ITS_INDEX))):
        message = (
            "The account switcher that is also called pitboard reads PITBOARD_HOME too. "
            f"Its uninstall command deletes that folder, {home.state}, with your history and handoffs."
        )
        cure = "Give each its own folder: set PITBOARD_HOME in an alias for one of them, and then run `pitboard setup`."
        yield Verdict("shared folder", WARNING, message, cure)
