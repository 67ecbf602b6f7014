"""The tests that are most worth adding to a guard, chosen by the shared search's own scan."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from random import Random

import numpy as np

from btopt.decisions.mdp import Floats
from btopt.domain.states import Variable
from btopt.evaluate.exact import PolicyValue
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import FALSE, Expression, any_of
from btopt.methods.anneal import kernels
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.plans import BLANK, HOLE, Test, both, program
from btopt.methods.edits.drafts import Draft, Edit, next_steps
from btopt.methods.edits.tweaks import loose_parts
from btopt.methods.problem import Problem
from btopt.tree.branches import NODE, GuardPart, branch_name, branches, has_action
from btopt.tree.edit import guard_part, with_guard, with_part, without_part
from btopt.tree.nodes import Kind, Node, Position, check, selector

_DRAWS = 3
"""Each draw looks at a random share of the variables."""

Offer = tuple[float, tuple[Edit, ...]]
"""Edits, with a first guess at what the tree is then worth."""


class Additions:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._features, self._random = (
            problem,
            Features(problem.process),
            Random(problem.options.seed),
        )
        self._traits = self._features.traits * [isinstance(f.subject, Variable) for f in self._features.all]
        rows, self._unproven = problem.process.world.rows, np.zeros(len(problem.process.world.rewards), bool)
        self._unproven[rows[problem.unproven & (rows >= 0)]] = True
        self._states = problem.process.state
        self._codes = self._features.codes[self._states]
        self._written = next_steps(problem, problem.tree.root)[0]
        self._bins = np.zeros((self._features.offsets[-1], 2))

    def offers(
        self, draft: Draft, worth: PolicyValue, moves: Iterable[Edit], focus: Container[Position]
    ) -> list[Offer]:
        """The most promising first. Each of `moves` is offered with a test on the branch that it moves."""
        problem, process = self._problem, worth.process
        visits = np.bincount(process.state, worth.visits, len(process.world.states))[self._states]
        self._stakes = visits / visits.sum() + 0.01 / len(visits)
        self._qs = [self._q(worth.by_state), self._q(problem.target[1][problem.process.fresh])]
        now, found = self._rows(draft.last), list[Offer]()
        gated = {gate.owner for gate in problem.process.gated.gates if gate.owner in focus}
        by_origin = {
            _origin(branch): at for at, branch in branches(draft.last.root) if _origin(branch) in gated
        }
        for position in by_origin.values():
            narrow = self._narrowing(draft.last, position)
            found += self._fitted(now, self._rows(narrow(FALSE)), lambda test: (narrow(test),))  # noqa: B023
            branch = draft.last.root.at(position)
            for part in loose_parts(problem, branch):
                opened = draft.last.then(
                    "", None, draft.last.root.replaced(position, without_part(branch, part))
                )
                found += self._fitted(self._rows(opened), now, self._widening(draft.last, position, part))
        for move in (move for move in moves if move.site in by_origin):
            narrow = self._narrowing(draft.last, by_origin[move.site])  # type: ignore[index]

            def pair(
                test: Expression, narrow: Callable[[Expression], Edit] = narrow, move: Edit = move
            ) -> tuple[Edit, ...]:
                return narrow(test), narrow(test).then(move.sentence, move.site, order=move.order)

            found += self._fitted(self._rows(move), self._rows(pair(FALSE)[1]), pair)
        return sorted(found, key=lambda offer: -offer[0])

    def _narrowing(self, last: Edit, position: Position) -> Callable[[Expression], Edit]:
        branch = last.root.at(position)

        def edit(test: Expression) -> Edit:
            root = last.root.replaced(position, with_guard(branch, test, self._problem.tree.engine))
            sentence = f"Take {branch_name(branch)} only if {to_text(test)}"
            return Edit(sentence, (_origin(branch), test), root, last.order, last.guarded | {_origin(branch)})

        return edit

    def _widening(
        self, last: Edit, position: Position, part: GuardPart
    ) -> Callable[[Expression], tuple[Edit]]:
        branch, engine = last.root.at(position), self._problem.tree.engine
        node, old = branch.at(part.position), guard_part(branch, part)

        def edit(test: Expression) -> tuple[Edit]:
            if part.form == NODE and node.kind is not Kind.CHECK:
                new = branch.replaced(
                    part.position, selector(engine, (node, check(engine, test)), memory=True)
                )
            else:
                new = with_part(branch, part, any_of([old, test]), engine)
            sentence = f"Widen {to_text(old)} to {to_text(any_of([old, test]))} in {branch_name(branch)}"
            return (last.then(sentence, (node.origin, test), last.root.replaced(position, new)),)

        return edit

    def _q(self, values: Floats) -> Floats:
        world = self._problem.process.world
        everywhere = np.zeros(len(world.states))
        everywhere[world.possible] = values
        q = world.rewards + world.discount * (world.transitions @ everywhere)
        return np.asarray(q / (np.ptp(q) + self._problem.noise))

    def _rows(self, edit: Edit) -> kernels.Codes:
        rows, barred = next_steps(self._problem, edit.tree(self._problem))
        barred |= (rows >= 0) & self._unproven[rows]
        rows = np.where((rows < 0) & (self._problem.process.place > 0), self._written, rows)
        return np.where(barred | (rows < 0), kernels.BARRED, rows).astype(np.int32)

    def _fitted(
        self,
        yes: kernels.Codes,
        no: kernels.Codes,
        edits: Callable[[Expression], tuple[Edit, ...]],
    ) -> Iterator[Offer]:
        features, outcomes, seen = self._features, np.stack([yes, no], axis=1), set()
        for q in self._qs * _DRAWS if (yes != no).any() else ():
            rows = np.array(program(both(HOLE, 0), 1, (), (0,))[0], np.int32)
            view = (
                rows,
                self._codes,
                outcomes,
                self._stakes,
                -q,
                features.offsets,
                self._traits,
                self._bins,
            )
            test = Test(*kernels.fit(*view, -1, self._random.getrandbits(62)))
            if test.feature != BLANK and test not in seen:
                seen.add(test)
                new = np.where(features.holds(test)[self._states], yes, no)
                gain = self._stakes @ np.where(new < 0, -1, (self._qs[0] + self._qs[1])[np.maximum(new, 0)])
                yield float(gain), edits(features.expression(test))


def _origin(branch: Node) -> Position:
    """Where the branch stood in the input, even if it has been wrapped since."""
    return next(node.origin for _, node in branch.walk() if node.origin is not None and has_action(node))
