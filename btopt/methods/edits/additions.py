"""The tests that are most worth adding to a guard, chosen by the annealer's own scan."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from random import Random

import numpy as np

from btopt.domain.arrays import Floats
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import FALSE, Expression, any_of
from btopt.methods.anneal import kernels
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.kernels import NOWHERE, SEED_BITS, Codes
from btopt.methods.anneal.plans import BLANK, HOLE, FeatureTest, both, program
from btopt.methods.edits.steps import EditStep, next_steps
from btopt.methods.edits.tweaks import loose_parts
from btopt.methods.problem import Problem
from btopt.tree.branches import GuardPart, branch_name, branch_origin, branches
from btopt.tree.edit import part_test, with_guard, with_part_widened, without_part
from btopt.tree.nodes import Position

_DRAWS = 3
"""Each draw looks at a random share of the variables."""
_UNIFORM_OCCUPANCY = 0.01
"""The weight that is spread over all decisions, so that those which the tree never meets count too."""

EditSteps = tuple[EditStep, ...]


class GuardExtensions:
    """Proposes the edits that narrow or widen a guard by one test."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._gated = problem.process.gated
        self._features = Features(problem.process)
        self._random = Random(problem.options.seed)
        self._unproven = problem.unproven
        self._states = problem.process.state
        self._codes = self._features.codes[self._states]
        self._written, _ = next_steps(problem, problem.tree.root)
        self._bins = np.zeros((self._features.offsets[-1], 2))
        self._choice = np.array(program(both(HOLE, 0), 1, (), (0,))[0], np.int32)
        """The program that takes outcome 0 where its hole holds, and else outcome 1."""

    def ranked(
        self, last: EditStep, moves: Iterable[EditStep], focus: Container[Position]
    ) -> list[EditSteps]:
        """The edits to follow `last`, the most promising first. Each move comes with a test on its branch."""
        problem = self._problem
        value = problem.value_of(last.tree(problem))
        visits = np.bincount(value.process.state, value.visits, len(self._features.codes))[self._states]
        self._occupancy = visits / visits.sum() + _UNIFORM_OCCUPANCY / len(visits)
        self._qs = [self._q(value.by_state), self._q(problem.target[1][problem.process.fresh])]
        now = self._rows(last)
        found: list[tuple[float, EditSteps]] = []
        positions = {branch_origin(branch): position for position, branch in branches(last.root)}
        gated = {key: at for key, at in positions.items() if key in self._gated.by_owner and key in focus}
        for origin, position in gated.items():
            narrowed = partial(self._narrowed, last, position, None)
            found += self._fitted(origin, now, self._rows(narrowed(FALSE)[-1]), narrowed)
            branch = last.root.at(position)
            for part in loose_parts(problem, branch):
                opened = last._replace(root=last.root.replaced(position, without_part(branch, part)))
                widened = partial(self._widened, last, position, part)
                found += self._fitted(origin, self._rows(opened), now, widened)
        for move in moves:
            if isinstance(move.site, tuple) and move.site in gated:
                narrowed = partial(self._narrowed, last, gated[move.site], move)
                found += self._fitted(move.site, self._rows(move), self._rows(narrowed(FALSE)[-1]), narrowed)
        return [steps for _, steps in sorted(found, key=lambda scored: -scored[0])]

    def _narrowed(
        self, last: EditStep, position: Position, move: EditStep | None, test: Expression
    ) -> EditSteps:
        branch = last.root.at(position)
        origin = branch_origin(branch)
        guarded = with_guard(branch, test, self._problem.tree.engine, self._gated.ahead_of_guards)
        sentence = f"Take {branch_name(branch)} only if {to_text(test)}"
        step = last.then(sentence, (origin, test), last.root.replaced(position, guarded))
        step = step._replace(guarded=last.guarded | {origin})
        return (step, step.then(move.sentence, move.site, order=move.order)) if move else (step,)

    def _widened(self, last: EditStep, position: Position, part: GuardPart, test: Expression) -> EditSteps:
        branch = last.root.at(position)
        old = part_test(branch, part)
        new = with_part_widened(branch, part, test, self._problem.tree.engine)
        sentence = f"Widen {to_text(old)} to {to_text(any_of([old, test]))} in {branch_name(branch)}"
        site = (branch.at(part.position).origin, test)
        return (last.then(sentence, site, last.root.replaced(position, new)),)

    def _q(self, values: Floats) -> Floats:
        world = self._problem.process.world
        everywhere = np.zeros(len(world.states))
        everywhere[world.possible] = values
        q = world.rewards + world.discount * (world.transitions @ everywhere)
        return np.asarray(q / (np.ptp(q) + self._problem.noise))

    def _rows(self, step: EditStep) -> Codes:
        rows, barred = next_steps(self._problem, step.tree(self._problem))
        barred |= (rows >= 0) & self._unproven[rows]
        rows = np.where((rows < 0) & (self._problem.process.place > 0), self._written, rows)
        return np.where(barred | (rows < 0), kernels.BARRED, rows).astype(np.int32)

    def _fitted(
        self, branch: Position, yes: Codes, no: Codes, edits: Callable[[Expression], EditSteps]
    ) -> Iterator[tuple[float, EditSteps]]:
        """The edits for the tests that choose best between two outcomes, each with a guess at its gain."""
        features = self._features
        is_simple = [feature.tests_one_variable for feature in features.all]
        traits = np.where(is_simple, features.traits_in(self._gated.by_owner[branch]), 0)
        seen = set()
        outcomes = np.stack([yes, no], axis=1)
        if (yes == no).all():
            return
        for q in self._qs * _DRAWS:
            view = self._choice.copy(), self._codes, outcomes, self._occupancy, -q
            seed = self._random.getrandbits(SEED_BITS)
            test = FeatureTest(*kernels.fit(*view, features.offsets, traits, self._bins, NOWHERE, seed))
            if test.feature != BLANK and test not in seen:
                seen.add(test)
                new = np.where(features.holds(test)[self._states], yes, no)
                gains = np.where(new < 0, -1, np.add(*self._qs)[np.maximum(new, 0)])
                yield float(self._occupancy @ gains), edits(features.expression(test))
