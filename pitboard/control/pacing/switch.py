"""Turning pacing on and off at a key press."""

from pitboard.control import settings
from pitboard.support import config
from pitboard.support.config_editing import plan_edit
from pitboard.support.home import Home


def switch_pacing(home: Home) -> str:
    """Turn `plan.pace` the other way in the config, and return what to tell the user."""
    plan = config.load(home.config_file).plan
    settings.save(home, plan_edit(home.config_file, {"plan.pace": not plan.pace}))
    if not plan.pace:
        return "Pacing is on: when the plan would run out, agents wait, except the one that you are waiting for."
    if plan.reserve:
        return f"Pacing is off. The last {plan.reserve:.0%} of each window is still reserved, by plan.reserve."
    return "Pacing is off."
