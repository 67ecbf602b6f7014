"""All that a game imports. It loads only py_trees and the standard library."""

import os
from functools import partial
from pathlib import Path
from typing import TypeVar

from py_trees.behaviour import Behaviour
from py_trees.trees import BehaviourTree

from btopt.errors import InputError
from btopt.formats.behaviours import Guard, Observe
from btopt.formats.grafting import graft
from btopt.formats.modules import import_file
from btopt.formats.overlay import read_overlay

__all__ = ["Guard", "InputError", "apply", "import_file"]

Root = TypeVar("Root", bound=Behaviour | BehaviourTree)


def apply(root: Root, overlay: str | os.PathLike[str], observe: Observe | None = None) -> Root:
    """Rewrite a freshly built tree in place, as the overlay file says, and return it.

    The game's node objects are kept. Guards read `observe()` if it is given, and else the blackboard.
    A tree that is not the one that was optimised is refused, and left as it is.
    """
    top = root.root if isinstance(root, BehaviourTree) else root
    if not isinstance(top, Behaviour):
        raise InputError(f"apply takes a py_trees root, not {type(root).__name__}. Build the tree first.")
    graft(top, partial(read_overlay, Path(overlay)), observe)
    return root
