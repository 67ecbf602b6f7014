"""What the rest of btopt sees of a user's tree, whatever its format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path

from btopt.errors import InputError, Location
from btopt.tree.nodes import Node, Tree

MAX_NODES = 50_000
MAX_DEPTH = 128


class Document(ABC):
    """A tree, and the source that it was read from."""

    tree: Tree
    """The main tree, with subtree calls expanded and each node's `origin` set to its position.

    Asking for it is an InputError if there is none, or if it has `faults`. To look at any file,
    use `main` and `trees`, which never fail.
    """
    main: Tree | None
    """The same tree, or None if a file has several and names none."""
    trees: tuple[Tree, ...]
    """The main file's own trees, in its order, or only the one that the user picked."""
    node_count: int
    """The node elements in the main file's trees, with subtree calls not expanded."""
    path: Path | None
    """The main file. None for objects that were handed to the API."""
    inputs: tuple[Path, ...]
    """Every file that was read."""
    takes_scripts: bool = True
    """False for BehaviorTree.CPP's format 3, which has no way to write a guard."""
    ambiguous_scripts: tuple[tuple[Location, str], ...] = ()
    """The scripts that BehaviorTree.CPP reads in one way before 4.9, and in another since."""
    missing_includes: tuple[tuple[Location, str], ...] = ()
    """The included paths that lead to no file."""
    faults: tuple[InputError, ...] = ()
    """What the engine would refuse to load, though it can be shown: a bad script or child count."""

    @abstractmethod
    def rewritten(self, root: Node) -> Document:
        """The source edited to hold `root`, and read back.

        A node with an `origin` is that node of this document, wherever and however often it now
        stands; its children, `test`, `guards`, `ports` and `memory` may differ. A node with none is new.
        """

    @abstractmethod
    def files(self, folder: Path) -> dict[Path, bytes]:
        """What to write so that the tree works from `folder`. The tree's own file comes first."""
