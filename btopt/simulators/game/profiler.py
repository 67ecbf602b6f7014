"""What watching the input play shows of its leaves, which nobody has declared.

A leaf is taken for a condition if it never runs on, and either leads a sequence without changing the
observation, or sometimes fails and changes nothing at all when it succeeds. Any other is an action.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

from py_trees.behaviour import Behaviour
from py_trees.behaviours import Success
from py_trees.blackboard import Blackboard
from py_trees.common import Status

from btopt.domain.observations import plain
from btopt.errors import InputError
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import Value, names
from btopt.formats.python.behaviours import Guard, Predicate
from btopt.simulators.game.episode import GameEpisode, Tick, wrap_tick
from btopt.tree.nodes import Kind, Node, Position

MOST_INTEGERS = 12
"""A whole number that shows more values than this is binned."""
_CELLS = 40
_MOST_VALUES = 500
"""How much of the game is watched for a change."""
_OWN_ATTRIBUTES = frozenset(vars(Success("")))


@dataclass
class LeafProfile:
    """By the positions of the nodes."""

    statuses: dict[Position, set[str]] = field(default_factory=lambda: defaultdict(set))
    shows: set[Position] = field(default_factory=set)
    """The leaves that have changed the observation."""
    changes: set[Position] = field(default_factory=set)
    """Those that have changed anything."""
    strays: set[Position] = field(default_factory=set)
    """The checks that the observation has not always settled as the blackboard did."""
    sample: list[dict[str, Value]] = field(default_factory=list)
    """The observation at each tick."""
    frames: int = 0

    def add(self, other: LeafProfile) -> None:
        for position, statuses in other.statuses.items():
            self.statuses[position] |= statuses
        self.shows |= other.shows
        self.changes |= other.changes
        self.strays |= other.strays
        self.sample += other.sample
        self.frames += other.frames

    def evened(self) -> list[dict[str, Value]]:
        """The sample's values one by one, with the common ones thinned out to the root of their number.

        A poor tree dwells in a corner of its states, and bins must also cover where a better one goes.
        """
        thinned = [self.sample[0]]
        for name in self.sample[0]:
            values = [observation[name] for observation in self.sample if name in observation]
            reals = [float(x) for x in values if not isinstance(x, str) and math.isfinite(x)]
            width = (max(reals, default=0) - min(reals, default=0)) / _CELLS or 1
            cells = defaultdict(list)
            for value in values:
                cells[value if isinstance(value, str) or math.isinf(value) else value // width].append(value)
            thinned += ({name: x} for cell in cells.values() for x in cell[:: math.isqrt(len(cell))])
        return thinned

    def roles(self, root: Node, declared: Mapping[str, str]) -> Roles:
        conditions = set()
        for position, node in root.walk():
            said = declared.get(node.name) or declared.get(node.type)
            is_leaf = node.kind is Kind.LEAF
            if is_leaf and (said.lower() == "condition" if said else self._tests(root, position)):
                conditions.add(position)
        checks = {position for position, node in root.walk() if node.kind is Kind.CHECK and node.test}
        return Roles(frozenset(conditions), frozenset(checks - self.strays))

    def _tests(self, root: Node, position: Position) -> bool:
        statuses = self.statuses.get(position, set())
        if "RUNNING" in statuses or position in self.shows:
            return False
        if _leads(root, position):
            return True
        may_be_goal = bool(position) and position[-1] == 0 and root.at(position[:-1]).kind is Kind.SELECTOR
        return (
            position not in self.changes and "FAILURE" in statuses and ("SUCCESS" in statuses or may_be_goal)
        )


class Roles(NamedTuple):
    conditions: frozenset[Position]
    """The custom leaves that only test."""
    observed: frozenset[Position]
    """The checks that can be read from the observation."""

    def bind(self, root: Node, origin: Callable[[Position], Position | None]) -> Node:
        """The tree with its leaves told apart. `origin` gives the place in the input of each."""

        def told(node: Node) -> Node:
            if node.kind is Kind.SCRIPT or node.builtin == "Running":  # A command, and a wait.
                return replace(node, kind=Kind.ACTION)
            if node.kind is not Kind.LEAF:
                return node
            tests = origin(node.origin or ()) in self.conditions
            return replace(node, kind=Kind.CONDITION if tests else Kind.ACTION)

        return root.transformed(told)


def _leads(root: Node, position: Position) -> bool:
    """Whether the leaf, or the Inverter over it, has something after it in a sequence."""
    if not position:
        return False
    parent = root.at(position[:-1])
    if parent.builtin == "Inverter":
        return _leads(root, position[:-1])
    return parent.kind is Kind.SEQUENCE and position[-1] < len(parent.children) - 1


class LeafProfiler:
    """Fills a survey as a match is played, and changes nothing in it."""

    def __init__(self, match: GameEpisode, root: Node) -> None:
        self.survey, self._game = LeafProfile(), match.game
        checks: dict[Position, list[tuple[Position, Any, Predicate]]] = defaultdict(list)
        for position, node in root.walk():
            behaviour = match.behaviour(root, position)
            if node.kind is Kind.LEAF:
                wrap_tick(behaviour, self._leaf, position, _leads(root, position))
            elif node.kind is Kind.CHECK and node.test is not None:
                above = (position[:depth] for depth in reversed(range(len(position))))
                selector = next((p for p in above if root.at(p).kind is Kind.SELECTOR), ())
                checks[selector].append((position, behaviour, Predicate(to_text(node.test))))
        for selector, found in checks.items():
            wrap_tick(match.behaviour(root, selector), self._selector, found)
        wrap_tick(match.root, self._root)

    def _root(self, _: Behaviour, tick: Tick) -> Iterator[Behaviour]:
        self.survey.sample.append(plain(self._game.observe()))
        yield from tick()

    def _selector(
        self, _: Behaviour, tick: Tick, checks: list[tuple[Position, Any, Predicate]]
    ) -> Iterator[Behaviour]:
        observed = self._game.observe()
        for position, check, test in checks:
            if position not in self.survey.strays and not _agrees(check, test, observed):
                self.survey.strays.add(position)
        yield from tick()

    def _leaf(self, leaf: Behaviour, tick: Tick, position: Position, leads: bool) -> Iterator[Behaviour]:
        survey = self.survey
        is_open = not ("RUNNING" in survey.statuses[position] or position in survey.shows)
        closely = is_open and position not in survey.changes and not leads
        observed = dict(self._game.observe()) if is_open else None
        values = _fingerprint(self._game, leaf) if closely else None
        ticked = list(tick())
        survey.statuses[position].add(leaf.status.name)
        if leaf.status is Status.SUCCESS:
            if is_open and observed != dict(self._game.observe()):
                survey.shows.add(position)
            if closely and values != _fingerprint(self._game, leaf):
                survey.changes.add(position)
        yield from ticked


def _agrees(check: Behaviour, test: Predicate, observed: Mapping[str, Any]) -> bool:
    if not observed.keys() >= set(names(test.expression)):
        return False
    try:
        passes = check.test() if isinstance(check, Guard) else check.update() is Status.SUCCESS
        return passes == test.holds(observed)
    except (InputError, KeyError, TypeError):  # What it reads is set later in the tick.
        return False


def _fingerprint(game: object, leaf: Behaviour) -> list[object]:
    """The plain values nearest to the leaf: in the game, on the blackboard and in the leaf's module."""
    module = getattr(leaf.update, "__globals__", {})
    own = [value for name, value in vars(leaf).items() if name not in _OWN_ATTRIBUTES]
    held = [value for value in own if not isinstance(value, int | float | str)]  # Not its own counters.
    waiting = [*held, game, Blackboard.storage, *(v for name, v in module.items() if name[:2] != "__")]
    seen: set[int] = set()
    values: list[object] = []
    for value in islice(waiting, _MOST_VALUES):
        if value is None or isinstance(value, int | float | str | Enum):
            values.append(value)
        elif id(value) not in seen and not isinstance(value, Behaviour | type | ModuleType):
            seen.add(id(value))
            values.append(id(value))
            waiting += islice(_parts(value), _MOST_VALUES - min(len(waiting), _MOST_VALUES))
    return values


def _parts(value: Any) -> Iterable[object]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if hasattr(type(value), "tobytes"):
        return [hash(value.tobytes())]
    slots = [getattr(value, name, None) for name in getattr(type(value), "__slots__", ())]
    return [*slots, *getattr(value, "__dict__", {}).values()]
