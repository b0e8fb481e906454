"""Sparing a hook the config's parser, which takes 9 ms to import and run, while the feature that it asks about is off.

A feature can be on only if the file holds one of its words. tests/test_config.py fails if a key is missing here.
"""

from enum import Enum
from typing import TYPE_CHECKING

from pitboard.support.home import Home

if TYPE_CHECKING:
    from pitboard.support.config import Config

_MOST_READ = 1 << 20


class Feature(Enum):
    AUTOMATIC_ROTATION = (b"rotate",)
    GUARDS = (b"guards",)
    PACING = (b"pace", b"reserve", b"usd_per_day", b"resume")
    TASK_BUDGET = (b"task_",)


def config_for(home: Home, feature: Feature) -> "Config | None":
    """Return the config, or None if the file cannot have turned the feature on. Raises PitboardError."""
    try:
        with open(home.config_file, "rb") as file:
            content = file.read(_MOST_READ)
    except OSError:
        return None
    if not any(word in content for word in feature.value):
        return None
    from pitboard.support import config

    return config.load(home.config_file)
