"""Syntax tree to text, parenthesised so that every version of BehaviorTree.CPP reads it alike."""

from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name, Value

_LONGEST_CHAIN = 50
"""Engines before 4.9 refuse long runs of operators, so longer ones are written in groups."""


def to_text(expression: Expression) -> str:
    match expression:
        case Literal(value):
            return literal_text(value)
        case Name(name):
            return name
        case Apply(operator, operands) if operator.isalpha():
            return f"{operator}({', '.join(map(to_text, operands))})"
        case Apply(operator, (operand,)):
            return operator + _operand(operand, operator)
        case Apply("?", operands):
            return "{} ? {} : {}".format(*(_operand(operand, "?") for operand in operands))
        case Apply(operator, operands) if len(operands) > _LONGEST_CHAIN:
            groups = [operands[i : i + _LONGEST_CHAIN] for i in range(0, len(operands), _LONGEST_CHAIN)]
            return to_text(Apply(operator, tuple(Apply(operator, g) if g[1:] else g[0] for g in groups)))
    return f" {expression.operator} ".join(_operand(o, expression.operator) for o in expression.operands)


def literal_text(value: Value) -> str:
    if isinstance(value, str):
        return f'"{value}"' if "'" in value else f"'{value}'"
    return str(value).lower()


def _operand(operand: Expression, outer: str) -> str:
    text = to_text(operand)
    if not isinstance(operand, Apply) or operand.operator.isalpha():
        return f"({text})" if text[0] == "-" and outer in ("-", "!", "~") else text
    if outer in ("&&", "||", "?"):
        plain = operand.operator in COMPARISONS or len(operand.operands) == 1
    else:
        plain = outer in COMPARISONS and operand.operator in ("+", "-", "*", "/")
    return text if plain else f"({text})"
