"""Small variations of a rewritten surrogate, among which real episodes choose."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from btopt.domain.states import States, Variable
from btopt.expressions.syntax import FALSE, TRUE, Apply, Expression, Literal, Name, all_of, any_of
from btopt.methods.edits.thresholds import beside
from btopt.simulators.game.surrogate import Surrogate
from btopt.tree.nodes import Kind, Node, Position


def variations(surrogate: Surrogate, root: Node, states: States) -> Iterator[Node]:
    """The tree with one test of a new guard dropped, or its threshold moved, or one guard as it was."""
    variables = {variable.name: variable for variable in states.variables}
    for position, node in root.walk():
        if node.origin is not None and node.origin in surrogate.branches and node.kind is Kind.SEQUENCE:
            written = surrogate.tree.root.at(node.origin).children[:-1]
            yield root.replaced(position, node.with_children((*written, node.children[-1])))
        if node.kind is Kind.CHECK and node.test is not None:
            yield from (_with_test(root, position, test) for test in _varied(node.test, variables))


def keeps_catch_all(surrogate: Surrogate, root: Node) -> bool:
    """Whether each group that ran an action in every state still does, between the bins' edges too."""
    sides = zip(surrogate.sides(surrogate.tree.root), surrogate.sides(root), strict=True)
    return all(_always_acts(new) or not _always_acts(old) for old, new in sides)


def _always_acts(node: Node) -> bool:
    if node.kind is Kind.SELECTOR:
        return any(map(_always_acts, node.children))
    if node.kind is Kind.SEQUENCE:
        return all(map(_always_acts, node.children))
    return node.kind is Kind.ACTION or node.test == TRUE


def _varied(test: Expression, variables: dict[str, Variable]) -> Iterator[Expression]:
    match test:
        case Apply("&&" | "||" as operator, terms):
            join = all_of if operator == "&&" else any_of
            for index, term in enumerate(terms):
                for other in _varied(term, variables):
                    if other not in (TRUE, FALSE):
                        yield join([*terms[:index], other, *terms[index + 1 :]])
                yield join(terms[:index] + terms[index + 1 :])
            return
        case Apply("<" | "<=" | ">" | ">=" as operator, (Name(name), Literal(int(at) | float(at)))):
            yield from (Apply(operator, (Name(name), Literal(x))) for x in beside(variables[name], at))
    yield TRUE


def _with_test(root: Node, position: Position, test: Expression) -> Node:
    parent, index = root.at(position[:-1]), position[-1]
    if test == TRUE and parent.kind is Kind.SEQUENCE and len(parent.children) > 1:
        others = parent.children[:index] + parent.children[index + 1 :]
        return root.replaced(position[:-1], parent.with_children(others))
    return root.replaced(position, replace(root.at(position), test=test, name=""))
