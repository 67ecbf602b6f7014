"""One tick in one state, told test by test."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from btopt.analysis.meanings import Meanings
from btopt.errors import InputError
from btopt.expressions.evaluator import scalar_evaluator
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import TRUE, Expression, Name, Value, names
from btopt.tree.alternatives import alternatives, enclosing_branch
from btopt.tree.branches import branch_name, is_within
from btopt.tree.kinds import FAILURE, SUCCESS
from btopt.tree.nodes import Kind, Node, Position, Tree
from btopt.tree.semantics import unknown_positions
from btopt.tree.ticking import Ticker
from btopt.tree.wording import shortened


class MissingVariablesError(Exception):
    """The tick reads variables that were not given. They are its arguments."""


class TracedTest(NamedTuple):
    """One test that the tick made."""

    position: Position
    part: str
    """Empty for a condition, "needs" for an action, or else "test", "unknown", an attribute or a case."""
    passed: bool
    sentence: str


@dataclass(frozen=True)
class BranchOutcome:
    """One of the branches that the tick had before it."""

    name: str
    position: Position
    outcome: str
    """Whether it "fires", "declines" or is "not tried"."""
    reasons: list[str]
    q: float | None


@dataclass(frozen=True)
class Explanation:
    """What a tree does in one state, and why."""

    state: Mapping[str, Value]
    action: str | None
    position: Position | None
    tests: list[TracedTest]
    branches: list[BranchOutcome]
    reasons: list[str]
    """The tests that belong to no branch."""
    notes: list[str]


def trace(
    tree: Tree, meanings: Meanings, state: Mapping[str, Value], has_rows: Callable[[Node], bool]
) -> tuple[Position | None, list[TracedTest]]:
    """A fresh tick's first action, and the tests on the way. `has_rows` is a table's word on an action."""
    root, unknown = tree.root, unknown_positions(tree.root)
    for position in unknown:  # The tick is followed as far as the first of these.
        root = root.replaced(position, replace(root.at(position), kind=Kind.ACTION))
    ticker = Ticker(tree.with_root(root))
    tests: list[TracedTest] = []
    point = ticker.advance(ticker.start)
    while question := ticker.question(point):
        position, part = question.key
        node = question.node
        if question.acts() and position in unknown:
            sentence = f"btopt does not know how '{node.type}' ticks, so cannot say what runs inside it"
            return position, [*tests, TracedTest(position, "unknown", True, sentence)]
        if question.acts():
            needs = meanings.needs(node)
            passed = has_rows(node) if needs == TRUE else _holds(needs, state, node)
            if needs != TRUE or not passed:
                why = "" if needs == TRUE else f": `{_short(needs)}` is {str(passed).lower()}"
                tests.append(
                    TracedTest(
                        position, "needs", passed, f"{node.label} can{'' if passed else 'not'} run{why}"
                    )
                )
            if passed:
                return position, tests
        else:
            meaning = meanings.test(node, question.test)
            passed = _holds(meaning, state, node)
            subject = f"`{_short(meaning if question.test is None else question.test)}`"
            if question.test is None:
                subject = node.label if meaning == Name(node.label) else f"{node.label} ({subject})"
            lead = f"{part} " if part.startswith("_") else ""
            tests.append(TracedTest(position, part, passed, f"{lead}{subject} is {str(passed).lower()}"))
        point = ticker.advance(point._replace(status=SUCCESS if passed else FAILURE))
    return None, tests


def branch_outcomes(
    root: Node, leaf: Position | None, tests: list[TracedTest], q: Mapping[Position, float]
) -> list[BranchOutcome]:
    """The outermost branches, and those inside any that the tick entered. `q` is by leaf."""
    found: list[BranchOutcome] = []
    branches = dict(alternatives(root))
    visited = [*(test.position for test in tests), *([] if leaf is None else [leaf])]
    entered = {position[:depth] for position in visited for depth in range(len(position) + 1)}
    for position, branch in branches.items():
        if position[:-1] not in entered and enclosing_branch(position[:-1], branches) is not None:
            continue
        outcome = "fires" if is_within(leaf, position) else "declines" if position in entered else "not tried"
        own = [test.sentence for test in tests if enclosing_branch(test.position, branches) == position]
        worth = max((value for inner, value in q.items() if is_within(inner, position)), default=None)
        found.append(BranchOutcome(branch_name(branch), position, outcome, own, worth))
    return found


def _holds(test: Expression, state: Mapping[str, Value], node: Node) -> bool:
    try:
        return bool(scalar_evaluator(test)(state))
    except KeyError:
        raise MissingVariablesError(*(name for name in names(test) if name not in state)) from None
    except (ArithmeticError, TypeError) as error:
        message = f"`{_short(test)}` cannot be worked out with these values: {error}. Check them."
        raise InputError(message, node.location) from None


def _short(test: Expression) -> str:
    return shortened(to_text(test), 120)
