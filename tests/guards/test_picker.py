"""Switching a terminal's model, against a stand-in for the picker that can misbehave."""

import pytest

from pitboard.control.guards.work_kinds import Choice
from pitboard.control.rotation import rerouting
from pitboard.support.home import Home
from pitboard.terminals.base import View

RULE = "─" * 40
KEYS = "↑/↓ to navigate · s to use this session only · enter to\n save · esc to cancel"
EFFORTS = ["Low", "Medium", "High"]


class Screen:
    def __init__(self, models=("Default", "Opus", "Sonnet"), keys=KEYS):
        self.models, self.keys = models, keys
        self.text, self.open, self.row, self.effort, self.outcome = "", False, 0, 1, None

    def view(self):
        if not self.open:
            return View(f"{RULE}\n❯\xa0{self.text}\n{RULE}\n")
        rows = (f"  {'❯' if n == self.row else ' '} {n + 1}. {name}   about it" for n, name in enumerate(self.models))
        return View("\n".join(["  Select model", *rows, f"  ◐ {EFFORTS[self.effort]} effort ←/→ to adjust", self.keys]))

    def paste(self, text):
        self.text += text

    def press(self, key):
        if not self.open:
            assert (key, self.text) == ("\r", "/model")
            self.text, self.open = "", True
        elif key == "\x1b[B":
            self.row = (self.row + 1) % len(self.models)
        elif key in ("\x1b[C", "\x1b[D"):
            self.effort = (self.effort + (1 if key == "\x1b[C" else -1)) % len(EFFORTS)
        else:
            self.open = False
            self.outcome = {"s": (self.models[self.row], EFFORTS[self.effort]), "\x1b": "cancelled"}[key]


@pytest.fixture
def switch(session, monkeypatch, agents, faults):
    def run(screen, model, effort):
        agent = session()
        agent.log.call()
        agent.hook("SessionStart", source="startup")
        agent.register("idle")
        monkeypatch.setattr(rerouting, "_wanted", lambda *_: Choice("planning", model, effort))
        monkeypatch.setattr(rerouting, "_SETTLE_SECONDS", 0)
        monkeypatch.setattr(rerouting, "_PATIENCE_SECONDS", 0.2)
        monkeypatch.setattr("pitboard.control.rotation.clearing._REDRAW_SECONDS", 0.2)
        seat = rerouting.seats.load(Home.find(), agent.process.pid)
        rerouting.route(Home.find(), seat, screen, "handoff.md", agent.log.session)
        assert faults() == ""
        return screen.outcome, agents()[0]["notes"][0]

    return run


def test_it_picks_for_this_session_only(switch):
    assert switch(Screen(), "sonnet", "low") == (("Sonnet", "Low"), "routed to Sonnet at low effort for planning")


@pytest.mark.parametrize(
    ("screen", "effort", "reason"),
    [
        ({"models": ("Default", "Opus")}, "high", "the model picker does not offer it"),
        ({}, "max", "the model picker does not offer that effort"),
        ({"keys": "Enter to confirm · Esc to cancel"}, "high", "this Claude Code cannot switch for one session"),
    ],
)
def test_it_backs_out_and_says_why(switch, screen, effort, reason):
    assert switch(Screen(**screen), "sonnet", effort) == (
        "cancelled",
        f"not routed to Sonnet at {effort} effort: {reason}",
    )
