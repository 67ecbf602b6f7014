"""What a tree's tests and actions ask of the variables, as far as a vocabulary says."""

from collections import defaultdict

from btopt.domain.binding import entry_for
from btopt.domain.states import HIDDEN
from btopt.domain.vocabulary import Vocabulary
from btopt.expressions.syntax import TRUE, Expression, Name, substitute
from btopt.tree.branches import nodes_in
from btopt.tree.nodes import Kind, Node


class Meanings:
    """The expression behind each test and action. An undescribed condition is a boolean of its own name."""

    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        self.has_world = vocabulary is not None
        self._vocabulary = vocabulary = vocabulary or Vocabulary(())
        self._conditions = {
            name: Name(name) if test == Name(HIDDEN + name) else test
            for name, test in vocabulary.conditions.items()
        }
        self._names = {**vocabulary.definitions, **self._conditions}
        self._signatures: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """The different conditions that have been met under each label, numbered from 1."""

    def test(self, node: Node, test: Expression | None) -> Expression:
        """One of the node's tests, or the node itself if it is a condition."""
        if test is not None:
            return substitute(test, self._names)
        if described := entry_for(node, self._conditions):
            return self._conditions[described]
        namesakes = self._signatures[node.label]
        number = namesakes.setdefault(node.signature, len(namesakes) + 1)
        return Name(node.label if number == 1 else f"{node.label}#{number}")

    def action(self, node: Node) -> str:
        """The world's name for an action."""
        return entry_for(node, self._vocabulary.actions) or node.label

    def needs(self, action: Node) -> Expression:
        """Where the action is available."""
        return substitute(self._vocabulary.needs.get(self.action(action), TRUE), self._names)

    def all_in(self, root: Node) -> list[Expression]:
        """All that the tree's nodes test and its actions need."""
        found = []
        for _, node in nodes_in(root):
            found += [self.test(node, test) for test in node.tests()]
            if node.is_opaque_test:
                found.append(self.test(node, None))
            elif node.kind is Kind.ACTION:
                found.append(self.needs(node))
        return found
