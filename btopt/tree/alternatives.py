"""A tree's branches as a reader sees them, which are more than those that a selector chooses among."""

from collections.abc import Container, Iterator

from btopt.tree.branches import has_action, nodes_in
from btopt.tree.nodes import Kind, Node, Position


def alternatives(root: Node) -> Iterator[tuple[Position, Node]]:
    """The children that hold an action, of selectors and conditionals, and those that guard themselves."""
    chooses: dict[Position, bool] = {}
    for position, node in nodes_in(root):
        chooses[position] = node.kind in (Kind.SELECTOR, Kind.CONDITIONAL)
        if position and (chooses[position[:-1]] or node.guards) and has_action(node):
            yield position, node


def enclosing_branch(position: Position, branches: Container[Position]) -> Position | None:
    """The innermost of the branches that holds the node."""
    return next((position[:n] for n in range(len(position), 0, -1) if position[:n] in branches), None)
