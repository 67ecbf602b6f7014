"""A live game's result as its model sees it. That model is a tree of its own: see decisions/live/model.py."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from btopt.analysis.ways import within
from btopt.evaluate.exact import PolicyValue
from btopt.methods.problem import Problem
from btopt.pipeline.reporting.model import Modelled
from btopt.simulators.game.selectors import LiveBranch, SelectorGroup
from btopt.simulators.game.surrogate import Surrogate, accepts, allows, is_opaque
from btopt.tree.branches import is_condition
from btopt.tree.nodes import Engine, Kind, Node, Position, selector, sequence

if TYPE_CHECKING:
    from btopt.pipeline.result import Result


class ModelledGame(Modelled):
    def __init__(self, result: Result, problem: Problem, model: Surrogate) -> None:
        super().__init__(result)
        self.problem, self._model = problem, model
        self._stand_ins = {option.position: model.tree.root.at(at) for at, option in model.branches.items()}

    def worth(self, root: Node, near: PolicyValue | None = None) -> PolicyValue:
        sides = (
            selector(Engine.PY_TREES, self._units(root, panel), memory=False) for panel in self._model.panels
        )
        return self.problem.worth(self._model.joined(list(sides)), near)

    def unit_of(self, leaf: Position) -> Position:
        return self._model.branches[leaf[:-1]].position

    def _units(self, root: Node, panel: SelectorGroup) -> Iterator[Node]:
        """The panel's units in the order of `root`, each behind all the conditions on the way to it."""
        marks = {_mark(unit): unit for unit in panel.units}
        found = [(position, marks[node.origin]) for position, node in root.walk() if node.origin in marks]
        top = next((n for n, (a, b) in enumerate(zip(found[0][0], found[-1][0], strict=False)) if a != b), 0)
        for position, unit in found:
            options = panel.path(unit)
            tests = (test for met in _conditions_before(root, position, top) for test in _read(met, options))
            parts = (part for option in options for part in self._stand_ins[option.position].children)
            facts = (part for part in parts if part.name in [accepts(option.number) for option in options])
            body = self._stand_ins[unit.position].children[-1]
            yield sequence(Engine.PY_TREES, (*tests, *facts, body), memory=False)


def _read(condition: Node, options: list[LiveBranch]) -> list[Node]:
    """A condition as the model has it. A kept one is there only as part of a fact."""
    origin = next((node.origin for _, node in condition.walk() if node.origin is not None), None)
    for option in options:
        if any(within(origin, (*option.position, index)) for index in option.replaced):
            return [Node(Kind.CONDITION, "", allows(option.number)) if is_opaque(option) else condition]
    return [condition] if origin is None else []


def _mark(unit: LiveBranch) -> Position | None:
    """The origin of a node that the unit keeps, whatever is done to its guard."""
    body = unit.node.children[unit.lead :] if unit.is_sequence else ()
    return body[0].origin if body else unit.position


def _conditions_before(root: Node, position: Position, top: int) -> Iterator[Node]:
    """The conditions that must pass for a tick to get to the node from its ancestor at depth `top`."""
    for depth in range(top, len(position)):
        if (host := root.at(position[:depth])).kind is Kind.SEQUENCE:
            yield from filter(is_condition, host.children[: position[depth]])
