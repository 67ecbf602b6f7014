"""Where a rewrite would let a RUNNING action go on, though the input would have interrupted it.

An action of a world ends in one step, so no return shows this. It is found by the engine's own tick rules.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from btopt.decisions.gates import GatedTree
from btopt.decisions.process import Process, offers_of
from btopt.decisions.routing import route
from btopt.decisions.subsets import as_mask
from btopt.domain.arrays import Indices, Mask
from btopt.tree.branches import actions, branches, has_action, is_within, nodes_in, renumbered, rereads_tests
from btopt.tree.flow import ActionVertex
from btopt.tree.nodes import Kind, Node, Position


class LostInterruption(NamedTuple):
    """The states that a node's guard must stop, and pass, for the node to be interrupted as it was."""

    barred: Mask
    wanted: Mask


class Interruptions:
    """The interruptions of the input, against which its rewrites are checked."""

    def __init__(self, process: Process) -> None:
        self._process = process

    @cached_property
    def _input(self) -> _RunningTree:
        return _RunningTree(self._process, self._process.gated.source.root)

    def lost(self, root: Node) -> dict[Position, LostInterruption]:
        """The nodes, outer ones first, that go on where the input stopped them and they never start.

        They are branches or, once every branch stops where it should, the parts of branches.
        """
        origins = {position: node.origin or () for position, node in actions(root)}
        if not (suspects := [leaf for leaf in origins if self._is_at_risk(root, leaf, origins)]):
            return {}
        output = _RunningTree(self._process, root)
        lost, kept = {}, {}
        for leaf in suspects:
            if goes_on := output.successors(leaf) and self._input.successors(origins[leaf]):
                runs = output.successors(leaf).get(leaf, output.nowhere)
                kept[leaf] = runs & goes_on.get(origins[leaf], False)
                lost[leaf] = runs & ~kept[leaf] & ~self._waived(origins[leaf], output, origins)
        found: dict[Position, LostInterruption] = {}
        for positions in (sorted(dict(branches(root))), _parts(root)):
            for position in positions:
                if not (inside := [leaf for leaf in lost if is_within(leaf, position) and lost[leaf].any()]):
                    continue
                entered = output.entering(position)
                if (barred := output.union(lost[leaf] for leaf in inside) & ~entered).any():
                    going_on = output.union(on for leaf, on in kept.items() if is_within(leaf, position))
                    found[position] = LostInterruption(barred, entered | (going_on & ~barred))
            if found:
                break
        return found

    def _is_at_risk(self, root: Node, leaf: Position, origins: dict[Position, Position]) -> bool:
        """Whether the leaf is under a node with memory, and has passed another or had a re-read guard."""
        if all(map(_starts_over, _path(root, leaf)[:-1])) and not root.at(leaf).guards:
            return False
        has_passed = any(other > leaf and origin < origins[leaf] for other, origin in origins.items())
        return has_passed or any(map(_rereads_guard, _path(self._process.gated.source.root, origins[leaf])))

    def _waived(self, origin: Position, output: _RunningTree, origins: dict[Position, Position]) -> Mask:
        """Where an earlier action took over in the input, but the rewrite chooses none that could."""
        earlier = {leaf: on for leaf, on in self._input.successors(origin).items() if leaf and leaf < origin}
        chosen = output.union(output.starting(leaf) for leaf in origins if origins[leaf] in earlier)
        return output.union(earlier.values()) & ~chosen


class _RunningTree:
    """A tree whose actions may return RUNNING. Its leaves go by their own positions."""

    def __init__(self, process: Process, root: Node) -> None:
        self._process = process
        gated = GatedTree(process.gated.source.with_root(renumbered(root)))
        self._flow = gated.open_flow
        self._offers = offers_of(gated, process.world, process.facts)
        vertices = (vertex for place in reversed(self._offers) for vertex in self._flow.routes(place))
        self._acts = {vertex.node.origin: vertex for vertex in vertices if isinstance(vertex, ActionVertex)}
        self._successors: dict[Position, dict[Position | None, Mask]] = {}
        self.nowhere = np.zeros_like(process.world.possible)

    def successors(self, leaf: Position) -> dict[Position | None, Mask]:
        """Where each leaf acts on the tick after this one was RUNNING. Empty if it cannot be left running."""
        if leaf not in self._successors:
            self._successors[leaf] = {}
            if leaf in self._acts and (place := self._flow.while_running(self._acts[leaf])):
                routing = route(self._flow.routes(place), self._process.facts, self._process.world.possible)
                self._successors[leaf] = {at: self._mask(on) for at, on in routing.by_leaf().items()}
        return self._successors[leaf]

    def entering(self, position: Position) -> Mask:
        """Where a tick that comes from outside the node runs one of its actions."""
        return self.union(
            self._mask(where)
            for place, offer in self._offers.items()
            if not place.is_inside(position)
            for choice, where in offer.written.items()
            if is_within(choice.leaf, position)
        )

    def starting(self, leaf: Position) -> Mask:
        """Where the leaf is chosen while nothing is running."""
        offers = (offer for place, offer in self._offers.items() if not place.point.running)
        return self.union(
            self._mask(on) for offer in offers for choice, on in offer.written.items() if choice.leaf == leaf
        )

    def _mask(self, states: Indices) -> Mask:
        return as_mask(states, len(self.nowhere))

    def union(self, masks: Iterable[Mask]) -> Mask:
        return reduce(np.logical_or, masks, self.nowhere)


def _parts(root: Node) -> Iterator[Position]:
    """The nodes that a test may stop, such as the arms of an IfThenElse.

    A selector or decorator in a sequence is none. It may succeed without acting, which a test would bar.
    """
    for position, node in nodes_in(root):
        is_step = root.at(position[:-1]).kind is Kind.SEQUENCE
        if position and (node.kind in (Kind.ACTION, Kind.SEQUENCE) or not is_step):
            yield position


def _path(root: Node, leaf: Position) -> list[Node]:
    return [root.at(leaf[:depth]) for depth in range(len(leaf) + 1)]


def _starts_over(node: Node) -> bool:
    return node.kind in (Kind.SELECTOR, Kind.SEQUENCE, Kind.SUBTREE) and not (node.memory or node.guards)


def _rereads_guard(node: Node) -> bool:
    only_chooses = node.kind is Kind.SELECTOR and all(map(has_action, node.children)) and not node.guards
    return rereads_tests(node) and not only_chooses
