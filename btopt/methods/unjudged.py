"""No evidence, no change: the branches whose situation never came up, or came too seldom to judge."""

from collections.abc import Callable, Iterator

import numpy as np

from btopt.decisions.process import Process
from btopt.domain.arrays import Floats
from btopt.expressions.simplifying import negations_pushed_in
from btopt.expressions.syntax import Apply, Expression, all_of
from btopt.learn.qtable import QTable
from btopt.methods.situations import Situations
from btopt.tree.alternatives import alternatives
from btopt.tree.branches import is_within
from btopt.tree.nodes import Node, Position

FEWEST_SIGHTINGS = 20
"""How often a situation must have come up in play, in states whose choices are known, to be judged."""


def unjudged_branches(
    root: Node, situations: Situations, times_seen: Callable[[Expression], float]
) -> Iterator[Position]:
    """The outermost guarded branches for which a situation, or one alternative of it, lacks evidence.

    A situation that logic rules out needs none.
    """

    def is_rare(situation: Expression) -> bool:
        return times_seen(situations.evaluable(situation)) < FEWEST_SIGHTINGS

    def lacks_evidence(case: Expression, outer: list[Expression]) -> bool:
        if not is_rare(whole := all_of([*outer, case])):
            return False
        # `x < 1` under `x != 0` is no unseen situation, if `x < 1` is well known and x is never negative.
        return situations.can_hold(whole, *(() if is_rare(case) else situations.ranges(whole)))

    last: Position | None = None
    for position, _ in alternatives(root):
        terms, above = situations.of_branch(position), situations.written[position[:-1]].terms
        own, outer = [t for t in terms if t not in above], [t for t in terms if t in above]
        cases = _cases(negations_pushed_in(all_of(own))) if own else []
        if not (last and is_within(position, last)) and any(lacks_evidence(case, outer) for case in cases):
            yield (last := position)


def _cases(test: Expression) -> list[Expression]:
    """The test with each alternative of each `||` in the place of them all."""
    if not isinstance(test, Apply) or test.operator not in ("&&", "||"):
        return [test]
    terms = test.operands
    if test.operator == "||":
        return [case for term in terms for case in _cases(term)]
    cases = (all_of([*terms[:i], case, *terms[i + 1 :]]) for i, t in enumerate(terms) for case in _cases(t))
    return list(dict.fromkeys(cases))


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
