"""What a method proposes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from btopt.tree.nodes import Node, Position


@dataclass(frozen=True, eq=False)
class Candidate:
    """A rewrite of the input, with what its method can tell of it."""

    root: Node
    protects_every_state: bool = False
    """Whether the method promises that it is no worse than the input in any possible state."""
    branch_values: Mapping[Position, float] | None = None
    """What the input's branches were sorted by, if that is not their max Q."""
    curve: tuple[tuple[int, float], ...] = ()
    """The best return that was found for each number of tests, or of edits, where that is a gain."""
    edits: tuple[tuple[str, float], ...] = ()
    """Each edit as a sentence, with what it adds to those before it."""
    unused: tuple[str, ...] = ()
    """The branches that a rebuilt tree does without."""
    remark: str = ""
    """Why the method could do nothing, where the verdict would not tell."""
    neighbours: Callable[[], list[Candidate]] = list
    """Gives its small variations, which are tried if it wins."""
