"""What a hold says of itself, on the board and on the agent's own screen."""

from pitboard.control.pacing.decision import HoldReason
from pitboard.control.pacing.model import DAY_MINUTES
from pitboard.control.pacing.records import Hold
from pitboard.control.rotation.wording import TAG
from pitboard.support import own_command, text

RESUME = f"{TAG} The plan's limit has reset. Carry on with the task that it stopped, and do not repeat finished work."
RELEASE_KEY = "p releases it"
BY_HAND = "by hand, until released"


def _window(hold: Hold) -> str:
    return "today's budget" if hold.minutes == DAY_MINUTES else f"the {text.window(hold.minutes)} window"


def why(hold: Hold) -> str:
    """Return the words that follow "held" in the timeline."""
    window = _window(hold)
    return {
        HoldReason.HAND: "by hand",
        HoldReason.RESERVE: f"to keep the reserve of {window}",
        HoldReason.PACE: f"so that {window} lasts",
        HoldReason.BUDGET: f"because {window} was spent",
        HoldReason.FULL: f"because {window} was full",
        HoldReason.QUEUE: "for its turn after the reset",
        HoldReason.TASK: "at its task's budget",
    }[hold.reason]


def why_and_until(hold: Hold, now: float) -> str:
    """Return the words that follow "held" in a sentence."""
    until = f"until {text.clock(hold.until, now)}"
    window = _window(hold)
    return {
        HoldReason.HAND: BY_HAND,
        HoldReason.RESERVE: f"{until}: the rest of {window} is reserved",
        HoldReason.PACE: f"{until}, so that {window} lasts",
        HoldReason.BUDGET: f"{until}: {window} is spent",
        HoldReason.FULL: f"{until}: {window} is full",
        HoldReason.QUEUE: "for its turn after the reset, a few minutes at most",
        HoldReason.TASK: f"at its budget: the {hold.task_report}",
    }[hold.reason]


def on_own_screen(hold: Hold, now: float) -> str:
    who = "A subagent" if hold.thread else "This agent"
    return f"{who} is held {why_and_until(hold, now)}. {_to_go_on(hold.session)}"


def before_task_hold(report: str, session: str) -> str:
    return f"Pitboard holds this agent at its budget: the {report}. {_to_go_on(session)}"


def over_task_budget(report: str) -> str:
    return f"Over budget: this {report}."


def _to_go_on(session: str) -> str:
    return f"To go on: {own_command.line('release', text.short_id(session))}"


def released(name: str, held_by: HoldReason | None) -> str:
    if not held_by:
        return f"{name} was not held."
    if held_by is HoldReason.HAND:
        return f"{name} is released."
    if held_by is HoldReason.TASK:
        return f"{name} is released, and its task may use one more budget."
    return f"{name} is released, for the rest of its task."
