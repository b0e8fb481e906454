"""Claude Code's settings files, and the variables that Pitboard wants in them."""

import json
import os
from contextlib import suppress

from pitboard.parsers.base import Json
from pitboard.providers.claude import entries
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError

_LARGEST = 8 << 20


def file_in(root: str) -> str:
    return os.path.join(root, "settings.json")


def read(path: str) -> Json:
    try:
        if os.path.getsize(path) > _LARGEST:
            raise ValueError("it is over 8 MiB")
        with open(path, encoding="utf-8-sig") as file:
            settings = json.loads(file.read().strip() or "{}")
        if fault := entries.shape_fault(settings):
            raise ValueError(fault)
    except FileNotFoundError:
        return {}
    except (ValueError, OSError, RecursionError) as error:
        raise PitboardError(
            f"{path} was left untouched, because it does not parse as settings: {error}. Mend it first."
        ) from None
    return dict(settings)


def is_set_up(root: str) -> bool:
    with suppress(PitboardError):
        return entries.installed_hooks(read(file_in(root))).keys() >= entries.EVENTS.keys()
    return False


def dump(settings: Json) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def output_environment(config: Config) -> dict[str, str]:
    """No hook can replace a failing command's output, so Claude Code has to bound that itself."""
    output = config.guards.output
    return {"BASH_MAX_OUTPUT_LENGTH": str(output.limit_chars)} if output.enabled else {}
