"""What there is to tell of a rewrite, besides the verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from btopt.domain.states import Variable
from btopt.expressions.printer import literal_text, to_text
from btopt.expressions.syntax import TRUE, names
from btopt.formats.document import Document
from btopt.methods.problem import Problem, Proposal
from btopt.pipeline.studies.study import Study
from btopt.tree.branches import branch_name, branches, has_action
from btopt.tree.diff.diff import diff
from btopt.tree.edit import guard_of
from btopt.tree.nodes import Node, Position, Tree


@dataclass(frozen=True)
class Branch:
    """A branch of the output, and what it was in the input. A guard is empty where there is none."""

    name: str
    position: Position
    guard: str
    old_position: Position | None
    old_guard: str
    q: float | None
    """Its best Q where it is the best choice. None if it never is."""


@dataclass(frozen=True)
class Shortage:
    """A situation that needs more recorded play."""

    situation: str
    share: float
    """Of the discounted steps that the input and the rewrite take."""
    tries: dict[str, int]
    """The actions that have too few rows there, and how many."""
    own_choice: str | None
    """What the input does there."""


@dataclass(frozen=True)
class Advice:
    notes: tuple[str, ...] = ()
    needs_play: tuple[Shortage, ...] = ()


@runtime_checkable
class Adviser(Protocol):
    """A study that has something to say of its evidence."""

    def advice(self) -> Advice: ...


@dataclass(frozen=True)
class Findings:
    tree: Tree
    """The output, with its leaves told apart."""
    optimal: float | None
    branches: tuple[Branch, ...]
    variables: dict[str, str]
    """What the output's guards read and the input's did not, each with its values."""
    kept: dict[str, float]
    """What would be gained by replacing each condition that the world does not let us replace."""
    advice: Advice


def findings(study: Study, problem: Problem, proposal: Proposal | None, output: Document) -> Findings:
    """`proposal` is None if the output is the input."""
    source, tree = problem.tree.root, study.bind(output)
    root, values = (proposal.root, proposal.values or problem.max_q) if proposal else (source, problem.max_q)
    as_written = diff(root, tree.root).matching  # A format may have needed wrappers of its own.
    old_branches = dict(branches(source))
    found = []
    for position, branch in sorted(branches(root)):
        origin = next(
            node.origin for _, node in branch.walk() if node.origin is not None and has_action(node)
        )
        old = max((p for p in old_branches if origin[: len(p)] == p), key=len, default=None)
        was = "" if old is None else _guard_text(old_branches[old])
        place = as_written.get(position, position)
        found.append(Branch(branch_name(branch), place, _guard_text(branch), old, was, values.get(origin)))
    new = _read_by(tree.root) - _read_by(source)
    variables = {v.name: _values_of(v) for v in problem.process.world.states.variables if v.name in new}
    kept, advice = (
        study.worth_of_replacing(problem),
        study.advice() if isinstance(study, Adviser) else Advice(),
    )
    return Findings(tree, study.optimal(problem), tuple(found), variables, kept, advice)


def _guard_text(branch: Node) -> str:
    guard = guard_of(branch)
    return "" if guard == TRUE else to_text(guard)


def _read_by(root: Node) -> set[str]:
    return {name for _, node in root.walk() for test in node.expressions() for name in names(test)}


def _values_of(variable: Variable) -> str:
    kind = variable.values.dtype.kind
    if kind == "U":
        return "text: " + ", ".join(map(literal_text, variable.values.tolist()))
    return {"b": "true or false", "i": "whole number"}.get(kind, "number")
