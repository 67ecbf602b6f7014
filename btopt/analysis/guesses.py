"""What a tree alone suggests about its leaves and variables, where no world says."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name, Value, walk
from btopt.tree.nodes import Kind, Node
from btopt.tree.semantics import case_tests

_ASKS = re.compile(r"(?i:is|has|can|are|was|should|check|if|not|at|in)(?![a-z])|.*(Condition|\?)$")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def with_guessed_leaves(root: Node) -> Node:
    """An undeclared leaf is a condition if it is named like one or only ever leads a branch."""
    uses = list(_leaf_uses(root, leads=False, chosen=False))
    acting = {node.type for node, leads in uses if not leads and not _ASKS.match(node.type)}

    def guessed(node: Node) -> Node:
        kind = Kind.ACTION if node.type in acting else Kind.CONDITION
        return replace(node, kind=kind) if node.kind is Kind.LEAF else node

    return root.transformed(guessed)


def _leaf_uses(node: Node, leads: bool, chosen: bool) -> Iterator[tuple[Node, bool]]:
    """Each undeclared leaf, and whether it stands where a guard does. `chosen` is for a selector's child."""
    if node.kind is Kind.LEAF:
        yield node, leads
    for index, child in enumerate(node.children):
        first = index == 0 and len(node.children) > 1
        asks = node.builtin in ("IfThenElse", "WhileDoElse") or (node.kind is Kind.SEQUENCE and chosen)
        offered = node.kind is Kind.SELECTOR or (chosen and len(node.children) == 1)
        yield from _leaf_uses(child, leads or (first and asks) or node.builtin == "Inverter", offered)


def tests_of(node: Node) -> list[Expression]:
    """All that the node itself tests."""
    return [*node.expressions(), *(case_tests(node) if node.builtin.startswith("Switch") else ())]


def simple_comparison(test: Expression) -> tuple[str, str, Value] | None:
    """The variable, operator and value of a test such as `hp <= 3` or `3 >= hp`."""
    match test:
        case Apply(operator, (Name(name), Literal(value))) if operator in COMPARISONS:
            return name, operator, value
        case Apply(operator, (Literal(value), Name(name))) if operator in COMPARISONS:
            return name, _MIRRORED.get(operator, operator), value
    return None


def compared_values(tests: Iterable[Expression]) -> dict[str, list[Value]]:
    """The values that each name is compared with. One that is tested bare is compared with false."""
    found: dict[str, list[Value]] = {}
    for test in tests:
        for part in walk(Apply("!", (test,))):
            if isinstance(part, Name):
                found.setdefault(part.id, [])
            elif comparison := simple_comparison(part):
                found.setdefault(comparison[0], []).append(comparison[2])
            elif isinstance(part, Apply) and part.operator in ("!", "&&", "||", "?"):
                for operand in part.operands[: 1 if part.operator == "?" else None]:
                    if isinstance(operand, Name):
                        found.setdefault(operand.id, []).append(False)
    return found
