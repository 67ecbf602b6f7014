"""Sending many states through a tree at once, from one place to the actions that they reach."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from btopt.decisions.gates import blank_in, is_exit
from btopt.decisions.mdp import Mask
from btopt.domain.binding import Binding
from btopt.domain.states import States
from btopt.errors import InputError
from btopt.expressions.syntax import Expression
from btopt.tree.flow import Act, Fork, Idle, Place, Vertex
from btopt.tree.nodes import Node, Position, Tree

IDLE = -1
"""The idle step, as an action's index."""

_CACHE_BYTES = 200_000_000


class Choice(NamedTuple):
    """A way to the next step: the leaf that runs, the world's action for it, and the place after."""

    leaf: Position | None
    action: int
    then: Place


class Facts:
    """What holds in each of some states."""

    def __init__(self, binding: Binding, states: States, available: Mask) -> None:
        """`available` is [action, state], with the idle step last."""
        self.binding, self.states, self.available = binding, states, available
        self._truths: dict[Hashable, Mask] = {}

    def holds(self, node: Node, test: Expression | None) -> Mask:
        """Where one of the node's tests passes, or the node itself if it is a condition."""
        key = (node.name, node.type, node.ports, test)
        if key not in self._truths:
            if len(self._truths) * max(self.available.shape[1], 10_000) > _CACHE_BYTES:
                self._truths.clear()
            self._truths[key] = self.where(self.binding.meaning(node, test))
        return self._truths[key]

    def where(self, meaning: Expression) -> Mask:
        return self.states.holds(meaning)

    def choice(self, vertex: Act | Idle) -> Choice:
        return choice_at(vertex, self.binding)


def choice_at(vertex: Act | Idle, binding: Binding) -> Choice:
    if isinstance(vertex, Idle):
        return Choice(None, IDLE, vertex.then)
    return Choice(vertex.node.origin, binding.action(vertex.node), vertex.then)


class Routing(NamedTuple):
    arrivals: dict[Vertex, Mask]
    choices: dict[Choice, Mask]
    """The states in which each choice is taken, or may be. A state under none of them is stuck."""
    failures: dict[Hashable, Mask]
    """Where each action was refused, each selector ran out of branches, and the tick did nothing."""


def failure_of(vertex: Vertex) -> Hashable | None:
    """What gives up at this vertex, under a key that does not change when branches move."""
    if isinstance(vertex, Fork):
        return vertex.test if is_exit(vertex.test) else None
    return vertex.node.origin if isinstance(vertex, Act) else IDLE


def route(
    routes: list[Vertex],
    facts: Facts,
    states: Mask,
    gates: Mapping[Expression | None, Mask | None],
    failures: Mapping[Hashable, Mask] | None = None,
) -> Routing:
    """Follow `states` through `routes`.

    `gates` says where each gate is open; None leaves it free, and states go both ways. With `failures`,
    nothing may give up but where that says so: we rely on a failure only where the input did.
    """
    routing = Routing({routes[0]: states}, {}, {})

    def giving_up(vertex: Vertex, here: Mask) -> Mask:
        if failures is not None:
            here = here & failures.get(failure_of(vertex), False)
        _add(routing.failures, failure_of(vertex), here)
        return here

    for vertex in routes:
        if (here := routing.arrivals.get(vertex)) is None:
            continue
        if isinstance(vertex, Idle):
            _add(routing.choices, facts.choice(vertex), giving_up(vertex, here) & facts.available[IDLE])
        elif isinstance(vertex, Act):
            choice = facts.choice(vertex)
            _add(routing.choices, choice, here & facts.available[choice.action])
            _add(routing.arrivals, vertex.refused, giving_up(vertex, here & ~facts.available[choice.action]))
        elif is_exit(vertex.test):
            _add(routing.arrivals, vertex.yes, giving_up(vertex, here))
        else:
            passes = passing(vertex, facts, gates)
            _add(routing.arrivals, vertex.yes, here if passes is None else here & passes)
            _add(routing.arrivals, vertex.no, here if passes is None else here & ~passes)
    return routing


def passing(fork: Fork, facts: Facts, gates: Mapping[Expression | None, Mask | None]) -> Mask | None:
    """Where the fork's test passes. None for a free gate."""
    blank, inverted = blank_in(fork.test)
    if blank not in gates:
        return facts.holds(fork.node, fork.test)
    opened = gates[blank]
    return ~opened if inverted and opened is not None else opened


def no_action(state: str, tree: Tree) -> InputError:
    return InputError(
        f"no action runs when {state}. Add a last branch with no condition, or name the action for doing "
        'nothing: idle = "..." in the world.',
        tree.root.location,
    )


def _add(masks: dict[Any, Mask], key: Hashable, states: Mask) -> None:
    if np.count_nonzero(states):
        masks[key] = masks[key] | states if key in masks else states
