"""The edits that can simply be listed: moves, thresholds, ports and dropped tests."""

import math
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from btopt.decisions.dataflow import port_keys
from btopt.domain.binding import entry_for
from btopt.domain.formulas import is_hidden, is_ordered
from btopt.domain.states import Variable
from btopt.domain.vocabulary import leaf_ports
from btopt.expressions.printer import to_text
from btopt.expressions.rounding import roundest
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
from btopt.methods.edits.steps import EditSequence, EditStep, open_nodes
from btopt.methods.order import OrderConstraints, moves
from btopt.methods.problem import Problem
from btopt.tree.branches import (
    NODE,
    WHOLE,
    GuardPart,
    branch_name,
    branches,
    guard_parts,
    is_within,
    nodes_in,
)
from btopt.tree.edit import part_test, with_part, with_tests_changed, without_part
from btopt.tree.nodes import Engine, Kind, Node, Position

_TRIES = 8
"""The values of a threshold that are tried at a time, before closing in on the best."""
_VARIANT = "variant"
"""The port that numbers Python leaves which differ in no setting. It cannot be set."""


def moved(
    problem: Problem, edits: EditSequence, constraints: Mapping[Position, OrderConstraints]
) -> Iterator[tuple[EditStep, bool]]:
    """Each move of one branch, and whether it is upwards."""
    root = problem.tree.root
    for order, branch, passed in moves(constraints, edits.last.order):
        if not edits.has_changed(branch):
            before = edits.last.order[branch[:-1]]
            rises = before.index(passed) < before.index(branch)
            side = "above" if rises else "below"
            sentence = f"Move {branch_name(root.at(branch))} {side} {branch_name(root.at(passed))}"
            yield edits.last.then(sentence, branch, order=order), rises


def with_other_ports(problem: Problem, edits: EditSequence) -> Iterator[EditStep]:
    """Each change of one port to a value under which the world describes the leaf anew."""
    vocabulary = problem.process.world.vocabulary
    for position, node in open_nodes(problem, edits.last.root):
        entries = {Kind.ACTION: vocabulary.actions, Kind.CONDITION: vocabulary.conditions}.get(node.kind, ())
        ports = dict(node.ports)
        for entry in (entry for entry in entries if entry.startswith(f"{node.type}(")):
            for key, value in leaf_ports(entry).items():
                site = (node.origin, key)
                if ports.get(key, value) == value or key == _VARIANT or edits.has_changed(site):
                    continue
                spelt = tuple(port for port in node.written_ports if port[0] != key)
                new = replace(node, ports=tuple((ports | {key: value}).items()), written_ports=spelt)
                rewires = problem.process.gated.written_keys & (port_keys(node) ^ port_keys(new))
                if entry_for(new, entries) == entry != entry_for(node, entries) and not rewires:
                    sentence = f"Change {key} of {node.name or node.type} from {ports[key]} to {value}"
                    yield edits.last.then(sentence, site, edits.last.root.replaced(position, new))


def retuned(
    problem: Problem, edits: EditSequence, focus: Container[Position], value: Callable[[EditStep], float]
) -> None:
    """Ask for the `value` of new thresholds, closing in on the best for each comparison.

    Only the branches in `focus` are tried, since each comparison takes many evaluations.
    """
    passed_over = [position for position, _ in branches(problem.tree.root) if position not in focus]
    root = edits.last.root
    for position, node in open_nodes(problem, root):
        if any(is_within(node.origin, branch) for branch in passed_over):
            continue
        around = [branch for at, branch in branches(root) if is_within(position, at)]
        where = f" in {branch_name(around[-1])}" if around else ""
        for test, side, variable in _thresholds(problem, node):
            site = (node.origin, variable.name, test.operator)
            marks = [] if edits.has_changed(site) else _marks(variable, test.operator)
            while marks:
                step = math.ceil(len(marks) / _TRIES)
                values = {}
                for rank in range(0, len(marks), step):
                    operands = list(test.operands)
                    operands[side] = Literal(marks[rank])
                    new = Apply(test.operator, tuple(operands))
                    sentence = f"Change {to_text(test)} to {to_text(new)}{where}"
                    changed = root.replaced(position, with_tests_changed(node, partial(_swapped, test, new)))
                    values[rank] = value(edits.last.then(sentence, site, changed))
                best = max(values, key=values.__getitem__)
                marks = marks[max(best - step + 1, 0) : best + step] if step > 1 else []


def _thresholds(problem: Problem, node: Node) -> Iterator[tuple[Apply, int, Variable]]:
    """Each comparison of a number with a constant in the node's scripts, and the constant's side."""
    world = problem.process.world
    numbers: dict[Expression, Variable] = {
        Name(v.name): v for v in world.states.variables if is_ordered(v) and not is_hidden(v)
    }
    is_fixed = node.spec.compared_ports or (node.kind in WHOLE and node.children)
    scripts = [test for _, test in node.guards] if is_fixed else node.expressions()
    for test in dict.fromkeys(part for script in scripts for part in walk(script)):
        if isinstance(test, Apply) and test.operator in COMPARISONS:
            for side, (limit, read) in enumerate((test.operands, test.operands[::-1])):
                constant = world.vocabulary.definitions.get(limit.id) if isinstance(limit, Name) else limit
                if read in numbers and isinstance(constant, Literal):
                    yield test, side, numbers[read]


def _marks(variable: Variable, operator: str) -> list[float]:
    values = variable.values.tolist()
    if variable.edges is not None:
        return list(variable.edges.tolist())
    if variable.values.dtype.kind == "i" or operator in ("==", "!="):
        return list(values)
    return [roundest(low, float(np.nextafter(high, low))) for low, high in pairwise(values)]


def _swapped(old: Expression, new: Expression, test: Expression) -> Expression:
    return transform(test, lambda part: new if part == old else part)


def loose_parts(problem: Problem, branch: Node) -> Iterator[GuardPart]:
    """The parts of a guard that are the input's own, and that are neither pinned nor kept."""
    gates = problem.process.gated.gates
    loose = {(gate.owner + part.position, part.form) for gate in gates for part in gate.parts}
    return (part for part in guard_parts(branch) if (branch.at(part.position).origin, part.form) in loose)


def dropped(problem: Problem, edits: EditSequence) -> Iterator[EditStep]:
    """Each removal of one test from a guard."""
    for position, branch in branches(edits.last.root):
        for part in loose_parts(problem, branch):
            for test, new in _without_a_test(branch, part, problem.tree.engine):
                sentence = f"Drop {to_text(test)} from {branch_name(branch)}"
                site = (branch.at(part.position).origin, test)
                yield edits.last.then(sentence, site, edits.last.root.replaced(position, new))


def _without_a_test(branch: Node, part: GuardPart, engine: Engine) -> Iterator[tuple[Expression, Node]]:
    if part.form != NODE or branch.at(part.position).kind is Kind.CHECK:
        for test, rest in _without_a_term(part_test(branch, part)):
            yield test, with_part(branch, part, rest, engine) if rest else without_part(branch, part)
        return
    for position, node in nodes_in(branch.at(part.position), part.position):
        is_one_test = all(inner.kind in WHOLE or len(inner.children) < 2 for _, inner in nodes_in(node))
        if is_one_test and (position == part.position or len(branch.at(position[:-1]).children) > 1):
            leaf = GuardPart(position, NODE)
            yield part_test(branch, leaf), without_part(branch, leaf)


def _without_a_term(test: Expression) -> Iterator[tuple[Expression, Expression | None]]:
    """Each single test, with what is left without it."""
    if not isinstance(test, Apply) or test.operator not in ("&&", "||"):
        yield test, None
        return
    joined = all_of if test.operator == "&&" else any_of
    for rank, term in enumerate(test.operands):
        for atom, rest in _without_a_term(term):
            yield atom, joined([*test.operands[:rank], *filter(None, [rest]), *test.operands[rank + 1 :]])
