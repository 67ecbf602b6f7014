"""Compile a rule world.

Each effect is a sparse matrix from states to states, and a step is their product. An effect is
evaluated only in the states that the earlier ones lead to, and the events once for all actions.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, vstack

from btopt.decisions.subsets import distinct
from btopt.decisions.table import RowIndex, TransitionTable
from btopt.domain.arrays import Indices
from btopt.domain.states import States
from btopt.worlds.arrays import numbered_states
from btopt.worlds.declarations import Declarations, leaf_entries, read_discount, read_variables
from btopt.worlds.effects import Effect, read_effect
from btopt.worlds.entries import TomlEntry

MAX_OUTCOMES = 250_000_000
_TRIAL_STATES = 100
_TRIAL_FROM = 2_000
"""A world with more states is first compiled for a sample of them."""


class _Distribution(NamedTuple):
    """For each of some states, the distribution of the state after some effects, and the mean reward."""

    chances: csr_array
    """[source, i] -> the chance of being in state `reached[i]`."""
    reached: NDArray[Any]
    rewards: NDArray[np.float64]


def compile_rules(file: TomlEntry) -> TransitionTable:
    """The table of a world that is described by rules."""
    discount = read_discount(file)
    variables = read_variables(file)
    actions = leaf_entries(file["actions"])
    if not variables or not actions:
        file.fail('a world needs [variables] and [actions.<Name>], or else table = "file.csv". Add them.')
    declared = Declarations(file, variables, list(actions))
    effects = {name: [read_effect(e, declared) for e in a["effects"].items()] for name, a in actions.items()}
    events = [read_effect(entry, declared) for entry in file["events"].items()]

    count = math.prod(len(variable.values) for variable in variables)
    if count > _TRIAL_FROM:  # A few states show at once whether the outcomes of all would be too many.
        sample = np.unique(np.random.default_rng(0).integers(count, size=_TRIAL_STATES, dtype=np.int32))
        _RuleCompiler(declared, effects, events, count, count / len(sample)).trial(sample)
    return _RuleCompiler(declared, effects, events, count).world(discount)


@dataclass(frozen=True)
class _RuleCompiler:
    declared: Declarations
    effects: dict[str, list[Effect]]
    events: list[Effect]
    count: int
    """The number of states, ended ones included. Each is known by its number below this."""
    scale: float = 1.0
    """How many states each compiled one stands for."""

    def world(self, discount: float) -> TransitionTable:
        alive = self.alive(np.arange(self.count, dtype=np.int32))
        states = numbered_states(self.declared.variables, alive)
        start = self.declared.start(states)
        self.declared.check_conditions(states)
        available = [*(self.available(name, states) for name in self.effects), np.arange(len(alive))]
        rows = RowIndex.listing(available, len(alive))

        flows = [
            self.after(alive[a], e) for a, e in zip(available, [*self.effects.values(), []], strict=True)
        ]
        rewards = np.concatenate([flow.rewards for flow in flows])
        between, places = self.distinct(np.concatenate([flow.reached for flow in flows]))
        columns = np.split(places, np.cumsum([len(flow.reached) for flow in flows[:-1]]))
        acted = vstack(
            [_moved(flow.chances, moved, len(between)) for flow, moved in zip(flows, columns, strict=True)],
            format="csr",
        )
        del flows, places, columns
        events = self.after(between, self.events)
        rewards += acted @ events.rewards
        survives = csr_array(
            (np.ones(len(alive)), (alive, np.arange(len(alive), dtype=np.int32))), (self.count, len(alive))
        )
        after = events.chances @ survives[events.reached]
        del events
        transitions = acted @ after
        transitions.sort_indices()
        vocabulary, inputs = self.declared.vocabulary, (self.declared.file.path,)
        return TransitionTable(states, vocabulary, discount, start, rows, transitions, rewards, inputs)

    def trial(self, sample: NDArray[Any]) -> None:
        alive = self.alive(sample)
        states = numbered_states(self.declared.variables, alive)
        outcomes = 0
        for name, effects in self.effects.items():
            if len(sources := alive[self.available(name, states)]):
                outcomes += self.after(sources, effects + self.events).chances.nnz
            self.check_count(outcomes * self.scale, effects + self.events, self.declared.file["actions"])

    def alive(self, numbers: NDArray[Any]) -> NDArray[Any]:
        return np.compress(
            ~self.declared.end.holds(numbered_states(self.declared.variables, numbers)), numbers
        )

    def available(self, action: str, states: States) -> Indices:
        needs = self.declared.needs.get(action)
        return np.flatnonzero(needs.holds(states)) if needs else np.arange(len(states))

    def after(self, sources: NDArray[Any], effects: list[Effect]) -> _Distribution:
        flow = _Distribution(
            csr_array(eye_array(len(sources), format="csr")), sources, np.zeros(len(sources))
        )
        for done, effect in enumerate(effects, 1):
            step = self.step(flow.reached, effect)
            rewards = flow.rewards + flow.chances @ step.rewards
            flow = _Distribution(flow.chances @ step.chances, step.reached, rewards)
            self.check_count(flow.chances.nnz * self.scale, effects[:done], effect.entry)
        return flow

    def step(self, numbers: NDArray[Any], effect: Effect) -> _Distribution:
        """The distribution after one effect."""
        scale = min(self.scale, self.count / max(len(numbers), 1))
        states = numbered_states(self.declared.variables, numbers)
        moves = effect.transitions(
            states, lambda count: self.check_count(count * scale, [effect], effect.entry)
        )
        sources, shifts, chances, rewards = map(np.concatenate, zip(*moves, strict=True))
        reached, targets = self.distinct(numbers[sources] + shifts)
        matrix = csr_array((chances, (sources, targets)), (len(numbers), len(reached)))
        mean_rewards = np.bincount(sources, chances * rewards, len(numbers)).astype(float)
        return _Distribution(matrix, reached, mean_rewards)

    def distinct(self, numbers: NDArray[Any]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """These states without repeats, and where each of them stands among those."""
        found, places = distinct(numbers, self.count)
        return found.astype(np.int32), places

    def check_count(self, outcomes: float, effects: list[Effect], entry: TomlEntry) -> None:
        if outcomes <= MAX_OUTCOMES:
            return
        changed = {name for e in effects for o in (*e.outcomes, e.otherwise) for name in o.assignments}
        variables = sorted(self.declared.variables, key=lambda v: (v.name not in changed, -len(v.values)))
        listed = ", ".join(f"{v.name} ({len(v.values):,} values)" for v in variables[:6])
        entry.fail(
            f"the steps from {self.count:,} states have more outcomes than the limit of {MAX_OUTCOMES:,}. "
            f"They spread over {listed}. Use coarser steps, or fewer random effects."
        )


def _moved(matrix: csr_array, columns: NDArray[np.int32], width: int) -> csr_array:
    """The matrix with each column i moved to `columns[i]`."""
    return csr_array((matrix.data, columns[matrix.indices], matrix.indptr), (matrix.shape[0], width))
