"""The one guess at whether an undeclared leaf is a condition or an action, from its name and its places."""

import re
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

from btopt.tree.nodes import Kind, Node, Position

_QUESTION = re.compile(
    r"(?i:is|has|can|are|was|should|would|does|check|if|not|at|in)(?![a-z])"
    r"|.*(Condition|Updated|Reached|Detected|Visible|\?)$"
)


class _Use(Enum):
    TESTED = auto()
    """Inverted, or the test of an IfThenElse."""
    LEADS = auto()
    """First in a branch, where a guard stands."""
    OPEN = auto()
    """Before the end of a sequence, or where a selector may ask whether its goal is met."""
    ENDS = auto()


def with_placed_leaves(root: Node) -> Node:
    """The tree with a kind given only to the undeclared leaves whose place shows it. No name is read."""
    kinds = {_Use.TESTED: Kind.CONDITION, _Use.ENDS: Kind.ACTION}
    for position, use in _uses(root):
        root = root.replaced(position, replace(root.at(position), kind=kinds.get(use, Kind.LEAF)))
    return root


def with_guessed_leaves(root: Node) -> Node:
    """The tree with a kind for every undeclared leaf.

    A type is a condition if it is named like one, or only ever stands where a test does.
    """
    leaves = ((root.at(position), use) for position, use in _uses(root))
    acting = {leaf.type for leaf, use in leaves if use in (_Use.OPEN, _Use.ENDS) and not is_question(leaf)}

    def guessed(node: Node) -> Node:
        kind = Kind.ACTION if node.type in acting else Kind.CONDITION
        return replace(node, kind=kind) if node.kind is Kind.LEAF else node

    return root.transformed(guessed)


def is_question(leaf: Node) -> bool:
    """Whether the leaf is named like a condition."""
    return bool(_QUESTION.match(leaf.type))


def _uses(
    node: Node, position: Position = (), use: _Use = _Use.ENDS, is_branch: bool = False
) -> Iterator[tuple[Position, _Use]]:
    if node.kind is Kind.LEAF:
        yield position, use
    offers = node.kind is Kind.SELECTOR or (is_branch and len(node.children) == 1)
    for index, child in enumerate(node.children):
        yield from _uses(child, (*position, index), _use_of_child(node, index, use, is_branch), offers)


def _use_of_child(parent: Node, index: int, use: _Use, is_branch: bool) -> _Use:
    if use is _Use.TESTED or parent.spec.inverts or (parent.spec.is_if and index == 0):
        return _Use.TESTED
    is_selector = parent.kind is Kind.SELECTOR
    if index == len(parent.children) - 1:
        achieves_goal = is_selector and index > 0 and is_question(parent.children[0])
        return _Use.OPEN if use is _Use.LEADS and achieves_goal else use
    if use is _Use.LEADS or (parent.kind is Kind.SEQUENCE and is_branch and index == 0):
        return _Use.LEADS
    may_be_goal = is_selector and parent.children[index].kind is Kind.LEAF
    return _Use.OPEN if may_be_goal or parent.kind in (Kind.SEQUENCE, Kind.PARALLEL) else use
