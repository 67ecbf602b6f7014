"""A beam search over edits. Every tree that it considers is evaluated exactly."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np

from btopt.learn.exact import occupancy
from btopt.methods.edits.drafts import Draft, Edit, next_steps
from btopt.methods.edits.tweaks import dropped, moved, retuned, with_other_ports
from btopt.methods.order import freedoms
from btopt.methods.problem import Problem, Proposal
from btopt.tree.branches import actions
from btopt.tree.nodes import Node, Position

DEFAULT_EDITS = 3
_WIDTH = 8
_WORK = 5e6
"""About the microseconds that evaluations may take, going by the sizes of the tree and the world."""


def edits(problem: Problem) -> Proposal:
    most = DEFAULT_EDITS if problem.options.max_edits is None else problem.options.max_edits
    beam = _Beam(problem, most)
    front, idle = [beam.levels[0][0]], 0
    for count in range(most):
        beam.expand(count)
        best = next(filter(beam.is_sound, beam.ranked(count + 1)), front[0])
        idle = 0 if best.value > front[-1].value + problem.noise else idle + 1
        front += [] if idle else [best]
        if idle > 2 or front[-1].value >= problem.best - problem.allowance - problem.noise:
            break
    spare = problem.options.tolerance * min(front[-1].value - front[0].value, abs(front[-1].value))
    chosen = next(draft for draft in front if draft.value >= front[-1].value - spare)
    others = {other.root: other for other in (beam.told(d) for d in front[1:][-4:] if d is not chosen)}
    curve = tuple((len(draft.edits) - 1, draft.value) for draft in front)
    return replace(beam.told(chosen), alternatives=tuple(others), stories=others, curve=curve)


def _costliest(problem: Problem, count: int) -> set[Position]:
    """So many actions, with all that is above them: those whose running, or not running, loses most."""
    process, (best, _) = problem.process, problem.target
    leaves = [position for position, _ in actions(problem.tree.root)]
    if len(leaves) > count:
        stakes = occupancy(process.mdp, process.written) * problem.regret[process.written]
        losses = dict.fromkeys([None, *leaves], 0.0)
        for policy in (process.written, best):
            sums = np.bincount(process.choice[policy] + 1, stakes, len(process.choices) + 1)
            for choice, loss in zip(process.choices, sums[1:], strict=True):
                losses[choice.leaf] += loss
        leaves = sorted(leaves, key=lambda leaf: -losses[leaf])[:count]
    return {leaf[:depth] for leaf in leaves for depth in range(len(leaf) + 1)}


class _Beam:
    def __init__(self, problem: Problem, most: int) -> None:
        self.problem, self.most, root = problem, most, problem.tree.root
        self.free = freedoms(problem.process.gated, root, long_branches_move=True)
        start = Edit("", None, root, {at: freedom.children for at, freedom in self.free.items()})
        self.levels: dict[int, list[Draft]] = defaultdict(list)
        """The drafts with each number of edits."""
        self.levels[0].append(Draft((start,), problem.before.value))
        self.values: dict[Node, float] = {root: problem.before.value}
        cost = 1500 + 100 * len(list(root.walk())) + 0.5 * problem.before.process.mdp.transitions.nnz
        self.effort = max(int(_WORK / cost / min(max(most, 1), 5)), 24)
        """The evaluations for each level."""
        self.focus = _costliest(problem, max(self.effort // 12, 6))
        self.additions = None
        if problem.takes_scripts:
            from btopt.methods.edits.additions import Additions  # It loads numba.

            self.additions = Additions(problem)

    def value(self, edit: Edit) -> float:
        if (root := edit.tree(self.problem)) not in self.values:
            worth = self.problem.worth(root)
            self.values[root] = worth.value if worth.stuck_state is None else -math.inf
        return self.values[root]

    def told(self, draft: Draft) -> Proposal:
        worths = (after - before for before, after in pairwise(map(self.value, draft.edits)))
        sentences = (edit.sentence for edit in draft.edits[1:])
        return Proposal(draft.last.tree(self.problem), edits=tuple(zip(sentences, worths, strict=True)))

    def is_sound(self, draft: Draft) -> bool:
        problem, root = self.problem, draft.last.tree(self.problem)
        return not next_steps(problem, root)[1].any() and not problem.guesses(root)

    def ranked(self, count: int) -> list[Draft]:
        """Best first, and those that were found first among equals."""
        drafts = (draft for draft in self.levels[count] if draft.value > -math.inf)
        return sorted(drafts, key=lambda draft: -round(draft.value / self.problem.noise))

    def expand(self, count: int) -> None:
        """Every other draft is a sound one: a later edit may mend the rest, but may not."""
        limit, taken = len(self.values) + self.effort, list[float]()
        for draft in self.ranked(count):
            if len(taken) >= _WIDTH or len(self.values) >= limit:
                return
            is_new = all(abs(draft.value - value) > self.problem.noise for value in taken)
            if is_new and (len(taken) % 2 or self.is_sound(draft) or not count):
                self.problem.progress("Trying edits", (count + len(taken) / _WIDTH) / self.most)
                taken.append(draft.value)
                self._expand(draft, self.effort // (1 if not count else 2))

    def _expand(self, draft: Draft, effort: int) -> None:
        def consider(*more: Edit) -> float:
            new = replace(draft.extended(*more), value=self.value(more[-1]))
            self.levels[len(new.edits) - 1].append(new)
            return new.value

        problem = self.problem
        moves = list(islice(moved(problem, draft, self.free), effort // 2))
        drops = dropped(problem, draft) if problem.takes_scripts else ()
        for edit in chain(moves, islice(chain(with_other_ports(problem, draft), drops), effort // 2)):
            consider(edit)
        if self.additions:
            retuned(problem, draft, self.focus, consider)
            rising = [move for move in moves if " above " in move.sentence and len(draft.edits) < self.most]
            offers = self.additions.offers(draft, problem.worth(draft.last.tree(problem)), rising, self.focus)
            for length in (1, 2):
                for more in islice((more for _, more in offers if len(more) == length), min(effort // 4, 12)):
                    consider(*more)
