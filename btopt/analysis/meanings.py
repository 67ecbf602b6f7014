"""What a tree's tests and actions ask of the variables, as far as a vocabulary says."""

from btopt.analysis.guesses import tests_of
from btopt.domain.binding import Binding
from btopt.domain.states import HIDDEN
from btopt.domain.vocabulary import Vocabulary
from btopt.expressions.syntax import TRUE, Expression, Name, substitute
from btopt.tree.branches import nodes_in
from btopt.tree.nodes import Kind, Node


class Meanings:
    """A condition that nothing describes in an expression is a boolean of its own name."""

    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        self.has_world = vocabulary is not None
        self._vocabulary = vocabulary = vocabulary or Vocabulary(())
        self._binding = Binding(vocabulary, ())
        self._conditions = {
            name: Name(name) if test == Name(HIDDEN + name) else test
            for name, test in vocabulary.conditions.items()
        }
        self._names = {**vocabulary.definitions, **self._conditions}

    def test(self, node: Node, test: Expression | None) -> Expression:
        """One of the node's tests, or the node itself if it is a condition."""
        if test is not None:
            return substitute(test, self._names)
        described = self._binding.condition(node)
        return self._conditions[described] if described else Name(node.label)

    def action(self, node: Node) -> str:
        """The world's name for an action."""
        names = (node.name, node.signature, node.type)
        return next((name for name in names if name in self._vocabulary.actions), node.label)

    def needs(self, action: Node) -> Expression:
        return substitute(self._vocabulary.needs.get(self.action(action), TRUE), self._names)

    def all_in(self, root: Node) -> list[Expression]:
        found = []
        for _, node in nodes_in(root):
            named = node.kind is Kind.CONDITION or (node.kind is Kind.CHECK and node.test is None)
            found += [self.test(node, test) for test in [*tests_of(node), *[None] * named]]
            found += [self.needs(node)] if node.kind is Kind.ACTION else []
        return found
