"""A tree's tick as a machine that stops at each leaf, and whose every state is a value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from btopt.tree.kinds import Status
from btopt.tree.nodes import Tree
from btopt.tree.rules import ChildResult, LeafRule, Rule, RuleKey, TickMemory
from btopt.tree.semantics import rules_of


class TickState(NamedTuple):
    """A moment in a tick: a rule is about to start, or has just returned `status`."""

    key: RuleKey
    status: Status | None = None
    running: frozenset[RuleKey] = frozenset()
    notes: frozenset[tuple[RuleKey, Any]] = frozenset()

    @classmethod
    def of(cls, rule: Rule, status: Status | None, memory: TickMemory) -> TickState:
        if not (memory.running or memory.notes):
            return cls(rule.key, status)
        return cls(rule.key, status, frozenset(memory.running), frozenset(memory.notes.items()))

    def returning(self, status: Status) -> TickState:
        """The moment at which its rule returns that status."""
        return TickState(self.key, status, self.running, self.notes)

    def memory(self) -> TickMemory:
        """A copy that rules may change."""
        return TickMemory(set(self.running), dict(self.notes))


class Ticker:
    """A tree's ticks, move by move. A tick is one pass: `tickExactlyOnce`, or py_trees' `tick_once`."""

    def __init__(self, tree: Tree, *, in_steps: bool = True) -> None:
        """`in_steps` fits the rules to a world. Without it they are the engine's, clocks and all."""
        self._root = rules_of(tree.root)
        self._rules: dict[RuleKey, Rule] = {}
        self._parents: dict[Rule, tuple[Rule, int]] = {}
        for rule in self._root.walk():
            self._rules[rule.key] = rule
            for index, child in enumerate(rule.children):
                self._parents[child] = rule, index
            if in_steps:
                rule.fit_to_steps()
        self.start = TickState(self._root.key)

    def question(self, point: TickState) -> LeafRule | None:
        """The leaf or test whose status the tick is waiting for, if any."""
        rule = self._rules[point.key]
        return rule if point.status is None and isinstance(rule, LeafRule) else None

    def is_end(self, point: TickState) -> bool:
        return point.status is not None and point.key == self._root.key

    def advance(self, point: TickState) -> TickState:
        """The next question, or the end of the tick."""
        rule, status, memory = self._rules[point.key], point.status, point.memory()
        while not isinstance(rule, LeafRule) if status is None else rule is not self._root:
            rule, status = self._move(rule, status, memory)
        return TickState.of(rule, status, memory)

    def unwind(self, point: TickState) -> TickState:
        """The last moment before the tick starts another node, or its end."""
        rule, status, memory = self._rules[point.key], point.status, point.memory()
        while status is None or rule is not self._root:
            rule, status = self._move(rule, status, memory)
            if status is None:
                break
            point = TickState.of(rule, status, memory)
        return point

    def next_tick(self, end: TickState) -> TickState:
        """The start of the tick that follows."""
        assert end.status is not None
        memory = end.memory()
        self._root.record(memory, end.status)
        return TickState.of(self._root, None, memory)

    def tick(self, point: TickState, answer: Callable[[LeafRule], Status]) -> TickState:
        """Run from `point` to the end of the tick."""
        point = self.advance(point)
        while question := self.question(point):
            point = self.advance(point.returning(answer(question)))
        return point

    def _move(self, rule: Rule, status: Status | None, memory: TickMemory) -> tuple[Rule, Status | None]:
        """The rule that starts or returns next. It changes `memory`."""
        if status is None:
            move = rule.start(memory)
        else:
            resumed = rule.key in memory.running
            rule.record(memory, status)
            rule, child = self._parents[rule]
            move = rule.resume(memory, ChildResult(child, status, resumed))
        return (rule.children[move], None) if isinstance(move, int) else (rule, move)
