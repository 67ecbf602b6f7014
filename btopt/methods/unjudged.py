"""No evidence, no change: the branches whose situation never came up, or came too seldom to judge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from btopt.decisions.process import Process
from btopt.domain.arrays import Floats
from btopt.expressions.simplifying import cases_of
from btopt.expressions.syntax import TRUE, Expression, all_of, negate
from btopt.learn.qtable import QTable
from btopt.methods.situations import Situations
from btopt.tree.alternatives import alternatives
from btopt.tree.branches import branch_indices, branches, is_within, nodes_in
from btopt.tree.nodes import Node, Position

FEWEST_SIGHTINGS = 20
"""How often a situation must have come up in play, in states whose choices are known, to be judged."""


@dataclass(frozen=True)
class BranchEvidence:
    """What a model has seen of each branch's situation. One that logic rules out needs no evidence."""

    root: Node
    situations: Situations
    times_seen: Callable[[Expression], float]

    def unjudged(self) -> Iterator[Position]:
        """The outermost guarded branches whose situation, or one alternative of it, lacks evidence."""
        last: Position | None = None
        for position, _ in alternatives(self.root):
            terms, above = self.situations.of_branch(position), self.situations.written[position[:-1]].terms
            own, outer = [t for t in terms if t not in above], [t for t in terms if t in above]
            is_new = own and not (last and is_within(position, last))
            if is_new and any(self._lacks(case, outer) for case in cases_of(all_of(own))):
                yield (last := position)

    def unreached(self) -> Iterator[Position]:
        """The catch-alls below a guard that was not seen to fail, as in "work if it is safe, else stop"."""
        for position, node in nodes_in(self.root):
            if indices := branch_indices(node):
                above, last = (node.children[index] for index in indices[-2:])
                is_plain = self.situations.guard(last) == TRUE and not any(branches(last))
                failing = negate(self.situations.guard(above))
                if is_plain and self._lacks(failing, self.situations.written[position].terms):
                    yield (*position, indices[-1])

    def _lacks(self, case: Expression, outer: Sequence[Expression]) -> bool:
        if not self._is_rare(whole := all_of([*outer, case])):
            return False
        # `x < 1` under `x != 0` is no unseen situation, if `x < 1` is well known and x is never negative.
        return self.situations.can_hold(
            whole, *(() if self._is_rare(case) else self.situations.ranges(whole))
        )

    def _is_rare(self, situation: Expression) -> bool:
        return self.times_seen(self.situations.evaluable(situation)) < FEWEST_SIGHTINGS


def sightings(process: Process, table: QTable, is_exact: bool) -> Floats:
    """How often each state came up, if the input's choice there and a rival are known, or else 0.

    In an exact world one sighting is as good as any number.
    """
    first = process.mdp.first
    choices = np.diff(first)
    known = np.add.reduceat(table.known.astype(np.int64), first[:-1])
    is_judged = table.known[process.written] & (known >= np.minimum(choices, 2))
    is_judged &= (choices > 1) | (process.place == 0)  # The rest of a sequence weighs no rival.
    visits = np.full(len(choices), np.inf) if is_exact else np.add.reduceat(table.visits, first[:-1])
    found = np.zeros(len(process.world.states))
    np.maximum.at(found, process.state[is_judged], visits[is_judged])
    return found
