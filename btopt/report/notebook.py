"""A tree as a notebook or a Python prompt shows it."""

import re
from dataclasses import dataclass

from btopt.formats.load import load_tree
from btopt.report import drawings, overview, terminal
from btopt.report.cards import Figure


@dataclass(frozen=True, repr=False)
class NotebookTrees:
    """Trees that display as a picture in a notebook, and as an outline at a prompt."""

    figures: list[Figure]

    def _repr_svg_(self) -> str:
        return drawings.drawn_trees(self.figures, "svg").decode()

    def __repr__(self) -> str:
        return re.sub(r"\x1b\[\d+m", "", terminal.outlines(self.figures))


def show(tree: object) -> NotebookTrees:
    """A picture in a notebook, and an outline elsewhere. The tree is a path or py_trees objects."""
    return NotebookTrees(overview.figures(load_tree(tree)))
