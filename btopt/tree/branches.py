"""The depth-first search for a tree's actions, its branches and their guards.

A branch is a child of a selector that contains an action. Its guard is its leading conditions, in
whatever form they are held, and its body is the rest.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from btopt.tree.nodes import Kind, Node, Position
from btopt.tree.rules import RUNNING
from btopt.tree.semantics import CONSTANTS, RELABELS

NODE, TEST = "node", "test"
WHOLE = (Kind.ACTION, Kind.CONDITION, Kind.SCRIPT)
"""A node of these kinds is a leaf to the world, whatever it holds."""
_TRANSPARENT = frozenset(name for name, changes in RELABELS.items() if not changes)
UNEVEN = frozenset({"AsyncSequence", "AsyncFallback", "SequenceWithMemory", "SequenceStar", "TryCatch"})
"""Composites that pause between their children, or keep their place after they end."""


class GuardPart(NamedTuple):
    """One of a branch's leading conditions."""

    position: Position
    form: str
    """NODE for a condition in a sequence, TEST for a decorator's own test, or else an attribute's name."""


def nodes_in(root: Node, position: Position = ()) -> Iterator[tuple[Position, Node]]:
    """Depth first, but not into a part that the world describes as a whole."""
    yield position, root
    if root.kind not in WHOLE:
        for index, child in enumerate(root.children):
            yield from nodes_in(child, (*position, index))


def actions(root: Node) -> Iterator[tuple[Position, Node]]:
    return ((position, node) for position, node in nodes_in(root) if node.kind is Kind.ACTION)


def has_action(node: Node) -> bool:
    return any(actions(node))


def branch_indices(node: Node) -> list[int]:
    """Which children are branches to choose among. "Goal met, else achieve it" offers no choice."""
    if node.kind is not Kind.SELECTOR or node.builtin in UNEVEN:
        return []
    indices = [index for index, child in enumerate(node.children) if has_action(child)]
    return indices if len(indices) > 1 else []


def branches(root: Node) -> Iterator[tuple[Position, Node]]:
    for position, node in nodes_in(root):
        yield from (((*position, index), node.children[index]) for index in branch_indices(node))


def branch_name(branch: Node) -> str:
    """The branch's own name, or else those of its actions."""
    if branch.name or branch.kind is Kind.SUBTREE:
        return branch.name or branch.type
    labels = [action.label for _, action in actions(branch)]
    return " + ".join(labels[:3]) + " + ..." * (len(labels) > 3) if labels else branch.label


def is_condition(node: Node) -> bool:
    """Whether the node only tests: a condition, or conditions joined and inverted."""
    if node.kind in (Kind.CHECK, Kind.CONDITION):
        return not node.guards
    joins = node.kind in (Kind.SEQUENCE, Kind.SELECTOR, Kind.SUBTREE) and node.builtin not in UNEVEN
    plain = (joins or node.builtin == "Inverter") and bool(node.children) and not node.guards
    return plain and all(map(is_condition, node.children))


def guard_parts(node: Node, position: Position = (), skip_declines: bool = True) -> Iterator[GuardPart]:
    """The branch's guard, outermost part first.

    A skip turns a branch down only if it reaches the selector: in a sequence the next child runs.
    """
    guards = dict(node.guards)
    yield from (GuardPart(position, form) for form in ["_failureIf"] if form in guards)
    if "_successIf" in guards or (not skip_declines and guards.keys() & {"_skipIf", "_while"}):
        return
    yield from (GuardPart(position, form) for form in ("_skipIf", "_while") if form in guards)
    inner = 0
    if node.kind is Kind.SEQUENCE:
        for child in takewhile(lambda child: is_condition(child) or child.kind is Kind.SCRIPT, node.children):
            if child.kind is not Kind.SCRIPT:
                yield GuardPart((*position, inner), NODE)
            inner += 1
        skip_declines &= len(node.children) == 1
    elif node.builtin in ("Precondition", "EternalGuard"):
        if node.port("else", "FAILURE") not in ("FAILURE", "SKIPPED" if skip_declines else ""):
            return
        yield GuardPart(position, TEST)
    elif node.kind is not Kind.SUBTREE and node.builtin not in _TRANSPARENT:
        return
    if inner < len(node.children):
        yield from guard_parts(node.children[inner], (*position, inner), skip_declines)


def is_brief(node: Node) -> bool:
    """Whether the node runs at most one action, succeeds if it has, and remembers nothing."""
    if node.kind in WHOLE or not node.children:
        return CONSTANTS.get(node.builtin) is not RUNNING
    if node.builtin in UNEVEN or not all(map(is_brief, node.children)):
        return False
    acting = [index for index, child in enumerate(node.children) if has_action(child)]
    match node.kind:
        case Kind.SEQUENCE:
            return not acting or all(child.kind is Kind.SCRIPT for child in node.children[acting[0] + 1 :])
        case Kind.CONDITIONAL:
            return node.builtin.startswith("Switch") or 0 not in acting
        case Kind.DECORATOR if node.builtin in ("Inverter", "ForceFailure", "SuccessIsFailure"):
            return not acting
    decorators = {"Precondition", "EternalGuard", "ForceSuccess", "FailureIsSuccess", *_TRANSPARENT}
    return node.kind in (Kind.SELECTOR, Kind.SUBTREE) or node.builtin in decorators
