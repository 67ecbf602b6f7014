"""A tree in a world that can only be played, one state at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from btopt.decisions.choices import Chooser
from btopt.decisions.gates import GatedTree
from btopt.decisions.index import choice_label, place_label
from btopt.decisions.mdp import Mask
from btopt.decisions.routing import Choice, Facts, choice_at, no_action
from btopt.domain.binding import Binding
from btopt.domain.observations import variables_in
from btopt.domain.states import describe
from btopt.domain.vocabulary import Vocabulary
from btopt.expressions.evaluator import Evaluator, scalar_evaluator
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import Expression, Value
from btopt.tree.flow import Act, Flow, Fork, Place, Vertex
from btopt.tree.nodes import Tree
from btopt.tree.rules import LeafRule, Rule
from btopt.tree.semantics import case_tests, rule_for

Variables = Mapping[str, Value]


def binding_for(tree: Tree, vocabulary: Vocabulary, observed: Variables) -> Binding:
    """For a world whose variables are known only from an observation."""
    tests = [*vocabulary.conditions.values(), *vocabulary.needs.values()]
    for _, node in tree.root.walk():
        tests += [*node.expressions(), *(case_tests(node) if node.builtin.startswith("Switch") else ())]
    return Binding(vocabulary, variables_in([observed], tests))


def meanings_in(tree: Tree, binding: Binding) -> list[Expression]:
    """All that the tree and its actions' `needs` test, over the world's variables."""

    def questions(rule: Rule) -> Iterator[LeafRule]:
        if isinstance(rule, LeafRule) and not rule.acts():
            yield rule
        for child in rule.children:
            yield from questions(child)

    tested = [binding.meaning(q.node, q.test) for q in questions(rule_for(tree.root, tree.engine))]
    return list(dict.fromkeys([*tested, *binding.needs]))


class Player:
    """Makes the choices of a tree as it stands."""

    def __init__(self, tree: Tree, binding: Binding, idle: int | None) -> None:
        self._flow, self._binding, self._idle = Flow(tree), binding, idle
        self._needs = [scalar_evaluator(test) for test in binding.needs]
        self._tests: dict[Fork, Evaluator] = {}
        self._actions: dict[Act, int] = {}
        self.start = self._flow.start

    def act(self, place: Place, variables: Variables) -> tuple[int, Place]:
        """The world's action to take, and where the tree then stands."""
        vertex: Vertex = self._flow.routes(place)[0]
        while True:
            if isinstance(vertex, Fork):
                if vertex not in self._tests:
                    self._tests[vertex] = scalar_evaluator(self._binding.meaning(vertex.node, vertex.test))
                vertex = vertex.yes if self._tests[vertex](variables) else vertex.no
            elif isinstance(vertex, Act):
                if vertex not in self._actions:
                    self._actions[vertex] = self._binding.action(vertex.node)
                if self._needs[self._actions[vertex]](variables):
                    return self._actions[vertex], vertex.then
                vertex = vertex.refused
            elif self._idle is None:
                raise no_action(describe(variables), self._flow.tree)
            else:
                return self._idle, vertex.then


class Offers:
    """The choices that a rewrite could give a tree. States that its tests cannot tell apart share them."""

    def __init__(self, gated: GatedTree, binding: Binding, idle: int | None) -> None:
        self._chooser, self._binding, self._idle = Chooser(gated), binding, idle
        self.tests = meanings_in(gated.source, binding)
        self._tests = [scalar_evaluator(test) for test in self.tests]
        self._known: dict[tuple[Place, tuple[bool, ...]], tuple[Choice, ...]] = {}
        self.start = self._chooser.flow.start

    def at(self, place: Place, variables: Variables) -> tuple[Choice, ...]:
        key = (place, tuple(bool(test(variables)) for test in self._tests))
        if key not in self._known:
            facts = _OneState(self._binding, variables, self._idle is not None)
            self._known[key] = tuple(self._chooser.offer(place, facts, np.ones(1, bool)).allowed)
        if not self._known[key]:
            raise no_action(describe(variables), self._chooser.gated.source)
        return self._known[key]

    @property
    def signature(self) -> str:
        """Equal for two trees in which each state offers the same choices."""
        gated = self._chooser.gated
        gates = [f"{gate.owner} {to_text(gate.written)}" for gate in gated.gates]
        return "\n".join(
            [*self.by_label()[1], *map(to_text, self.tests), *gates, *map(str, sorted(gated.scope.kept))]
        )

    def by_label(self) -> tuple[dict[str, Place], dict[str, Choice]]:
        """Every place and choice that the tree has, by the labels that a saved table gives them."""
        places, choices = {place_label(self.start): self.start}, {}
        waiting = [self.start]
        for place in waiting:
            for vertex in self._chooser.flow.routes(place):
                if not isinstance(vertex, Fork):
                    choice = choice_at(vertex, self._binding)
                    choices[choice_label(choice, self._binding.vocabulary.actions)] = choice
                    if place_label(choice.then) not in places:
                        places[place_label(choice.then)] = choice.then
                        waiting.append(choice.then)
        return places, dict(sorted(choices.items()))


class _OneState(Facts):
    def __init__(self, binding: Binding, variables: Variables, idles: bool) -> None:
        self.binding, self._variables, self._truths = binding, variables, {}
        self.available = np.array([*map(self.where, binding.needs), [idles]])

    def where(self, meaning: Expression) -> Mask:
        return np.array([bool(scalar_evaluator(meaning)(self._variables))])
