"""An agent's priority: the user's choice for it, or else its folder's."""

import os

from pitboard.support.config import Plan
from pitboard.support.files import real_path
from pitboard.support.priority import Priority


def priority_of(chosen: Priority | None, plan: Plan, cwd: str) -> Priority:
    """Of the folders that hold `cwd`, the innermost decides."""
    if chosen or not plan.priority or not cwd:
        return chosen or Priority.NORMAL
    inside = os.path.join(os.path.realpath(cwd), "")
    folders = {os.path.join(real_path(folder), ""): priority for folder, priority in plan.priority.items()}
    innermost = max(filter(inside.startswith, folders), key=len, default="")
    return folders.get(innermost, Priority.NORMAL)
