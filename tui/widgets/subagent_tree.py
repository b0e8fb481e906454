"""A session's subagents under whoever launched them."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.text import Text
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from pitboard.session.detail import Child
from pitboard.support import text


class SubagentTree(Tree[None], can_focus=False):
    def __init__(self) -> None:
        super().__init__("")
        self.show_root, self.guide_depth, self.display = False, 3, False
        self._shown: Sequence[Child] = ()
        self._rows: list[TreeNode[None]] = []

    def show(self, children: Sequence[Child]) -> None:
        """Show the subagents, which come depth first."""
        before, self._shown, self.display = self._shown, children, bool(children)
        if [child.depth for child in children] == [child.depth for child in before]:
            for node, old, new in zip(self._rows, before, children, strict=True):
                if old != new:
                    node.set_label(_label(new))
            return
        parents, self._rows = [self.clear().root], []
        for child, following in zip_longest(children, children[1:]):
            has_children = following is not None and following.depth > child.depth
            self._rows.append(parents[child.depth].add(_label(child), expand=True, allow_expand=has_children))
            parents[child.depth + 1 :] = self._rows[-1:]


def _label(child: Child) -> Text:
    return Text.assemble(
        ("○ " if child.finished else "● ", "cyan"),
        f"{text.one_line(child.type, 30)} ",
        (text.one_line(child.description, 40), "dim"),
        f"  {child.spend.cost_text}",
        (f" in {text.count(child.spend.model_calls, 'call')}", "dim"),
    )
