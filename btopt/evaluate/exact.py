"""What a tree is worth in a world whose table is known."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from btopt.decisions.gates import GatedTree
from btopt.decisions.mdp import Floats
from btopt.decisions.process import Process, compile_process
from btopt.decisions.routing import Facts
from btopt.decisions.table import TransitionTable, reachable
from btopt.evaluate.verdict import EPISODE_LIMIT, Regression, Score, Verdict
from btopt.learn.exact import occupancy, policy_values
from btopt.tree.nodes import Tree
from btopt.tree.scope import EditScope


@dataclass(frozen=True, eq=False)
class PolicyValue:
    process: Process
    """The tree's own process, with one pair at each decision."""
    values: Floats
    """The expected discounted return from each of its decisions."""

    @property
    def value(self) -> float:
        """The expected discounted return from the world's start."""
        return float(self.process.mdp.start @ self.values)

    @property
    def by_state(self) -> Floats:
        """The return from each possible state, with nothing in progress."""
        return self.values[self.process.fresh]

    @cached_property
    def stuck_state(self) -> int | None:
        return self.process.stuck_state(self.process.written)

    @cached_property
    def visits(self) -> Floats:
        """The expected discounted number of times that each decision is met."""
        return occupancy(self.process.mdp, self.process.written)

    @cached_property
    def score(self) -> Score:
        mdp = self.process.mdp
        met = np.flatnonzero(reachable(mdp.transitions, mdp.first, mdp.start > 0))
        forward, here, visits = mdp.transitions[met][:, met].T, mdp.start[met], np.zeros(len(met))
        for _ in range(EPISODE_LIMIT):
            visits += here
            here = forward @ here
            if here.sum() < 1e-12:
                break
        return Score(self.value, float(visits @ mdp.rewards[met]), float(visits.sum()))


class ExactEvaluator:
    def __init__(self, world: TransitionTable, facts: Facts) -> None:
        self.world, self.facts = world, facts

    def worth(self, tree: Tree, near: PolicyValue | None = None) -> PolicyValue:
        """The tree must be bound. The worth of a similar one, as `near`, saves time."""
        process = compile_process(GatedTree(tree, EditScope(), (), ()), self.world, self.facts)
        guess = near.values if near and len(near.values) == len(process.mdp) else None
        return PolicyValue(process, policy_values(process.mdp, process.written, guess))


def compare(before: PolicyValue, after: PolicyValue, noise: float, allowed_loss: float | None) -> Verdict:
    """Better is more return from the start, and at most `allowed_loss` less from any possible state."""
    states, losses = after.process.world.states, before.by_state - after.by_state
    worst = int(losses.argmax())
    regression = Regression(states.describe(int(after.process.state[worst])), float(losses[worst]))
    gain, better = after.value - before.value, False
    if after.stuck_state is not None:
        reason = f"The best rewrite found would run no action when {states.describe(after.stuck_state)}."
    elif gain < -noise:
        reason = f"The best rewrite found is worse: it returns {after.value:.6g}."
    elif gain <= noise:
        reason = "No rewrite was found that returns more than the tree does now."
    elif allowed_loss is not None and regression.loss > allowed_loss:
        reason = (
            f"The best rewrite gains {gain:.6g}, but loses {regression.loss:.4g} from {regression.state}."
        )
    else:
        reason, better = f"The return rises by {gain:.6g}, computed exactly.", True
    return Verdict(
        before.score, after.score, better, reason, None, regression if regression.loss > noise else None
    )
