"""Markdown of which only the outline is styled, so that `__init__.py` and `<div>` show as they were written."""

from markdown_it import MarkdownIt
from textual.widgets import Markdown

_RULES = ("heading", "list", "blockquote", "fence", "backticks", "newline")


def outline(text: str = "") -> Markdown:
    return Markdown(text, parser_factory=lambda: MarkdownIt("zero").enable(_RULES), open_links=False)
