"""The types of values, and the type of an expression's result."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from btopt.expressions.syntax import COMPARISONS, LOGIC, Expression, Literal, Name, Value

BOOLEAN, WHOLE, REAL, TEXT = "boolean", "whole", "real", "text"
KIND_OF_VALUE: Mapping[type, str] = {bool: BOOLEAN, int: WHOLE, float: REAL, str: TEXT}
NOTHING_SEEN: Mapping[str, Value] = {BOOLEAN: False, WHOLE: math.inf, REAL: math.inf, TEXT: "None"}
"""What None in an observation stands for, among values of each kind."""


class Type(NamedTuple):
    """The type of a variable or of an expression."""

    kind: str
    values: tuple[str, ...] = ()
    """An enum's texts. Empty for a text that may be anything."""


Types = Mapping[str, Type]


def applied_type(operator: str, operands: Iterable[Type]) -> Type:
    """The type of an operator's result. It does not check that the operands suit it."""
    if operator in COMPARISONS or operator in LOGIC:
        return Type(BOOLEAN)
    results = list(operands)[1:] if operator == "?" else list(operands)
    kinds = {result.kind for result in results}
    if operator == "?" and len(kinds) == 1:
        return Type(kinds.pop(), tuple(dict.fromkeys(results[0].values + results[1].values)))
    return Type(REAL if operator == "/" or REAL in kinds else WHOLE)


def kind_of(expression: Expression, types: Types) -> str:
    """Whether the expression's value is BOOLEAN, WHOLE, REAL or TEXT, given the types of its variables."""
    match expression:
        case Literal(value):
            return KIND_OF_VALUE[type(value)]
        case Name(name):
            return types[name].kind
    return applied_type(expression.operator, (Type(kind_of(o, types)) for o in expression.operands)).kind
