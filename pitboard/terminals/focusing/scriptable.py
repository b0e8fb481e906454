"""Focusing a tab of Terminal.app, iTerm2 or Ghostty by its tty, through their scripting dictionaries.

The scripts are constants, and the tty is their argument. They are in JavaScript, which looks terms up as it runs, so a
Ghostty that lacks `tty` can be told from one that does not answer.
"""

from typing import NamedTuple

from pitboard.support.errors import PitboardError
from pitboard.support.programs import ask
from pitboard.terminals.seat import Seat

_CONSENT_SECONDS = 60  # The first time, macOS asks the user, and the script waits for the answer.
_NOT_PERMITTED = "-1743"  # This is errAEEventNotPermitted.

_TERMINAL = """
function run([tty]) {
  const app = Application("com.apple.Terminal");
  for (const window of app.windows()) {
    let tabs = [];
    try { tabs = window.tabs() || []; } catch (error) {}  // The settings window has none.
    for (const tab of tabs) {
      if (tab.tty() === tty && tab.processes().length > 0) {  // A finished tab still names its old tty.
        window.miniaturized = false;
        tab.selected = true;
        window.frontmost = true;
        app.activate();
        return "focused";
      }
    }
  }
}
"""
_ITERM = """
function run([tty]) {
  const app = Application("com.googlecode.iterm2");
  for (const window of app.windows()) {
    for (const tab of window.tabs() || []) {
      for (const session of tab.sessions()) {
        if (session.tty() === tty) {
          session.select();
          tab.select();
          window.select();
          app.activate();
          return "focused";
        }
      }
    }
  }
}
"""
_GHOSTTY = """
function run([tty]) {
  const app = Application("com.mitchellh.ghostty");
  for (const terminal of app.terminals()) {
    let its;
    try { its = terminal.tty(); } catch (error) { return "too old"; }
    if (its === tty) {
      app.focus(terminal);
      app.activate();
      return "focused";
    }
  }
}
"""


class _Application(NamedTuple):
    label: str
    script: str


# The keys are the names of processes. iTerm2 starts its shells from a server, whose name ends in "-" and its version.
_APPLICATIONS = {
    "Terminal": _Application("Terminal.app", _TERMINAL),
    "iTerm2": _Application("iTerm2", _ITERM),
    "iTermServer": _Application("iTerm2", _ITERM),
    "ghostty": _Application("Ghostty", _GHOSTTY),
}


def focus(seat: Seat) -> bool:
    """Focus the seat's tab, and say whether that worked. Raise PitboardError for what the user can mend."""
    application = _APPLICATIONS.get(seat.host.name.partition("-")[0])
    if not application or not seat.tty:
        return False
    answer = ask("osascript", "-l", "JavaScript", "-e", application.script, seat.tty, seconds=_CONSENT_SECONDS)
    if _NOT_PERMITTED in answer.errors:
        raise PitboardError(
            f"macOS does not let this terminal control {application.label}.",
            "Allow that in System Settings, under Privacy & Security, Automation.",
        )
    if answer.output.strip() == "too old":
        raise PitboardError("To jump there, upgrade Ghostty to a version after 1.3.1.")
    return answer.output.strip() == "focused"
