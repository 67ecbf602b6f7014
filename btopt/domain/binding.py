"""Which of a world's actions and conditions each of a tree's nodes is."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from btopt.domain.checking import resolve
from btopt.domain.states import Variable
from btopt.domain.vocabulary import Vocabulary
from btopt.errors import InputError, suggest
from btopt.expressions.syntax import TRUE, Expression
from btopt.tree.nodes import Engine, Kind, Node, Tree
from btopt.tree.semantics import rule_for

_CUSTOM = (Kind.LEAF, Kind.ACTION, Kind.CONDITION)


class Binding:
    def __init__(self, vocabulary: Vocabulary, variables: tuple[Variable, ...]) -> None:
        self.vocabulary, self.variables = vocabulary, variables
        self._actions = {name: index for index, name in enumerate(vocabulary.actions)}
        self._kinds = {
            **dict.fromkeys(sorted(vocabulary.instant), Kind.SCRIPT),
            **dict.fromkeys(vocabulary.actions, Kind.ACTION),
            **dict.fromkeys(vocabulary.conditions, Kind.CONDITION),
        }

    @cached_property
    def needs(self) -> list[Expression]:
        """Where each action is available, as far as the world declares that."""
        declared = (self.vocabulary.needs.get(name, TRUE) for name in self._actions)
        return [resolve(test, self.variables, self.vocabulary) for test in declared]

    def bind(self, tree: Tree) -> Tree:
        """The tree with each custom leaf marked as the action or condition that the world says it is."""
        return tree.with_root(self._bind(tree.root, tree.engine))

    def action(self, node: Node) -> int:
        return self._actions[str(_find(node, self._actions))]

    def condition(self, node: Node) -> str | None:
        """The name under which the world describes the node as a condition."""
        return _find(node, self.vocabulary.conditions)

    def meaning(self, node: Node, test: Expression | None) -> Expression:
        """What one of the node's tests, or the node itself if it is a condition, says of the variables."""
        described = self.condition(node) if test is node.test else None
        try:
            if test is not None:
                return resolve(test, self.variables, self.vocabulary)
        except InputError as error:
            if described is None:
                raise error.at(node.location) from None
        if described is None:
            raise InputError(
                f"the world does not say what the condition '{node.label}' tests. Add it under "
                f"[conditions].{suggest(node.label, self.vocabulary.conditions)}",
                node.location,
            )
        return resolve(self.vocabulary.conditions[described], self.variables, self.vocabulary)

    def replaces(self, node: Node, test: Expression | None) -> bool:
        """Whether an allow-list may stand in for that test."""
        if node.writes and test is node.test:
            return False
        try:
            if test is not None:
                resolve(test, self.variables, self.vocabulary)
                return True
        except InputError:
            pass
        holds_script = node.kind is not Kind.DECORATOR or node.type == node.builtin
        return test is node.test and holds_script and self.condition(node) in self.vocabulary.replaceable

    def _bind(self, node: Node, engine: Engine) -> Node:
        described = self._described(node)
        if described and (node.kind in (*_CUSTOM, Kind.SCRIPT) or described.kind is Kind.SCRIPT):
            return described
        if node.builtin == "Sleep":
            return replace(node, kind=Kind.SCRIPT)
        if node.kind in _CUSTOM:
            raise self._undescribed(node)
        if described and (node.kind, len(node.children), described.kind) == (Kind.UNKNOWN, 1, Kind.CONDITION):
            node, described = replace(node, kind=Kind.DECORATOR, builtin="EternalGuard"), None
        try:
            self._refuse_writes(node)
            bound = node.with_children([self._bind(child, engine) for child in node.children])
            if node.kind in (Kind.UNKNOWN, Kind.SUBTREE, Kind.DECORATOR):
                rule_for(bound, engine)  # Refuses a node whose meaning is not known.
        except InputError:
            if described is None:
                raise
            return described  # The world speaks of this part as a whole.
        return bound

    def _described(self, node: Node) -> Node | None:
        name = _find(node, self._kinds)
        return None if name is None else replace(node, kind=self._kinds[name])

    def _undescribed(self, node: Node) -> InputError:
        table = {Kind.ACTION: "[actions]", Kind.CONDITION: "[conditions]"}
        return InputError(
            f"the world does not describe '{node.signature}'. Add it under "
            f"{table.get(node.kind, '[actions] or [conditions]')}, or list it as `instant` if it takes no "
            f"step.{suggest(node.signature, self._kinds)}",
            node.location,
        )

    def _refuse_writes(self, node: Node) -> None:
        if written := [variable.name for variable in self.variables if variable.name in node.writes]:
            raise InputError(
                f"'{node.label}' sets '{written[0]}', which only the world's actions and events may change. "
                "Give the node a name, and describe it in the world as an action.",
                node.location,
            )


def _find(node: Node, known: Collection[str]) -> str | None:
    """By its name, then by its type with the most of its ports, then by its bare type."""
    if exact := next((name for name in (node.name, node.signature) if name in known), None):
        return exact
    ports, start = {f"{key}={value}" for key, value in node.ports}, f"{node.type}("
    named = {name: re.split(r", (?=\w+=)", name[len(start) : -1]) for name in known if name.startswith(start)}
    fitting = [name for name, some in named.items() if ports.issuperset(some)]
    return max(fitting, key=lambda name: len(named[name]), default=node.type if node.type in known else None)
