"""Syntax tree to text. Mixed operators get parentheses, as versions of BehaviorTree.CPP group them apart."""

from btopt.expressions.syntax import (
    COMPARISONS,
    FAMILIES,
    Apply,
    EnumName,
    Expression,
    Literal,
    Name,
    Value,
    transform,
)

_LONGEST_CHAIN = 50
"""Engines before 4.9 refuse long runs of operators, so longer ones are written in groups."""
_LONGEST_ARITHMETIC_CHAIN = 25
_PARENTHESES = "()"


def to_text(expression: Expression) -> str:
    """The expression as people read it. Stored files identify tests by this text."""
    match expression:
        case EnumName(value):
            return str(value)
        case Literal(value):
            return literal_text(value)
        case Name(name):
            return name
        case Apply(operator, operands) if _is_call(operator):
            return f"{operator.removesuffix(_PARENTHESES)}({', '.join(map(to_text, operands))})"
        case Apply(operator, (operand,)):
            return operator + _operand(operand, operator)
        case Apply("?", operands):
            return "{} ? {} : {}".format(*(_operand(operand, "?") for operand in operands))
        case Apply(operator, operands) if len(operands) > _LONGEST_CHAIN:
            groups = [operands[i : i + _LONGEST_CHAIN] for i in range(0, len(operands), _LONGEST_CHAIN)]
            return to_text(Apply(operator, tuple(Apply(operator, g) if g[1:] else g[0] for g in groups)))
    return f" {expression.operator} ".join(_operand(o, expression.operator) for o in expression.operands)


def to_script(expression: Expression) -> str:
    """The expression with the further parentheses that engines before 4.9 need: `(temp < -4) && !open`."""
    return to_text(transform(expression, _one_family))


def literal_text(value: Value) -> str:
    """A value as a script writes it."""
    if isinstance(value, str):
        return f'"{value}"' if "'" in value else f"'{value}'"
    return str(value).lower()


def _is_call(operator: str) -> bool:
    return operator.isalpha() or operator == _PARENTHESES


def _operand(operand: Expression, outer: str) -> str:
    return f"({to_text(operand)})" if _needs_parentheses(operand, outer) else to_text(operand)


def _needs_parentheses(operand: Expression, outer: str) -> bool:
    if not isinstance(operand, Apply) or _is_call(operand.operator):
        return _is_negative(operand) and outer in ("-", "!", "~")
    if outer in ("&&", "||", "?"):
        return operand.operator not in COMPARISONS and len(operand.operands) > 1
    return not (outer in COMPARISONS and operand.operator in ("+", "-", "*", "/"))


def _is_negative(part: Expression) -> bool:
    return isinstance(part, Literal) and literal_text(part.value).startswith("-")


def _one_family(part: Expression) -> Expression:
    """The part with its arithmetic in parentheses, if that would stand beside another family's operator."""
    if not isinstance(part, Apply):
        return part
    if len(_families(part)) < 2 and len(part.operands) <= _LONGEST_ARITHMETIC_CHAIN:
        return part
    operands = (Apply(_PARENTHESES, (o,)) if FAMILIES["-"] in _families(o) else o for o in part.operands)
    return Apply(part.operator, tuple(operands))


def _families(part: Expression) -> set[str]:
    """The families of the operators that are printed outside any parentheses."""
    if not isinstance(part, Apply) or _is_call(part.operator):
        return {FAMILIES["-"]} if _is_negative(part) else set()
    own = {FAMILIES[part.operator]} if part.operator in FAMILIES else set()
    return own.union(*(_families(o) for o in part.operands if not _needs_parentheses(o, part.operator)))
