"""The user's tree after some edits, and what it does in each state."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from btopt.decisions.routing import route
from btopt.decisions.subsets import NOWHERE, among, without
from btopt.domain.arrays import Indices, Mask
from btopt.methods.order import interruptible
from btopt.methods.problem import Problem
from btopt.tree.branches import nodes_in
from btopt.tree.edit import Order
from btopt.tree.nodes import Node, Position


class EditStep(NamedTuple):
    """One edit, with the tree that it leaves."""

    sentence: str
    site: Hashable
    """What it changes. Nothing is changed twice."""
    root: Node
    """The tree after it, still in the input's order."""
    order: Order
    guarded: frozenset[Position] = frozenset()
    """The branches that have been given a new test."""

    def then(
        self, sentence: str, site: Hashable, root: Node | None = None, order: Order | None = None
    ) -> EditStep:
        """The edit after this one, which changes the tree or the order."""
        return EditStep(sentence, site, root or self.root, order or self.order, self.guarded)

    def tree(self, problem: Problem) -> Node:
        """The tree in its new order."""
        return interruptible(problem.process.gated, self.root, self.order, self.guarded)


@dataclass(frozen=True)
class EditSequence:
    """Edits that are made in turn, and the return of the tree that they leave."""

    steps: tuple[EditStep, ...]
    """The first stands for the input, and changes nothing."""
    value: float

    @property
    def last(self) -> EditStep:
        return self.steps[-1]

    def has_changed(self, site: Hashable) -> bool:
        return any(step.site == site for step in self.steps)


def next_steps(problem: Problem, root: Node) -> tuple[Indices, Mask]:
    """The world's row that the tree takes in each decision, and where it does what it may not.

    It may not pass over a pinned branch, nor rely on a failure where the input did not, unless its format
    has no guard to write instead. Its places are matched to the input's by the leaves that lead to them.
    Where it takes no step, the row is -1.
    """
    process = problem.process
    flow = process.gated.flow(root)
    rows = np.full(len(process.mdp), -1)
    barred = np.zeros(len(process.mdp), bool)
    matches = [(flow.start, process.gated.open_flow.start)]
    for place, original in matches:
        offer = process.offers[original]
        here = process.decisions_at[original]
        states = process.state[here]
        routing = route(flow.routes(place), process.facts, process.world.possible)
        onwards = {choice.leaf: choice.then for choice in offer.allowed}
        for choice, where in routing.choices.items():
            taken = among(states, where)
            rows[here][taken] = process.world.rows[choice.action, states[taken]]
            if choice.leaf in onwards and all(onwards[choice.leaf] != seen for _, seen in matches):
                matches.append((choice.then, onwards[choice.leaf]))
        for where in offer.new_failures(routing.failures).values() if problem.takes_scripts else ():
            barred[here] |= among(states, where)
        for choice, where in offer.written.items():
            if process.gated.scope.pins(choice.leaf):
                barred[here] |= among(states, without(where, routing.by_leaf().get(choice.leaf, NOWHERE)))
    return rows, barred


def open_nodes(problem: Problem, root: Node) -> Iterator[tuple[Position, Node]]:
    """The input's nodes that may be changed, where they now stand."""
    allows = problem.process.gated.scope.allows
    return ((at, node) for at, node in nodes_in(root) if node.origin is not None and allows(node.origin))
