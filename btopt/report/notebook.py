"""A tree as a notebook or a Python prompt shows it."""

import re
from dataclasses import dataclass

from btopt.formats.document import Document
from btopt.formats.load import load_tree
from btopt.report import overview, terminal


@dataclass(frozen=True, repr=False)
class Shown:
    document: Document

    def _repr_svg_(self) -> str:
        return overview.svg(self.document)

    def __repr__(self) -> str:
        figures = overview.figures(self.document)
        return re.sub(r"\x1b\[\d+m", "", terminal.outlines(figures))


def show(tree: object) -> Shown:
    """A picture in a notebook, and an outline elsewhere. The tree is a path or py_trees objects."""
    return Shown(load_tree(tree))
