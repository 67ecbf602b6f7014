"""A tree in a world whose table is known, as one Markov decision process.

A decision is a place in the tree and a state of the world. Each of its pairs is a choice there, and takes
one step; a body of several actions passes through decisions that offer only one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.choices import AllowedChoices, ChoiceFinder
from btopt.decisions.gates import Gate, GatedTree
from btopt.decisions.mdp import Mdp
from btopt.decisions.routing import Choice, Facts, no_action
from btopt.decisions.table import TransitionTable, reachable
from btopt.domain.arrays import Indices, Mask
from btopt.domain.binding import Binding
from btopt.domain.spelling import Spelling
from btopt.errors import InputError
from btopt.tree.flow import Place

MAX_DECISIONS = 50_000_000
STUCK = -1
"""The choice of a tree that runs no action in a world with no idle step."""


class DistinctPairs(NamedTuple):
    """A process without the pairs that repeat another's action and next place."""

    mdp: Mdp
    pairs: Indices | slice
    """Picks its pairs out of the whole process's."""
    copies: Indices | slice
    """Gives each of the whole process's pairs one of its own."""


@dataclass(frozen=True, eq=False)
class Process:
    """A gated tree in a world, as an MDP. The first decisions are the tree's start in each possible state."""

    world: TransitionTable
    facts: Facts
    gated: GatedTree
    offers: dict[Place, AllowedChoices]
    choices: tuple[Choice, ...]
    mdp: Mdp
    place: Indices
    """Each decision's place, as an index into `offers`."""
    state: Indices
    choice: Indices
    """Each pair's choice, as an index into `choices`, or STUCK."""
    written: Indices
    """The input's policy."""

    @cached_property
    def fresh(self) -> slice:
        """The decisions that are made with nothing in progress."""
        return slice(0, int(np.count_nonzero(self.world.possible)))

    @cached_property
    def distinct(self) -> DistinctPairs:
        """The process with one pair for all the leaves that have the same action and next place."""
        kinds: dict[tuple[int, Place], int] = {}
        kind = [kinds.setdefault((choice.action, choice.then), len(kinds)) for choice in self.choices]
        mdp = self.mdp
        if len(kinds) == len(self.choices):
            return DistinctPairs(mdp, slice(None), slice(None))
        width = len(kinds) + 1
        keys = mdp.owners * width + np.array([*kind, len(kinds)])[self.choice]
        cells = np.full(len(mdp) * width, -1)
        cells[keys] = np.arange(len(keys))
        pairs = cells[cells >= 0]
        counts = np.cumsum(cells >= 0)
        first = np.append(0, counts[width - 1 :: width])
        smaller = replace(mdp, first=first, transitions=mdp.transitions[pairs], rewards=mdp.rewards[pairs])
        return DistinctPairs(smaller, pairs, counts[keys] - 1)

    @cached_property
    def spelling(self) -> Spelling:
        """How the tree's scripts write tests of the world's variables."""
        return Spelling(self.gated.source, self.world.states.variables)

    @cached_property
    def unspellable(self) -> frozenset[str]:
        """The variables that the tree's scripts cannot compare with each of their values."""
        return frozenset(v.name for v in self.world.states.variables if not self.spelling.can_test(v))

    @property
    def notes(self) -> list[str]:
        """A sentence for each variable that new guards may not read everywhere."""
        stale = {name for gate in self.gated.gates for name in gate.unreadable}
        return self.spelling.notes + [
            f"The tree itself writes '{name}', so new guards read it only just behind its writer."
            for name in self.world.states.names
            if name in stale
        ]

    def unreadable(self, gate: Gate) -> frozenset[str]:
        """The variables that a new test in the gate may not read: stale there, or not to be spelt."""
        return gate.unreadable | self.unspellable

    @property
    def first_offer(self) -> AllowedChoices:
        """The choices with nothing in progress."""
        return self.offers[self.gated.open_flow.start]

    @cached_property
    def decisions_at(self) -> dict[Place, slice]:
        bounds = np.searchsorted(self.place, np.arange(len(self.offers) + 1))
        return dict(zip(self.offers, starmap(slice, pairwise(bounds)), strict=True))

    def states_of(self, pairs: Indices | slice) -> Indices:
        return self.state[self.mdp.owners[pairs]]

    def pairs_of(self, place: Place) -> Iterator[tuple[Choice, Indices]]:
        """Each choice that is offered at a place, with its pairs."""
        decisions = self.decisions_at[place]
        begin, end = self.mdp.first[[decisions.start, decisions.stop]]
        for choice in self.offers[place].allowed:
            yield choice, begin + np.flatnonzero(self.choice[begin:end] == self.choices.index(choice))

    def stuck_state(self, policy: Indices) -> int | None:
        """A state that the policy reaches from a start, and in which it runs no action."""
        stuck = self.choice[policy] == STUCK
        if stuck.any():
            stuck &= reachable(self.mdp.transitions[policy], np.arange(len(policy) + 1), self.mdp.start > 0)
        return int(self.state[stuck.argmax()]) if stuck.any() else None

    def require_an_action(self) -> None:
        """Refuse an input that reaches a state in which nothing happens at all."""
        if (state := self.stuck_state(self.written)) is not None:
            raise no_action(self.world.states.describe(state), self.gated.source)


def facts_of(world: TransitionTable) -> Facts:
    """The facts of all a world's states."""
    return Facts(Binding(world.vocabulary, world.states.variables), world.states, world.rows >= 0)


def compile_process(gated: GatedTree, world: TransitionTable, facts: Facts) -> Process:
    """The decisions and pairs that the tree's gates give it in the world."""
    offers = offers_of(gated, world, facts)
    choices = tuple(dict.fromkeys(choice for offer in offers.values() for choice in offer.allowed))
    cell, choice, is_written = _pairs(offers, choices, world.possible)
    size = len(world.states)
    places = {place: index for index, place in enumerate(offers)}

    # A cell is place * size + state. Steps lead to cells, and the cells that are reached become decisions.
    action = np.array([c.action for c in choices] + [0])[choice]
    then = np.array([places[c.then] for c in choices] + [0])[choice]
    rows = np.where(choice == STUCK, -1, world.rows[action, cell % size])
    moves = _steps(world, rows, then * size, len(places) * size)
    live = np.concatenate([world.possible, np.zeros(moves.shape[1] - size, bool)])
    if len(places) > 1:
        live = reachable(moves, np.searchsorted(cell, np.arange(len(live) + 1)), live)
        used = np.flatnonzero(live[cell])
        cell, choice, is_written = cell[used], choice[used], is_written[used]
        rows, moves = rows[used], moves[used]
    decisions = np.flatnonzero(live)
    if not live.all():
        columns = (np.cumsum(live) - 1).astype(moves.indices.dtype)[moves.indices]
        moves = csr_array((moves.data, columns, moves.indptr), shape=(len(cell), len(decisions)))

    ruin = -(2 * np.abs(world.rewards).max(initial=0) + 1) / (1 - world.discount)
    mdp = Mdp(
        first=np.append(np.flatnonzero(np.diff(cell, prepend=-1)), len(cell)),
        transitions=moves,
        rewards=np.where(rows < 0, ruin, world.rewards[rows]),
        start=np.where(decisions < size, world.start[decisions % size], 0),
        discount=world.discount,
    )
    return Process(
        world=world,
        facts=facts,
        gated=gated,
        offers=offers,
        choices=choices,
        mdp=mdp,
        place=decisions // size,
        state=decisions % size,
        choice=choice,
        written=np.flatnonzero(is_written),
    )


def offers_of(gated: GatedTree, world: TransitionTable, facts: Facts) -> dict[Place, AllowedChoices]:
    """The choices at every place that the tree can come to, the start first."""
    offers: dict[Place, AllowedChoices] = {}
    waiting = [gated.open_flow.start]
    for place in waiting:
        if place not in offers:
            offers[place] = ChoiceFinder(gated).offer(place, facts, world.possible)
            waiting.extend(choice.then for choice in offers[place].allowed)
        if len(offers) * len(world.states) > MAX_DECISIONS:
            raise InputError(
                f"{len(world.states):,} states at {len(offers):,} or more places in the tree is over the "
                f"limit of {MAX_DECISIONS:,} decisions. Use fewer states, or shorter sequences and repeats.",
                gated.source.root.location,
            )
    return offers


def _pairs(
    offers: dict[Place, AllowedChoices], choices: tuple[Choice, ...], states: Mask
) -> tuple[Indices, Indices, Mask]:
    """Each pair's cell, its choice, and whether the input makes it, in the order of the cells."""
    numbers = {choice: index for index, choice in enumerate(choices)}
    nowhere = np.zeros_like(states)
    parts = []
    for place, offer in enumerate(offers.values()):
        stuck = states & ~np.any([nowhere, *offer.written.values()], axis=0)
        allowed = np.stack([*offer.allowed.values(), stuck], axis=1)
        written = np.stack([*(offer.written.get(choice, nowhere) for choice in offer.allowed), stuck], axis=1)
        state, column = np.nonzero(allowed)
        number = np.array([*map(numbers.get, offer.allowed), STUCK])
        parts.append((place * len(states) + state, number[column], written[allowed]))
    cell, choice, is_written = map(np.concatenate, zip(*parts, strict=True))
    return cell, choice, is_written


def _steps(world: TransitionTable, rows: Indices, shifts: Indices, width: int) -> csr_array:
    """The world's rows, each with its columns shifted. Row -1 is empty."""
    real = rows >= 0
    moves = world.transitions[rows[real]]
    lengths = np.zeros(len(rows) + 1, moves.indptr.dtype)
    lengths[1:][real] = np.diff(moves.indptr)
    columns = moves.indices
    if shifts.any():
        columns = columns + np.repeat(shifts.astype(columns.dtype), lengths[1:])
    return csr_array((moves.data, columns, lengths.cumsum(dtype=lengths.dtype)), shape=(len(rows), width))
