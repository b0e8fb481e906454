"""A definition's frontmatter, once its provider has parsed it."""

import re
from dataclasses import dataclass, field

from pitboard.support.text import plain

_LIST_ITEM = re.compile(r"(?:\([^()]*\)|\{[^{}]*\}|[^,\s])+")


@dataclass(frozen=True)
class Frontmatter:
    values: dict[str, object] = field(default_factory=dict)
    source: str = ""  # the block with its dashes; empty when the file has none
    error: str = ""
    error_line: int = 1

    def text(self, key: str) -> str:
        value = self.values.get(key)
        return plain(value).strip() if isinstance(value, str) else ""

    def is_on(self, key: str) -> bool:
        return self.text(key).lower() == "true"

    def names(self, key: str) -> list[str]:
        """Return the names in a YAML list, or one string of names between commas or spaces."""
        value = self.values.get(key)
        entries = value if isinstance(value, list) else [value]
        return [name for entry in entries if isinstance(entry, str) for name in _LIST_ITEM.findall(plain(entry))]

    def line(self, key: str) -> int:
        lines = enumerate(self.source.split("\n"), 1)
        return next((number for number, line in lines if line.startswith(f"{key}:")), 1)

    @property
    def ends_mid_line(self) -> bool:
        return bool(self.source) and not self.source.endswith("\n---")
