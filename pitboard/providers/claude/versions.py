"""What each version of Claude Code can do for Pitboard, and which version set-up must fit.

Each number is the first release on npm that has the event or the feature.
"""

import glob
from typing import NamedTuple

from pitboard.parsers.base import string
from pitboard.providers import versions
from pitboard.providers.versions import SeenVersion, is_older

TESTED_VERSION = "2.1.358"
FIRST_WITH_WAKING_HOOKS = "2.1.69"  # older ones would wait for such a hook, which can last for days
FIRST_WITH_PLUGINS = "2.1.327"  # the oldest seen to run ours; 2.1.301 refuses it
_FIRST_WITH_EVENT = {
    "PreToolUse": "1.0.38",
    "PostToolUse": "1.0.38",
    "Notification": "1.0.38",
    "Stop": "1.0.38",
    "UserPromptSubmit": "1.0.53",
    "SessionStart": "1.0.62",
    "SessionEnd": "1.0.85",
    "PermissionRequest": "2.0.45",
    "PostToolUseFailure": "2.0.56",
    "StopFailure": "2.1.78",
    "FileChanged": "2.1.83",
    "PostToolBatch": "2.1.118",
    "PostModelSwitch": "2.1.251",
}


class Feature(NamedTuple):
    first_version: str
    words: str  # completes "so it lacks"
    event: str = ""  # the hook that it needs, which no version gets while an older one shares the settings


FEATURES = (
    Feature(_FIRST_WITH_EVENT["SessionEnd"], "the agent's own word on its state", "SessionEnd"),
    Feature(_FIRST_WITH_EVENT["PermissionRequest"], "alerts for permission requests", "PermissionRequest"),
    Feature(_FIRST_WITH_EVENT["StopFailure"], "alerts for errors, and resuming after a limit", "StopFailure"),
    Feature("2.1.80", "the plan meter"),
    Feature(_FIRST_WITH_EVENT["FileChanged"], "waking an idle agent for a rotation by typing", "FileChanged"),
    Feature(_FIRST_WITH_EVENT["PostToolBatch"], "holds and automatic rotation in mid-task", "PostToolBatch"),
    Feature("2.1.121", "bounded tool output"),
    Feature("2.1.213", "rotation"),
    Feature(_FIRST_WITH_EVENT["PostModelSwitch"], "routing that heeds a model you pick", "PostModelSwitch"),
    Feature(FIRST_WITH_PLUGINS, "the plugin, for rotation in place"),
)


def knows(version: str, event: str) -> bool:
    """Return whether that version accepts a hook for the event. One that it does not know can void the settings."""
    return not is_older(version, _FIRST_WITH_EVENT.get(event, TESTED_VERSION))


def to_fit(root: str) -> SeenVersion:
    """Return the oldest version that reads this home folder's settings. An IDE can bring a copy of its own."""
    logs = glob.iglob(f"{glob.escape(root)}/projects/*/*.jsonl")
    seen = versions.in_use("claude", logs, lambda record: string(record.get("version")))
    return seen[0] if seen else SeenVersion(TESTED_VERSION, "that Pitboard was tested with")


def what_is_missing(version: SeenVersion) -> str:
    """Return sentences on what that version cannot do and why, or "" if it can do everything."""
    lacking = []
    for feature in FEATURES:
        if is_older(version.number, feature.first_version):
            needs = f"the {feature.event} hook, from" if feature.event else "from"
            lacking.append(f"{feature.words} ({needs} {feature.first_version})")
    if not lacking:
        return ""
    return (
        f"The oldest Claude Code in use is {version.number}, {version.where}. It would refuse hooks that it does not "
        f"know, so those are left out. It lacks {'; '.join(lacking)}."
    )


def cure_for(version: SeenVersion) -> str:
    if version.where == versions.ON_PATH:
        return "Run `claude update`, and then `pitboard setup` once its last log is two weeks old."
    return "Update that copy, which may be an IDE's, and run `pitboard setup` once its last log is two weeks old."
