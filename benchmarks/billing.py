"""Bills a mock request by its real size and its cached prefix, by the Messages API's published rules."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from tests.rig.mock_api import Reply, Request

BYTES_PER_TOKEN = 2.7
_LOOK_BACK = 20  # blocks before a breakpoint at which the API looks for an entry
_SMALLEST_ENTRY = 512


def _blocks(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """In the order in which they are cached."""
    yield from body.get("tools", ())
    for part in ({"role": "system", "content": body.get("system", [])}, *body["messages"]):
        content = part["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            yield block | {"role": part["role"]}


def _encoded(block: dict[str, Any]) -> bytes:
    return json.dumps(
        {k: v for k, v in block.items() if k != "cache_control"}, sort_keys=True, ensure_ascii=False
    ).encode()


class PrefixCache:
    """Entries are written at breakpoints, belong to one model, and never expire: a scripted run has no pauses."""

    def __init__(self) -> None:
        self._entries: set[bytes] = set()

    def bill(self, request: Request, reply: Reply) -> dict[str, Any]:
        digest, size = hashlib.sha256(request.model.encode()), 0
        prefixes: list[tuple[bytes, int]] = []
        breakpoints, lifetime = [], "5m"
        for block in _blocks(request.body):
            digest.update(data := _encoded(block))
            size += len(data)
            prefixes.append((digest.digest(), round(size / BYTES_PER_TOKEN)))
            if "cache_control" in block and prefixes[-1][1] >= _SMALLEST_ENTRY:
                breakpoints.append(len(prefixes))
                lifetime = block["cache_control"].get("ttl", "5m")
        looked_at = (prefix for end in breakpoints for prefix in prefixes[max(0, end - _LOOK_BACK) : end])
        read = max((tokens for key, tokens in looked_at if key in self._entries), default=0)
        cached = prefixes[breakpoints[-1] - 1][1] if breakpoints else 0
        self._entries.update(prefixes[end - 1][0] for end in breakpoints)
        written = {f"ephemeral_{ttl}_input_tokens": (cached - read) * (ttl == lifetime) for ttl in ("5m", "1h")}
        return {
            "input_tokens": prefixes[-1][1] - cached,
            "output_tokens": round(sum(len(_encoded(block)) for block in reply.blocks) / BYTES_PER_TOKEN),
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": written,
        }
