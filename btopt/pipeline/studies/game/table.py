"""From what was seen in a game to the decisions that the methods work on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from btopt.decisions.fit import Experience, estimate
from btopt.decisions.gates import open_gates
from btopt.decisions.mdp import Floats, Indices, Mask
from btopt.decisions.process import Process, compile_process, facts_of
from btopt.domain.states import HIDDEN, States, Variable
from btopt.learn.exact import solve
from btopt.learn.qtable import QTable
from btopt.learn.replay import END
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.studies.game.learning import GameLearning
from btopt.simulators.game.estimates import Neighbours, with_facts, with_gaps_filled
from btopt.simulators.game.override import NONE
from btopt.simulators.game.surrogate import PANEL, Surrogate, accepts, allows
from btopt.tree.nodes import Position, Tree
from btopt.tree.scope import EditScope


class GameTable:
    """Its states are the learner's decisions, and its actions the units that really ran."""

    def __init__(self, learning: GameLearning, learned: Checkpoint, tree: Tree, scope: EditScope) -> None:
        self._panels, self._learned, self._discount = learning.panels, learned, learning.source.discount
        self._outcomes, self._shown = list(learning.outcomes), learned.played["outcome"]
        self._panel, self._holder, state = learned.played["decisions"].T
        layout = learned.layout
        self._decision = np.repeat(np.arange(len(state)), np.diff(layout.first))[learned.played["pair"]]
        self._states = _with_numbers(
            layout.states.subset(state), {PANEL: self._panel, HIDDEN + "holder": self._holder}
        )
        self._neighbours = Neighbours(self._states, self._panel)
        refusing: set[Position] = set()
        running: set[Position] = set()
        for number, shown in np.unique([self._panel[self._decision], self._shown], axis=1).T.tolist():
            options, outcome = self._panels[number].options, self._outcomes[shown]
            refusing |= {option.position for option in options if outcome.refused >> option.number & 1}
            running |= {option.position for option in options if option.number == outcome.ran}
        self.model = Surrogate(
            tree, scope, self._panels, refusing, running, learning.options.method == "reorder"
        )

    def solved(self) -> tuple[Process, QTable]:
        played, vocabulary = self._learned.played, self.model.vocabulary
        nothing = len(vocabulary.actions) - 1
        stand_in, is_sure = self._holding(nothing + 1)
        ran = np.array([nothing if o.ran == NONE else o.ran for o in self._outcomes])[self._shown]
        seen = Experience(
            self._decision,
            stand_in[ran, self._decision],
            np.where(played["following"] == END, -1, played["following"]),
            played["reward"],
            played["length"],
            starts=self._decision[np.diff(played["episode"], prepend=-1) > 0],
        )
        found = estimate(self._states, vocabulary, self._discount, seen, idle=nothing)
        world = with_gaps_filled(found, self._neighbours)
        world.rows[:-1] = np.take_along_axis(world.rows, stand_in, axis=0)
        chances: dict[str, Floats] = {}
        for number in range(nothing):
            for fact, tried, failed in ((accepts, "tried", "refused"), (allows, "asked", "denied")):
                if fact(number) in vocabulary.conditions:
                    chances[fact(number)] = np.where(is_sure[number], 1, self._chance(number, tried, failed))
        world, _ = with_facts(world, chances)
        facts = facts_of(world)
        process = compile_process(open_gates(self.model.tree, facts.binding, self.model.scope), world, facts)
        solution = solve(process.mdp)
        rows = world.rows[
            np.array([c.action for c in process.choices] + [-1])[process.choice],
            process.state[process.mdp.owners],
        ]
        return process, replace(
            self._learned.table, q=solution.q, known=solution.known, visits=found.tries[rows]
        )

    def _holding(self, actions: int) -> tuple[Indices, Indices]:
        """[option, decision]: the unit that runs in its place, and whether it is sure not to refuse.

        Where a unit holds its panel, choosing one that it keeps from starting is to go on with it.
        """
        stand_in = np.repeat(np.arange(actions)[:, None], len(self._panel), axis=1)
        is_sure = np.zeros_like(stand_in)
        for number, holder in np.unique([self._panel, self._holder], axis=1).T.tolist():
            panel, here = self._panels[number], (self._panel == number) & (self._holder == holder)
            for unit in () if holder == NONE else (holder, *panel.passed_over(panel.options[holder])):
                stand_in[unit, here] = holder
                for step in panel.path(panel.options[unit]):
                    is_sure[step.number, here] = 1
        return stand_in, is_sure

    def _chance(self, number: int, tried: str, failed: str) -> Floats:
        def marked(mask: str) -> Indices:
            return np.array([getattr(outcome, mask) >> number & 1 for outcome in self._outcomes])[self._shown]

        def counts(steps: Indices | Mask) -> Indices:
            return np.bincount(self._decision[steps > 0], minlength=len(self._states))

        return self._neighbours.chances(counts(marked(tried) > marked(failed)), counts(marked(tried)))


def _with_numbers(states: States, columns: dict[str, Indices]) -> States:
    variables, codes = list(states.variables), [states.codes]
    for name, column in columns.items():
        values, inverse = np.unique(column, return_inverse=True)
        variables.append(Variable(name, values))
        codes.append(inverse[None].astype(np.int32))
    return States(tuple(variables), np.vstack(codes))
