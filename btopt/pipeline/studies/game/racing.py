"""Choosing among a game's candidates by real episodes, since its learned table may mislead.

Candidates race by successive halving on common seeds. The winner then races its own near variations.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from btopt.decisions.mdp import Floats
from btopt.evaluate.rollouts import Episode, gains, score_of
from btopt.expressions.rounding import roundest
from btopt.expressions.syntax import FALSE, TRUE, Apply, Expression, Literal, Name, all_of, any_of
from btopt.methods.problem import Problem, Proposal
from btopt.methods.registry import propose
from btopt.pipeline.options import Options
from btopt.simulators.game.surrogate import Surrogate
from btopt.tree.nodes import Kind, Node, Position, tests_in

SEARCHES = ("guards", "rebuild")
"""The methods that are free to write any guard."""
_FEWEST, _MOST = 6, 400
"""The episodes of one candidate."""
_FIELD = 24
"""The most candidates in one race."""
_POLISHES = 3
_WAYS = (-0.35, 0.35, -1.2, 1.2)
"""How far a threshold is moved, in bins."""


class Entry(NamedTuple):
    modelled: Node
    holds: bool
    root: Node


class Race:
    def __init__(
        self,
        problem: Problem,
        model: Surrogate,
        trial: Callable[[Node | None, int, int], list[Episode]],
        options: Options,
        frames: int,
    ) -> None:
        """`trial` plays a tree, or the input for None, from one episode to another. A race has `frames`."""
        self._problem, self._model, self._trial, self._options = problem, model, trial, options
        self._frames = frames
        self._played: dict[object, list[Episode]] = {}
        self._input = Entry(model.tree.root, False, model.source.root)
        self._variables = {v.name: v for v in problem.process.world.states.variables}

    def winner(self, proposal: Proposal) -> tuple[Entry, list[Episode], list[Episode]]:
        """The best candidate, with the input's episodes and its own."""
        roots = [
            root
            for found in (proposal, *self._second_opinion())
            for root in (found.root, *found.alternatives)
        ]
        best = self._race(self._entries([*roots, *self._one_side_each(proposal.root)], (False, True)), 1)
        for _ in range(_POLISHES * (self._options.method in SEARCHES and best != self._input)):
            others = self._entries(self._variations(best.modelled), (best.holds,))
            last, best = best, self._race([best, *others], 0.4)
            if best == last:
                break
        count = max(len(self._episodes(best, 0)), _FEWEST)
        return best, self._episodes(self._input, count)[:count], self._episodes(best, count)

    def _second_opinion(self) -> Iterator[Proposal]:
        """Another search, which spends all its effort on trees of about the input's size."""
        problem, options = self._problem, self._problem.options
        if self._options.method in SEARCHES and options.max_tests is not None:
            budget = min(options.max_tests, tests_in(problem.tree.root) + 2)
            options = replace(options, max_tests=budget, seed=options.seed + 1)
            yield propose(self._options.method, replace(problem, options=options))

    def _entries(self, roots: Iterable[Node], manners: tuple[bool, ...]) -> list[Entry]:
        most = math.inf if self._options.max_tests is None else self._options.max_tests
        entries = (
            Entry(root, holds, self._model.realised(root, holds)) for root in roots for holds in manners
        )
        return [entry for entry in entries if tests_in(entry.root) <= most and entry.root != self._input.root]

    def _race(self, entries: list[Entry], share: float) -> Entry:
        field = list({_identity(entry): entry for entry in reversed(entries)}.values())[::-1][:_FIELD]
        rounds, count = math.ceil(math.log2(len(field) or 1)), 0
        while len(field) > 1:
            cost = sum(score_of(self._episodes(entry, _FEWEST)).episode_length for entry in field)
            count = min(count + max(int(share * self._frames / rounds / cost), _FEWEST), _MOST)
            means = [float(self._gains(entry, count).mean()) for entry in field]
            price = self._options.tolerance * max(*means, 0) + 1e-12
            worth = [mean - price * tests_in(entry.root) for mean, entry in zip(means, field, strict=True)]
            ranks = np.argsort(np.negative(worth), kind="stable")
            field = [field[rank] for rank in ranks[: (len(field) + 1) // 2]]
        return field[0] if field else self._input

    def _gains(self, entry: Entry, count: int) -> Floats:
        return gains(self._episodes(self._input, count)[:count], self._episodes(entry, count)[:count])

    def _episodes(self, entry: Entry, count: int) -> list[Episode]:
        played = self._played.setdefault(_identity(entry), [])
        if len(played) < count:
            played += self._trial(None if entry is self._input else entry.root, len(played), count)
        return played

    def _one_side_each(self, root: Node) -> Iterator[Node]:
        """Each panel was learned beside the others as written, and their changes may not add up."""
        old, new = self._model.sides(self._model.tree.root), self._model.sides(root)
        for number, side in enumerate(new):
            yield self._model.joined([*old[:number], side, *old[number + 1 :]])

    def _variations(self, root: Node) -> Iterator[Node]:
        """The tree with one test of a new guard dropped, or its threshold moved, or one guard as it was."""
        for position, node in root.walk():
            if node.origin is not None and node.origin in self._model.branches and node.kind is Kind.SEQUENCE:
                written = self._model.tree.root.at(node.origin).children[:-1]
                yield root.replaced(position, node.with_children((*written, node.children[-1])))
            if node.kind is Kind.CHECK and node.test is not None:
                for test in self._varied(node.test):
                    yield _with_test(root, position, test)

    def _varied(self, test: Expression) -> Iterator[Expression]:
        match test:
            case Apply("&&" | "||" as operator, terms):
                join = all_of if operator == "&&" else any_of
                for index, term in enumerate(terms):
                    for other in self._varied(term):
                        if other not in (TRUE, FALSE):
                            yield join([*terms[:index], other, *terms[index + 1 :]])
                    yield join(terms[:index] + terms[index + 1 :])
                return
            case Apply("<" | "<=" | ">" | ">=" as operator, (Name(name), Literal(int(at) | float(at)))):
                yield from (Apply(operator, (Name(name), Literal(x))) for x in self._beside(name, at))
        yield TRUE

    def _beside(self, name: str, threshold: float) -> list[float]:
        """The next value on either side or, for a binned variable, a short and a long way to each."""
        variable = self._variables[name]
        values = variable.values
        if variable.edges is None:
            return [*values[values < threshold][-1:].tolist(), *values[values > threshold][:1].tolist()]
        nearest = values[np.argsort(np.abs(values - threshold))[:2]]
        width = float(np.ptp(nearest)) or 1.0
        return [roundest(*sorted(threshold + way * width * x for x in (0.7, 1.3))) for way in _WAYS]


def _identity(entry: Entry) -> object:
    """Two leaves may look alike, and equal trees may so differ in where their nodes came from."""
    return entry.root, tuple(node.origin for _, node in entry.root.walk())


def _with_test(root: Node, position: Position, test: Expression) -> Node:
    parent, index = root.at(position[:-1]), position[-1]
    if test == TRUE and parent.kind is Kind.SEQUENCE and len(parent.children) > 1:
        return root.replaced(
            position[:-1], parent.with_children(parent.children[:index] + parent.children[index + 1 :])
        )
    return root.replaced(position, replace(root.at(position), test=test, name=""))
