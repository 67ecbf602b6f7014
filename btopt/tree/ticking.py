"""A tree's tick as a machine that stops at each leaf, and whose every state is a value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from btopt.tree.nodes import Tree
from btopt.tree.rules import RUNNING, SKIPPED, LeafRule, Outcome, Rule, RuleKey, Status, TickMemory
from btopt.tree.semantics import rule_for


class TickState(NamedTuple):
    """A moment in a tick: a rule is about to start, or has just returned `status`."""

    key: RuleKey
    status: Status | None = None
    running: frozenset[RuleKey] = frozenset()
    notes: frozenset[tuple[RuleKey, Any]] = frozenset()


class Ticker:
    """One tick is one pass over the tree: `tickExactlyOnce`, or py_trees' `tick_once`."""

    def __init__(self, tree: Tree, *, in_steps: bool = True) -> None:
        """`in_steps` fits the rules to a world. Without it they are the engine's, pass for pass."""
        self._root = rule_for(tree.root, tree.engine)
        self._rules: dict[RuleKey, Rule] = {}
        self._parents: dict[RuleKey, tuple[Rule, int]] = {}
        stack = [self._root]
        while stack:
            rule = stack.pop()
            self._rules[rule.key] = rule
            if in_steps:
                rule.fit_to_steps()
            self._parents.update((child.key, (rule, i)) for i, child in enumerate(rule.children))
            stack.extend(rule.children)
        self.start = TickState(self._root.key)

    def question(self, point: TickState) -> LeafRule | None:
        rule = self._rules[point.key]
        return rule if point.status is None and isinstance(rule, LeafRule) else None

    def is_end(self, point: TickState) -> bool:
        return point.status is not None and point.key == self._root.key

    def advance(self, point: TickState) -> TickState:
        """The next question, or the end of the tick."""
        while not (self.is_end(point) or self.question(point)):
            point = self._move(point)
        return point

    def unwind(self, point: TickState) -> TickState:
        """The last moment before the tick starts another node, or its end."""
        while not self.is_end(point) and (following := self._move(point)).status is not None:
            point = following
        return point

    def next_tick(self, end: TickState) -> TickState:
        assert end.status is not None
        memory = _thaw(end)
        _record(self._root, end.status, memory)
        return _freeze(self._root, None, memory)

    def tick(self, point: TickState, answer: Callable[[LeafRule], Status]) -> TickState:
        """Run from `point` to the end of the tick."""
        point = self.advance(point)
        while question := self.question(point):
            point = self.advance(point._replace(status=answer(question)))
        return point

    def _move(self, point: TickState) -> TickState:
        rule, memory = self._rules[point.key], _thaw(point)
        if point.status is None:
            move = rule.start(memory)
        else:
            resumed = rule.key in memory.running
            _record(rule, point.status, memory)
            rule, child = self._parents[rule.key]
            move = rule.resume(memory, Outcome(child, point.status, resumed))
        if isinstance(move, Status):
            return _freeze(rule, move, memory)
        return _freeze(rule.children[move], None, memory)


def _record(rule: Rule, status: Status, memory: TickMemory) -> None:
    if status is RUNNING or (status is SKIPPED and rule.lingers(memory)):
        memory.running.add(rule.key)
    else:
        memory.running.discard(rule.key)
        rule.forget(memory)
        rule.halt_children(memory)


def _thaw(point: TickState) -> TickMemory:
    return TickMemory(set(point.running), dict(point.notes))


def _freeze(rule: Rule, status: Status | None, memory: TickMemory) -> TickState:
    return TickState(rule.key, status, frozenset(memory.running), frozenset(memory.notes.items()))
