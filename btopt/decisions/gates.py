"""A tree with a blank, a *gate*, wherever an allow-list may go.

The learner is free to find any gate open or shut. A rewrite then fills each one with an expression.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from btopt.domain.binding import Binding
from btopt.expressions.syntax import TRUE, Apply, Expression, Name, all_of, negate
from btopt.tree.branches import NODE, WHOLE, GuardPart, branch_indices, guard_parts, has_action, is_condition
from btopt.tree.edit import is_rechecked, part_test, with_guard, with_part, without_part
from btopt.tree.flow import Flow
from btopt.tree.nodes import Engine, Kind, Node, Position, Tree
from btopt.tree.scope import EditScope


@dataclass(frozen=True)
class Gate:
    owner: Position
    """The input's node that it guards: a branch, a skipped child or a conditional."""
    parts: tuple[GuardPart, ...]
    """The input's conditions that it replaces, relative to the owner."""
    written: Expression
    """What those tested, over the world's variables."""

    @property
    def blank(self) -> Name:
        return Name(f"?{self.owner}{self.parts}")


@dataclass(frozen=True)
class GatedTree:
    source: Tree
    """The input, bound to the world."""
    scope: EditScope
    gates: tuple[Gate, ...]
    """Outer ones first, in the input's order."""
    kept: tuple[Node, ...]
    """The conditions in guards that stay only because the world does not let them be replaced."""

    def filled(self, tests: Mapping[Gate, Expression]) -> Node:
        """The input, in its order, with those gates' conditions replaced by those tests."""
        root = self.source.root
        for gate in reversed(self.gates):
            if gate in tests:
                owner = _replace_guard(root.at(gate.owner), gate, tests[gate], self.source.engine)
                root = root.replaced(gate.owner, owner)
        return root

    def blanks(self) -> Node:
        return self.filled({gate: gate.blank for gate in self.gates})

    def flow(self, root: Node) -> Flow:
        """The flow of `blanks()`, in any order, with a mark where each selector runs out of branches."""
        gated = {gate.owner[:-1] for gate in self.gates if gate.owner}

        def marked(node: Node) -> Node:
            if node.origin not in gated or not (indices := branch_indices(node)):
                return node
            mark = Node(Kind.CONSTANT, "AlwaysFailure", guards=(("_skipIf", exit_mark(node.origin)),))
            end = indices[-1] + 1
            return node.with_children((*node.children[:end], mark, *node.children[end:]))

        return Flow(self.source.with_root(root.transformed(marked)))


def blank_in(test: Expression | None) -> tuple[Expression | None, bool]:
    """The blank that a test may be, and whether it stands negated, as it does in `_skipIf`."""
    inverted = isinstance(test, Apply) and test.operator == "!"
    return (negate(test) if test and inverted else test), inverted


def exit_mark(selector: Position | None) -> Name:
    return Name(f"!{selector}")


def is_exit(test: Expression | None) -> bool:
    """Whether a test is the mark after a selector's last branch. Every tick passes it."""
    return isinstance(test, Name) and test.id.startswith("!")


def open_gates(tree: Tree, binding: Binding, scope: EditScope) -> GatedTree:
    finder = _GateFinder(binding, scope)
    finder.visit(tree.root, ())
    return GatedTree(tree, scope, tuple(finder.gates), tuple(finder.kept))


class _GateFinder:
    def __init__(self, binding: Binding, scope: EditScope) -> None:
        self.binding, self.scope = binding, scope
        self.gates: list[Gate] = []
        self.kept: list[Node] = []

    def visit(self, node: Node, position: Position) -> None:
        if node.kind in WHOLE:
            return
        if node.builtin in ("IfThenElse", "WhileDoElse") and _has_two_arms(node):
            self.add(node, position, [GuardPart((0,), NODE)], needs_part=True)
        branches, skipped = branch_indices(node), _skipped_children(node)
        for index, child in enumerate(node.children):
            if index in branches:
                self.add(child, (*position, index), list(guard_parts(child)), needs_part=False)
            elif index in skipped:
                self.add(child, (*position, index), skipped[index], needs_part=True)
            self.visit(child, (*position, index))

    def add(self, owner: Node, position: Position, parts: list[GuardPart], needs_part: bool) -> None:
        if not self.scope.allows(position):
            return
        replaced = tuple(part for part in parts if self.replaceable(owner, part, position))
        if replaced or not needs_part:
            written = all_of(part_test(owner, part, self.binding.meaning) for part in replaced)
            self.gates.append(Gate(position, replaced, written))

    def replaceable(self, owner: Node, part: GuardPart, position: Position) -> bool:
        pinned = self.scope.holds_pin if part.form == NODE else self.scope.pins
        if pinned(position + part.position):
            return False
        count = len(self.kept)

        def note_kept(node: Node, test: Expression | None) -> Expression:
            if not self.binding.replaces(node, test):
                self.kept.append(node)
            return TRUE

        part_test(owner, part, note_kept)
        return len(self.kept) == count


def _has_two_arms(node: Node) -> bool:
    test, *arms = node.children
    return is_condition(test) and len(arms) == 2 and all(map(has_action, arms))


def _skipped_children(node: Node) -> dict[int, list[GuardPart]]:
    """A sequence whose children skip themselves is a selector in all but name."""
    found = {
        index: parts
        for index, child in enumerate(node.children if node.kind is Kind.SEQUENCE else ())
        if (parts := [GuardPart((), form) for form, _ in child.guards if form in ("_skipIf", "_while")])
        and has_action(child)
    }
    return found if len(found) > 1 else {}


def _replace_guard(owner: Node, gate: Gate, test: Expression, engine: Engine) -> Node:
    """The test takes the place and form of one replaced part, and the other parts go."""
    if not gate.parts:
        return with_guard(owner, test, engine)
    host = next((p for p in gate.parts if is_rechecked(owner, p)), gate.parts[0])
    is_needed = test != TRUE or (owner.kind is Kind.CONDITIONAL and host.form == NODE)
    for part in reversed(gate.parts):
        owner = (
            with_part(owner, part, test, engine) if part == host and is_needed else without_part(owner, part)
        )
    return owner
