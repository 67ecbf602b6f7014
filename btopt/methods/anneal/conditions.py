"""Putting the user's own conditions back where a guard has only their names."""

from btopt.expressions.syntax import FALSE, TRUE, Apply, Expression, all_of, any_of, split, transform, walk
from btopt.methods.anneal.features import Features
from btopt.tree.edit import with_tests_changed
from btopt.tree.nodes import Engine, Kind, Node, check, selector, sequence

_INVERTER = Node(Kind.DECORATOR, "Inverter", builtin="Inverter")


class ConditionWriter:
    """Writes the names in `Features.named` as the nodes that they stand for."""

    def __init__(self, features: Features, engine: Engine) -> None:
        self._features, self._engine = features, engine

    def written(self, root: Node) -> Node:
        """The tree with each named condition as its own leaf or, in an attribute, as what it tests."""
        return root.transformed(self._with_conditions)

    def _with_conditions(self, node: Node) -> Node:
        if node.kind is Kind.CHECK:
            return node
        children: list[Node] = []
        for child in node.children:
            if child.kind is not Kind.CHECK or not child.test or not self._names_condition(child.test):
                children.append(child)
            elif (nodes := self._nodes(child.test)).kind is node.kind is Kind.SEQUENCE:
                children += nodes.children
            else:
                children.append(nodes)
        return with_tests_changed(node.with_children(children), self._spelt_out)

    def _names_condition(self, test: Expression) -> bool:
        return any(part in self._features.named for part in walk(test))

    def _spelt_out(self, test: Expression) -> Expression:
        features = self._features
        return transform(test, lambda part: features.meaning(part) if part in features.named else part)

    def _nodes(self, test: Expression) -> Node:
        if not isinstance(test, Apply) or not self._names_condition(test):
            return self._features.named.get(test) or check(self._engine, test)
        if test.operator == "!":
            return _INVERTER.with_children(map(self._nodes, test.operands))
        terms = split(test, test.operator)
        joined, composite = (all_of, sequence) if test.operator == "&&" else (any_of, selector)
        script = joined(term for term in terms if not self._names_condition(term))
        parts = [*filter(self._names_condition, terms), *([] if script in (TRUE, FALSE) else [script])]
        return composite(self._engine, map(self._nodes, parts), memory=True)
