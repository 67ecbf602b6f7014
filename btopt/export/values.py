"""The types of variables, and expressions restated so that a strictly typed language takes them."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from btopt.errors import InputError
from btopt.expressions.evaluator import EQUAL_WITHIN, scalar_evaluator
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import (
    COMPARISONS,
    FALSE,
    Apply,
    Expression,
    Literal,
    Name,
    all_of,
    any_of,
    compare,
    names,
    negate,
    walk,
)
from btopt.tree.wording import shortened

BOOLEAN, WHOLE, REAL, TEXT = "boolean", "whole", "real", "text"
_OF_VALUE = {bool: BOOLEAN, int: WHOLE, float: REAL, str: TEXT}
_LOGIC = ("&&", "||", "!")
_BITWISE = ("&", "|", "^", "~")


class Type(NamedTuple):
    kind: str
    values: tuple[str, ...] = ()
    """An enum's texts. Empty for a text that may be anything."""


Types = Mapping[str, Type]


def kind_of(expression: Expression, types: Types) -> str:
    match expression:
        case Literal(value):
            return _OF_VALUE[type(value)]
        case Name(name):
            return types[name].kind
    operator, operands = expression.operator, expression.operands
    if operator in COMPARISONS or operator in _LOGIC:
        return BOOLEAN
    kinds = {kind_of(operand, types) for operand in operands[operator == "?" :]}
    if operator == "?" and len(kinds) == 1:
        return kinds.pop()
    return REAL if operator == "/" or REAL in kinds else WHOLE


def inferred_types(tests: Iterable[Expression]) -> dict[str, Type]:
    """Types from how the tests use each variable. A number is real unless it is used as a count."""
    uses: dict[str, set[str]] = {}
    alike = []
    for test in tests:
        uses |= {name: set() for name in names(test) if name not in uses}
        for part in walk(test):
            if not isinstance(part, Apply) or part.operator in _LOGIC:
                continue
            operands = part.operands[part.operator == "?" :]
            read = [operand.id for operand in operands if isinstance(operand, Name)]
            met = {_OF_VALUE[type(o.value)] for o in operands if isinstance(o, Literal)}
            if part.operator in _BITWISE:
                met = {"bits"}
            elif part.operator not in ("==", "!=", "?"):
                met = met & {REAL} or {"number"}
            elif len(read) == 2:
                alike.append(read)
            for name in read:
                uses[name] |= met or {"compared"}
    for left, right in alike * len(alike):
        uses[left] = uses[right] = uses[left] | uses[right]
    ranked = {TEXT: TEXT, "bits": WHOLE, REAL: REAL, WHOLE: WHOLE, "number": REAL, BOOLEAN: BOOLEAN}
    return {
        name: Type(next((kind for use, kind in ranked.items() if use in found), REAL if found else BOOLEAN))
        for name, found in uses.items()
    }


def strict(test: Expression, types: Types) -> Expression:
    """The same test with constants folded, and with nothing left to a language's own conversions.

    Logic takes only booleans and arithmetic only numbers. Texts are compared as `variable == text`,
    and reals are equal within BehaviorTree.CPP's tolerance.
    """
    try:
        return _Strict(types).test(test)
    except (ArithmeticError, TypeError) as error:
        raise InputError(f'"{shortened(to_text(test), 120)}" cannot be exported: {error}.') from None


class _Strict(NamedTuple):
    types: Types

    def test(self, part: Expression) -> Expression:
        match part:
            case Apply("&&" | "||" as operator, operands):
                return (all_of if operator == "&&" else any_of)(map(self.test, operands))
            case Apply("!", (operand,)):
                return negate(self.test(operand))
            case Apply("?", (chooser, then, otherwise)):
                return self.either(chooser, self.test(then), self.test(otherwise))
            case Apply(operator, (left, right)) if operator in COMPARISONS:
                return self.comparison(operator, left, right)
        return part if kind_of(part, self.types) == BOOLEAN else self.comparison("!=", part, Literal(0), True)

    def either(self, chooser: Expression, then: Expression, otherwise: Expression) -> Expression:
        chooser = self.test(chooser)
        return any_of([all_of([chooser, then]), all_of([negate(chooser), otherwise])])

    def comparison(
        self, operator: str, left: Expression, right: Expression, exact: bool = False
    ) -> Expression:
        kinds = {kind_of(left, self.types), kind_of(right, self.types)}
        if operator in ("==", "!=") and kinds in ({TEXT}, {BOOLEAN}):
            if kinds == {TEXT}:
                same = self.same_text(left, right)
            else:
                same = self.either(right, left := self.test(left), negate(left))
            return same if operator == "==" else negate(same)
        left, right = self.number(left), self.number(right)
        if operator in ("==", "!=") and REAL in kinds and not exact:
            gap = _folded("abs", _folded("-", left, right))
            return _folded("<=" if operator == "==" else ">", gap, Literal(EQUAL_WITHIN))
        return _folded(operator, left, right)

    def same_text(self, left: Expression, right: Expression) -> Expression:
        match left, right:
            case (Apply(_, (chooser, then, otherwise)), other) | (
                other,
                Apply(_, (chooser, then, otherwise)),
            ):
                return self.either(chooser, self.same_text(then, other), self.same_text(otherwise, other))
            case (Name(name), Literal(text)) | (Literal(text), Name(name)):
                return compare(name, "==", text) if text in (self.types[name].values or [text]) else FALSE
            case Name(name), _ if texts := self.types[name].values:
                return any_of(
                    all_of(self.same_text(side, Literal(t)) for side in (left, right)) for t in texts
                )
        return _folded("==", left, right)

    def number(self, part: Expression) -> Expression:
        kind = kind_of(part, self.types)
        if kind == TEXT or (isinstance(part, Apply) and part.operator == ".."):
            raise TypeError("texts can only be compared with other texts, by == or !=")
        if kind == BOOLEAN:
            part = Apply("?", (part, Literal(1), Literal(0)))
        if not isinstance(part, Apply):
            return part
        operator = part.operator
        operands = [self.number(operand) for operand in part.operands[operator == "?" :]]
        if operator == "?":
            chooser = self.test(part.operands[0])
            return (
                operands[not chooser.value]
                if isinstance(chooser, Literal)
                else Apply("?", (chooser, *operands))
            )
        if operator in ("/", "//", "%") and operands[1] in (Literal(0), Literal(0.0)):
            raise ZeroDivisionError("it divides by zero")
        if operator in _BITWISE and kind == REAL:
            raise TypeError(f"'{operator}' works on the bits of whole numbers")
        if operator == "~":
            return _folded("-", Literal(-1), *operands)
        while len(operands) > 2:  # min and max
            operands[-2:] = [_folded(operator, *operands[-2:])]
        return _folded(operator, *operands)


def _folded(operator: str, *operands: Expression) -> Expression:
    applied = Apply(operator, operands)
    if not all(isinstance(operand, Literal) for operand in operands):
        return applied
    value = scalar_evaluator(applied)({})
    if not math.isfinite(value):
        raise OverflowError("a number is too large")
    return Literal(value if abs(value) < 2**63 else float(value))
