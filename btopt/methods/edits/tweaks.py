"""The edits that can simply be listed: moves, thresholds, ports and dropped tests."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from btopt.domain.states import Variable
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import (
    COMPARISONS,
    Apply,
    Expression,
    Literal,
    Name,
    all_of,
    any_of,
    transform,
    walk,
)
from btopt.methods.edits.drafts import Draft, Edit, open_nodes
from btopt.methods.formulas import is_hidden, roundest
from btopt.methods.order import Freedom, moves
from btopt.methods.problem import Problem
from btopt.tree.branches import NODE, GuardPart, branch_name, branches, guard_parts
from btopt.tree.edit import guard_part, with_part, without_part
from btopt.tree.nodes import Kind, Node, Position

_TRIES = 8
"""The values of a threshold that are tried at a time, before closing in on the best."""


def moved(problem: Problem, draft: Draft, free: dict[Position, Freedom]) -> Iterator[Edit]:
    root = problem.tree.root
    for order, branch, passed in moves(free, draft.last.order):
        if not draft.has_changed(branch):
            before = draft.last.order[branch[:-1]]
            side = "above" if before.index(passed) < before.index(branch) else "below"
            sentence = f"Move {branch_name(root.at(branch))} {side} {branch_name(root.at(passed))}"
            yield draft.last.then(sentence, branch, order=order)


def with_other_ports(problem: Problem, draft: Draft) -> Iterator[Edit]:
    """A leaf with one port changed, where the world describes it so too."""
    vocabulary = problem.process.world.vocabulary
    for position, node in open_nodes(problem, draft.last.root):
        known = {Kind.ACTION: vocabulary.actions, Kind.CONDITION: vocabulary.conditions}.get(node.kind, ())
        for key, old in node.ports if node.name not in known else ():
            before, _, after = _with_port(node, key, "\0").signature.partition("\0")
            for name in known:
                new = name.removeprefix(before).removesuffix(after)
                fits = name == before + new + after and new != old and "=" not in new
                if fits and after and not draft.has_changed(site := (node.origin, key)):
                    root = draft.last.root.replaced(position, _with_port(node, key, new))
                    yield draft.last.then(
                        f"Change {key} of {node.name or node.type} from {old} to {new}", site, root
                    )


def _with_port(node: Node, key: str, value: str) -> Node:
    return replace(node, ports=tuple((dict(node.ports) | {key: value}).items()))


def retuned(
    problem: Problem, draft: Draft, focus: Container[Position], value: Callable[[Edit], float]
) -> None:
    """Asks for the `value` of new thresholds, closing in on the best for each comparison.

    Only the branches in `focus` are tried, since each comparison takes many evaluations.
    """
    passed_over = [position for position, _ in branches(problem.tree.root) if position not in focus]
    world = problem.process.world
    numbers = {
        Name(v.name): v for v in world.states.variables if v.values.dtype.kind in "if" and not is_hidden(v)
    }
    for position, node in open_nodes(problem, draft.last.root):
        if any((node.origin or ())[: len(owner)] == owner for owner in passed_over):
            continue
        for test in dict.fromkeys(part for whole in node.expressions() for part in walk(whole)):
            if not isinstance(test, Apply) or test.operator not in COMPARISONS:
                continue
            for side, (read, limit) in enumerate((test.operands[::-1], test.operands)):
                limit = (
                    world.vocabulary.definitions.get(limit.id, limit) if isinstance(limit, Name) else limit
                )
                site = (node.origin, read, test.operator)
                if read not in numbers or not isinstance(limit, Literal) or draft.has_changed(site):
                    continue
                marks = _marks(numbers[read], test.operator)  # type: ignore[index]
                while marks:
                    step, found = -(-len(marks) // _TRIES), {}
                    for rank in range(0, len(marks), step):
                        new = Apply(test.operator, (Literal(marks[rank]), read)[:: 1 - 2 * side])
                        root = draft.last.root.replaced(position, _with_test(node, test, new))
                        sentence = (
                            f"Change {to_text(test)} to {to_text(new)}{_where(draft.last.root, position)}"
                        )
                        found[rank] = value(draft.last.then(sentence, site, root))
                    best = max(found, key=found.__getitem__)
                    marks = marks[max(best - step + 1, 0) : best + step] if step > 1 else []


def _marks(variable: Variable, operator: str) -> list[float]:
    values = variable.values.tolist()
    if variable.edges is not None:
        return list(variable.edges.tolist())
    if variable.values.dtype.kind == "i" or operator in ("==", "!="):
        return list(values)
    return [roundest(low, float(np.nextafter(high, low))) for low, high in pairwise(values)]


def _with_test(node: Node, old: Expression, new: Expression) -> Node:
    def changed(test: Expression) -> Expression:
        return transform(test, lambda part: new if part == old else part)

    guards = tuple((form, changed(test)) for form, test in node.guards)
    return replace(node, test=node.test and changed(node.test), guards=guards)


def _where(root: Node, position: Position) -> str:
    above = [branch for at, branch in branches(root) if position[: len(at)] == at]
    return f" in {branch_name(above[-1])}" if above else ""


def loose_parts(problem: Problem, branch: Node) -> Iterator[GuardPart]:
    """The parts of a guard that are the input's own, and that are neither pinned nor kept."""
    gates = problem.process.gated.gates
    loose = {(gate.owner + part.position, part.form) for gate in gates for part in gate.parts}
    return (part for part in guard_parts(branch) if (branch.at(part.position).origin, part.form) in loose)


def dropped(problem: Problem, draft: Draft) -> Iterator[Edit]:
    for position, branch in branches(draft.last.root):
        for part in loose_parts(problem, branch):
            node, test = branch.at(part.position), guard_part(branch, part)
            if part.form == NODE and node.kind is not Kind.CHECK:
                found = _without_a_leaf(branch, part)
            else:
                found = (
                    (
                        atom,
                        with_part(branch, part, rest, problem.tree.engine)
                        if rest
                        else without_part(branch, part),
                    )
                    for atom, rest in _without_a_term(test)
                )
            for atom, new in found:
                root = draft.last.root.replaced(position, new)
                yield draft.last.then(
                    f"Drop {to_text(atom)} from {branch_name(branch)}", (node.origin, atom), root
                )


def _without_a_leaf(branch: Node, part: GuardPart) -> Iterator[tuple[Expression, Node]]:
    for position, node in branch.at(part.position).walk(part.position):
        is_one_test = all(len(inner.children) < 2 for _, inner in node.walk())
        if is_one_test and (position == part.position or len(branch.at(position[:-1]).children) > 1):
            leaf = GuardPart(position, NODE)
            yield guard_part(branch, leaf), without_part(branch, leaf)


def _without_a_term(test: Expression) -> Iterator[tuple[Expression, Expression | None]]:
    """Each single test, with what is left without it."""
    if not isinstance(test, Apply) or test.operator not in ("&&", "||"):
        yield test, None
        return
    joined = all_of if test.operator == "&&" else any_of
    for rank, term in enumerate(test.operands):
        for atom, rest in _without_a_term(term):
            yield atom, joined([*test.operands[:rank], *filter(None, [rest]), *test.operands[rank + 1 :]])
