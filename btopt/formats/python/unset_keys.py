"""What a new guard answers while a blackboard key that it reads is not set.

py_trees' checks all fail on such a key, so `gap >= 3` is not the opposite of `gap < 3` there, and no world
has verified the guard. It answers as the user's own tree would have.
"""

from collections.abc import Iterator

from btopt.expressions.syntax import FALSE, TRUE, Apply, Expression, Literal, all_of, any_of
from btopt.formats.python.overlay import Overlay
from btopt.tree.nodes import Kind, Node, Position


def original_test(overlay: Overlay, guard: Position) -> Expression | None:
    """When the original tree runs what the guard at this position leads to. None if it leads no sequence."""
    sequence = overlay.root.at(guard[:-1])
    if sequence.kind is not Kind.SEQUENCE or not guard or guard[-1] == len(sequence.children) - 1:
        return None
    places = {node.origin: position for position, node in overlay.root.walk()}

    def way_to(leaf: Position) -> Iterator[Expression]:
        """The checks before the leaf pass, and those of the branches that it has overtaken fail."""
        for depth, index in enumerate(leaf):
            parent = overlay.original.at(leaf[:depth])
            for sibling in parent.children[:index]:
                kept = [places[end] for end in _ends(sibling) if end in places]
                if parent.kind is Kind.SEQUENCE:  # What a dropped condition would say is not known.
                    yield _test_of(sibling) or Literal(bool(kept))
                elif parent.kind is Kind.SELECTOR and any(at[: len(guard) - 1] > guard[:-1] for at in kept):
                    parts = sibling.children if sibling.kind is Kind.SEQUENCE else (sibling,)
                    yield _inverted(all_of(_test_of(part) or TRUE for part in parts))

    return any_of(all_of(way_to(end)) for end in _ends(sequence))


def _ends(node: Node) -> Iterator[Position]:
    """The origins of the leaves with which the node may end."""
    if not node.children and node.origin is not None:
        yield node.origin
    for child in node.children if node.kind is Kind.SELECTOR else node.children[-1:]:
        yield from _ends(child)


def _test_of(node: Node) -> Expression | None:
    """What the node tests, if it is made only of readable checks."""
    if node.kind is Kind.CHECK:
        return node.test
    tests = [test for child in node.children if (test := _test_of(child))]
    if not tests or len(tests) < len(node.children):
        return None
    if node.spec.inverts:
        return _inverted(tests[0])
    return {Kind.SEQUENCE: all_of(tests), Kind.SELECTOR: any_of(tests)}.get(node.kind)


def _inverted(test: Expression) -> Expression:
    """Unlike `negate`, this holds where the test fails for want of its key."""
    return Apply("?", (test, FALSE, TRUE))
