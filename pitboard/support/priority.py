"""Who waits first when the plan is short. Apart from the config, which most hooks never import."""

from enum import StrEnum


class Priority(StrEnum):
    """In order."""

    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"
