"""What every method is given, and what it hands back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from btopt.decisions.mdp import Floats, Indices, Mask
from btopt.decisions.process import Process
from btopt.decisions.routing import IDLE
from btopt.evaluate.exact import PolicyValue, policy_value, rounding_error
from btopt.learn.exact import policy_values
from btopt.learn.qtable import QTable
from btopt.options import Options
from btopt.progress import Progress
from btopt.tree.nodes import Node, Position, Tree

REAL_WEIGHT = 1e-3
"""A decision that has more than this share of a tree's steps may not rest on a guess."""


@dataclass(frozen=True)
class Proposal:
    root: Node
    protects_every_state: bool = False
    """Whether the method promises to be no worse than the input in any possible state."""
    values: Mapping[Position, float] | None = None
    """What the input's branches were sorted by, if that is not `Problem.max_q`."""
    alternatives: tuple[Node, ...] = ()
    """Other trees, among which a study with real episodes may choose."""
    curve: tuple[tuple[int, float], ...] = ()
    """The best return that was found for each number of tests, or of edits, where that is a gain."""
    edits: tuple[tuple[str, float], ...] = ()
    """Each edit as a sentence, with what it adds to those before it."""
    unused: tuple[str, ...] = ()
    """The branches that a rebuilt tree does without."""
    remark: str = ""
    """Why the method could do nothing, where the verdict would not tell."""
    stories: Mapping[Node, Proposal] = field(default_factory=dict)
    """The edits and the unused branches of the alternatives."""

    def with_root(self, root: Node) -> Proposal:
        """With one of the alternatives as the tree."""
        story = self.stories.get(root, self)
        return replace(self, root=root, edits=story.edits, unused=story.unused)


@dataclass(frozen=True, eq=False)
class Problem:
    process: Process
    table: QTable
    options: Options
    takes_scripts: bool = True
    """Whether the tree's format can hold new guards."""

    @property
    def progress(self) -> Progress:
        return self.options.progress

    @property
    def tree(self) -> Tree:
        return self.process.gated.source

    @cached_property
    def before(self) -> PolicyValue:
        return policy_value(self.tree, self.process.world, self.process.facts)

    def worth(self, root: Node, near: PolicyValue | None = None) -> PolicyValue:
        return policy_value(
            self.tree.with_root(root), self.process.world, self.process.facts, near or self.before
        )

    @cached_property
    def target(self) -> tuple[Indices, Floats]:
        """The policy to write down, and its values: the learner's, but the input's wherever that is better.

        Switching between two policies by their values is at least as good as either in every state.
        """
        mdp, written, table = self.process.mdp, self.process.written, self.table
        greedy = mdp.greedy(np.where(table.known, table.q, -np.inf))
        policy = np.where(table.known[written], greedy, written)
        values = policy_values(mdp, policy, table.q[policy])
        same_decisions = len(self.before.values) == len(mdp) == self.process.fresh.stop
        baseline = self.before.values if same_decisions else policy_values(mdp, written)
        if (worse := values < baseline - rounding_error(values)).any():
            policy = np.where(worse, written, policy)
            values = policy_values(mdp, policy, np.maximum(values, baseline))
        return policy, values

    @property
    def best(self) -> float:
        return float(self.process.mdp.start @ self.target[1])

    @cached_property
    def is_optimal(self) -> bool:
        """Whether no choice anywhere would improve on the target."""
        mdp, values = self.process.mdp, self.target[1]
        return bool((mdp.best(mdp.backup(values)) - values).max() <= self.noise * (1 - mdp.discount))

    @cached_property
    def noise(self) -> float:
        """Returns closer than this are equal."""
        return rounding_error(self.target[1])

    @property
    def allowance(self) -> float:
        """How much return may be given up for a smaller tree."""
        return self.options.tolerance * max(min(self.best - self.before.value, abs(self.best)), 0)

    @cached_property
    def regret(self) -> Floats:
        """What each pair loses against the target. Infinite for one that there is no evidence for."""
        mdp, (policy, values) = self.process.mdp, self.target
        regret = np.maximum(values[mdp.owners] - mdp.backup(values), 0)
        known = self.table.known
        regret[~(known & known[self.process.written][mdp.owners])] = np.inf
        regret[policy] = 0
        return regret

    def guesses(self, root: Node) -> bool:
        """Whether the tree, in a decision of real weight, leaves the input for a choice with no evidence."""
        if not self.unproven.any():
            return False
        worth = self.worth(root)
        actions = _actions(worth.process)[worth.process.written]
        weighty = worth.visits > REAL_WEIGHT * worth.visits.sum()
        return bool((self.unproven[actions, worth.process.state] & weighty).any())

    @cached_property
    def unproven(self) -> Mask:
        """[action, state] -> whether it is on offer only without evidence."""
        proven = np.isfinite(self.regret)
        actions, states = _actions(self.process), self.process.state[self.process.mdp.owners]
        unproven = np.zeros(self.process.world.rows.shape, bool)
        unproven[actions, states] = True
        unproven[actions[proven], states[proven]] = False
        return unproven

    @cached_property
    def max_q(self) -> dict[Position, float]:
        """The best Q of each node of the input, over the states in which it is the best choice."""
        best = self.regret <= self.noise
        q = {position: self.table.q[pairs[best[pairs]]] for position, pairs in self.entries.items()}
        return {position: float(values.max()) for position, values in q.items() if len(values)}

    @cached_property
    def entries(self) -> dict[Position, Indices]:
        """For each node of the input, the pairs that enter it."""
        found: dict[Position, list[Indices]] = {}
        for place in self.process.offers:
            inside = place.point.key[0] if place.acted else ()
            for choice, pairs in self.process.pairs_of(place):
                for position in _entered(choice.leaf, inside):
                    found.setdefault(position, []).append(pairs)
        return {position: np.concatenate(parts) for position, parts in found.items()}


def _actions(process: Process) -> Indices:
    """The world's action for each pair."""
    return np.array([choice.action for choice in process.choices] + [IDLE])[process.choice]


def _entered(leaf: Position | None, inside: Position) -> list[Position]:
    """The nodes above and at `leaf` that a tick standing at `inside` has not entered yet."""
    ancestors = [] if leaf is None else [leaf[:depth] for depth in range(len(leaf) + 1)]
    return [node for node in ancestors if not inside or inside[: len(node)] != node or node == inside]
