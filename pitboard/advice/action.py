"""An action that `why` offers."""

from typing import Any, NamedTuple

from pitboard.parsers.base import Json


class Action(NamedTuple):
    id: str
    text: str  # in Pitboard's own words, since the timeline keeps it
    trade: str  # what the user gives up for it
    saves: float | None  # the part of the period's use; None for one that spreads the use and saves none
    settings: dict[str, Json]  # what to merge into each file
    notes: tuple[str, ...] = ()  # for the preview

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, "text": self.text, "saves": self.saves, "trades": self.trade}


def nested(values: dict[str, Any]) -> Json:
    """Return a setting from values by dotted key."""
    setting: Json = {}
    for key, value in values.items():
        *tables, name = key.split(".")
        inner = setting
        for table in tables:
            inner = inner.setdefault(table, {})
        inner[name] = value
    return setting
