"""JSON files that list hooks by event, in the shape that several providers share."""

import json
import os
from typing import Any

from pitboard.parsers.base import Json
from pitboard.support.errors import PitboardError

_LARGEST = 8 << 20


def read(path: str, content: str, objects: tuple[str, ...] = ()) -> Json:
    """`content` says what the file should hold, and `objects` are its other keys that set-up writes into."""
    try:
        if os.path.getsize(path) > _LARGEST:
            raise ValueError("it is over 8 MiB")
        with open(path, encoding="utf-8-sig") as file:
            found = json.loads(file.read().strip() or "{}")
        if fault := _shape_fault(found, objects):
            raise ValueError(fault)
    except FileNotFoundError:
        return {}
    except (ValueError, OSError, RecursionError) as error:
        raise PitboardError(
            f"{path} was left untouched, because it does not parse as {content}: {error}. Mend it first."
        ) from None
    return dict(found)


def dump(found: Json) -> str:
    return json.dumps(found, indent=2, ensure_ascii=False) + "\n"


def _shape_fault(found: Any, objects: tuple[str, ...]) -> str:
    """What keeps us from editing it safely, or ""."""
    if not isinstance(found, dict):
        return "it does not hold a JSON object"
    if wrong := next((key for key in ("hooks", *objects) if not isinstance(found.get(key, {}), dict)), ""):
        return f'"{wrong}" is not an object'
    for event, groups in found.get("hooks", {}).items():
        if not isinstance(groups, list) or not all(
            isinstance(g, dict) and isinstance(g.get("hooks", []), list) for g in groups
        ):
            return f'"hooks.{event}" is not a list of objects with "hooks" lists'
    return ""
