"""A beam search over edits. Every tree that it considers is evaluated exactly."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np

from btopt.learn.exact import occupancy
from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.methods.edits.steps import EditSequence, EditStep, next_steps
from btopt.methods.edits.tweaks import dropped, moved, retuned, with_other_ports
from btopt.methods.finishing import Finisher
from btopt.methods.order import order_constraints, written_order
from btopt.methods.problem import Problem
from btopt.tree.branches import actions, identity
from btopt.tree.nodes import Position

DEFAULT_EDITS = 3
_WIDTH = 8
_PATIENCE = 2
"""The edits in a row that may gain nothing."""
_ALTERNATIVES = 4
_WORK = 5e6
"""About the microseconds that evaluations may take. They are shared among at most `_LEVELS` levels."""
_LEVELS = 5
_EVALUATION_WORK, _NODE_WORK, _TRANSITION_WORK = 1500, 100, 0.5
_FEWEST_EVALUATIONS = 24
_EVALUATIONS_PER_ACTION, _FEWEST_ACTIONS = 12, 6
"""These set how many actions get new tests and thresholds."""
_MOST_ADDITIONS = 12


def edits(task: Task) -> list[Candidate]:
    """The method `edits`: the fewest edits that get most of the gain of the best that were found."""
    return task.search_model(_search)


def _search(problem: Problem) -> list[Candidate]:
    most = DEFAULT_EDITS if problem.options.max_edits is None else problem.options.max_edits
    beam = _Beam(problem, most)
    front = [beam.levels[0][0]]
    fruitless = 0
    # Another port is another choice, so with one the best return that the learner knows is no bound.
    enough = math.inf if any(with_other_ports(problem, front[0])) else problem.best - problem.allowance
    for count in range(most):
        beam.expand(count)
        best = next(filter(beam.is_sound, beam.ranked(count + 1)), front[0])
        fruitless += 1
        if best.value > front[-1].value + problem.noise:
            front.append(best)
            fruitless = 0
        if fruitless > _PATIENCE or front[-1].value >= enough - problem.noise:
            break
    spare = problem.options.tolerance * min(front[-1].value - front[0].value, abs(front[-1].value))
    chosen = next(found for found in front if found.value >= front[-1].value - spare)
    others = [found for found in front[1:][-_ALTERNATIVES:] if found is not chosen]
    curve = tuple((len(found.steps) - 1, found.value) for found in front)
    return [replace(beam.to_candidate(found), curve=curve) for found in (chosen, *others)]


def _costliest(problem: Problem, count: int) -> set[Position]:
    """The `count` actions whose running, or not running, loses most, and all the nodes above them."""
    process = problem.process
    leaves = [position for position, _ in actions(problem.tree.root)]
    if len(leaves) > count:
        regrets = occupancy(process.mdp, process.written) * problem.regret[process.written]
        losses = dict.fromkeys([None, *leaves], 0.0)
        for policy in (process.written, problem.target[0]):
            sums = np.bincount(process.choice[policy] + 1, regrets, len(process.choices) + 1)
            for choice, loss in zip(process.choices, sums[1:], strict=True):
                losses[choice.leaf] += loss
        leaves = sorted(leaves, key=lambda leaf: -losses[leaf])[:count]
    return {leaf[:depth] for leaf in leaves for depth in range(len(leaf) + 1)}


class _Beam:
    def __init__(self, problem: Problem, most: int) -> None:
        self.problem = problem
        self.most = most
        self.finisher = Finisher(problem)
        self.constraints = order_constraints(problem.process.gated, long_branches_move=True)
        root = problem.tree.root
        start = EditStep("", None, root, written_order(self.constraints))
        self.levels: dict[int, list[EditSequence]] = defaultdict(list)
        """The sequences of each number of edits."""
        self.levels[0].append(EditSequence((start,), problem.before.value))
        self.values: dict[Hashable, float] = {identity(root): problem.before.value}
        transitions = problem.before.process.mdp.transitions.nnz
        cost = _EVALUATION_WORK + _NODE_WORK * len(list(root.walk())) + _TRANSITION_WORK * transitions
        self.effort = max(int(_WORK / cost / min(max(most, 1), _LEVELS)), _FEWEST_EVALUATIONS)
        """The evaluations for each level."""
        self.focus = _costliest(problem, max(self.effort // _EVALUATIONS_PER_ACTION, _FEWEST_ACTIONS))
        self.additions = None
        if problem.takes_scripts:
            from btopt.methods.edits.additions import GuardExtensions  # It loads numba.

            self.additions = GuardExtensions(problem)

    def value(self, step: EditStep) -> float:
        if (key := identity(root := step.tree(self.problem))) not in self.values:
            self.values[key] = self.problem.playable_value(root)
        return self.values[key]

    def to_candidate(self, found: EditSequence) -> Candidate:
        gains = (after - before for before, after in pairwise(map(self.value, found.steps)))
        sentences = (step.sentence for step in found.steps[1:])
        root = self.finisher.spelt(found.last.tree(self.problem))
        return Candidate(root, edits=tuple(zip(sentences, gains, strict=True)))

    def is_sound(self, found: EditSequence) -> bool:
        root = found.last.tree(self.problem)
        _, barred = next_steps(self.problem, root)
        return not barred.any() and self.finisher.is_sound(root)

    def ranked(self, count: int) -> list[EditSequence]:
        """The sequences of `count` edits, best first, and those that were found first among equals."""
        playable = (found for found in self.levels[count] if found.value > -math.inf)
        return sorted(playable, key=lambda found: -round(found.value / self.problem.noise))

    def expand(self, count: int) -> None:
        """Extend the best sequences of `count` edits. Half must be sound; a later edit may mend the rest."""
        limit = len(self.values) + self.effort
        taken: list[float] = []
        for found in self.ranked(count):
            if len(taken) >= _WIDTH or len(self.values) >= limit:
                return
            is_new = all(abs(found.value - value) > self.problem.noise for value in taken)
            if is_new and (len(taken) % 2 or self.is_sound(found) or not count):
                self.problem.progress("Trying edits", (count + len(taken) / _WIDTH) / self.most)
                taken.append(found.value)
                self._extend(found, self.effort // 2 if count else self.effort)

    def _extend(self, found: EditSequence, effort: int) -> None:
        def consider(*more: EditStep) -> float:
            new = EditSequence(found.steps + more, self.value(more[-1]))
            self.levels[len(new.steps) - 1].append(new)
            return new.value

        problem = self.problem
        moves = list(islice(moved(problem, found, self.constraints), effort // 2))
        drops = dropped(problem, found) if problem.takes_scripts else ()
        for step, _ in moves:
            consider(step)
        for step in islice(chain(with_other_ports(problem, found), drops), effort // 2):
            consider(step)
        if self.additions:
            retuned(problem, found, self.focus, consider)
            rising = [step for step, rises in moves if rises and len(found.steps) < self.most]
            additions = self.additions.ranked(found.last, rising, self.focus)
            for length in (1, 2):
                alike = (more for more in additions if len(more) == length)
                for more in islice(alike, min(effort // 4, _MOST_ADDITIONS)):
                    consider(*more)
