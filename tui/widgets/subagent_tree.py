"""A session's subagents under whoever launched them."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.text import Text
from textual.widgets import Tree

from pitboard.board.detail import Child
from pitboard.support import text


class SubagentTree(Tree[None], can_focus=False):
    def __init__(self) -> None:
        super().__init__("")
        self.show_root, self.guide_depth, self.display = False, 3, False
        self._shown: Sequence[Child] = ()

    def show(self, children: Sequence[Child]) -> None:
        """They come depth first."""
        if children == self._shown:
            return
        self._shown, self.display = children, bool(children)
        parents = [self.clear().root]
        for child, following in zip_longest(children, children[1:]):
            label = Text.assemble(
                ("○ " if child.finished else "● ", "cyan"),
                f"{text.one_line(child.type, 30)} ",
                (text.one_line(child.description, 40), "dim"),
                f"  {child.spend.cost_text}",
                (f" in {text.count(child.spend.model_calls, 'call')}", "dim"),
            )
            has_children = following is not None and following.depth > child.depth
            parents[child.depth + 1 :] = [parents[child.depth].add(label, expand=True, allow_expand=has_children)]
