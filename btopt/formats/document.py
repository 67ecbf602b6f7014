"""What the rest of btopt sees of a user's tree, whatever its format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path

from btopt.tree.nodes import Node, Tree


class Document(ABC):
    """A tree, and the source that it was read from."""

    tree: Tree
    """The main tree, with subtree calls expanded and each node's `origin` set to its position."""
    path: Path | None
    """The main file. None for objects that were handed to the API."""
    inputs: tuple[Path, ...]
    """Every file that was read."""
    takes_scripts: bool = True
    """False for BehaviorTree.CPP's format 3, which has no way to write a guard."""

    @abstractmethod
    def rewritten(self, root: Node) -> Document:
        """The source edited to hold `root`, and read back.

        A node with an `origin` is that node of this document, wherever and however often it now
        stands; its children, `test`, `guards`, `ports` and `memory` may differ. A node with none is new.
        """

    @abstractmethod
    def files(self, folder: Path) -> dict[Path, bytes]:
        """What to write so that the tree works from `folder`. The tree's own file comes first."""
