"""Which parts of a tree the user lets us change."""

from collections.abc import Iterable
from dataclasses import dataclass

from btopt.errors import InputError, suggest
from btopt.tree.branches import branches, has_action
from btopt.tree.nodes import Node, Position


@dataclass(frozen=True)
class EditScope:
    """Positions are those of the input tree."""

    kept: frozenset[Position] = frozenset()
    only: frozenset[Position] = frozenset({()})
    anchored: frozenset[Position] = frozenset()
    """The pinned branches and all that contain one: none of these changes places with a sibling."""

    def pins(self, position: Position | None) -> bool:
        return position is not None and _within(position, self.kept)

    def allows(self, position: Position) -> bool:
        return _within(position, self.only) and not self.pins(position)

    def holds_pin(self, position: Position) -> bool:
        """Whether anything at or under `position` is pinned."""
        return self.pins(position) or any(kept[: len(position)] == position for kept in self.kept)


def scope_of(root: Node, keep: Iterable[str] = (), only: Iterable[str] = ()) -> EditScope:
    """Naming an action, or a part of a body, names the branch that it is in."""
    starts = [position for position, _ in branches(root)]

    def widened(position: Position) -> Position:
        if not has_action(root.at(position)) or any(_within(start, [position]) for start in starts):
            return position
        return max((start for start in starts if _within(position, [start])), key=len, default=position)

    kept, chosen = (
        frozenset(widened(position) for word in words for position in find(root, word))
        for words in (keep, only)
    )
    pinned = [position for position in kept if has_action(root.at(position))]
    anchored = frozenset(position[:depth] for position in pinned for depth in range(len(position) + 1))
    return EditScope(kept, chosen or frozenset({()}), anchored)


def find(root: Node, word: str) -> list[Position]:
    """The nodes with this name, or else with this type, signature or test, or at a position such as 2.1."""
    nodes = list(root.walk())
    found = [position for position, node in nodes if node.name == word] or [
        position
        for position, node in nodes
        if word in (node.type, node.signature, ".".join(str(index + 1) for index in position))
        or word.replace(" ", "") == node.label.replace(" ", "")
    ]
    if not found or not word:
        known = [name for _, node in nodes for name in (node.label, node.type)]
        raise InputError(f"the tree has no node '{word}'.{suggest(word, known)}")
    return found


def _within(position: Position, parts: Iterable[Position]) -> bool:
    return any(position[: len(part)] == part for part in parts)
