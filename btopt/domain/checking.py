"""Check an expression against a world's variables, and restate it in terms of them alone."""

from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from btopt.domain.states import States, Variable
from btopt.domain.vocabulary import Vocabulary
from btopt.errors import InputError, suggest
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name, substitute, walk

MAX_PARTS = 500_000
MAX_DEPTH = 150

_DIVISIONS = ("/", "//", "%")
_BITWISE = ("&", "|", "^", "~")


class Type(NamedTuple):
    texts: tuple[str, ...] | None = None
    """The texts that it can be. None for a number, which a boolean also is."""
    real: bool = False


def resolve(
    expression: Expression, variables: States | Iterable[Variable], vocabulary: Vocabulary
) -> Expression:
    """A test or a number, with definitions, conditions and bare enum values put in and its types checked."""
    return resolve_as(Type(), expression, variables, vocabulary)


def resolve_as(
    wanted: Type | None,
    expression: Expression,
    variables: States | Iterable[Variable],
    vocabulary: Vocabulary,
    random: bool = False,
) -> Expression:
    """The same for a value of the `wanted` type, or of any. Only a `random` one may call `randint`."""
    known = {v.name: v for v in (variables.variables if isinstance(variables, States) else variables)}
    meanings = {
        n: m for n, m in {**vocabulary.definitions, **vocabulary.conditions}.items() if n not in known
    }
    resolved = substitute(expression, meanings)
    check_size(resolved)
    checker = _Checker(expression, known, [*known, *meanings], random)
    found = checker.type(resolved)
    if wanted is not None:
        checker.match(wanted, found, resolved)
        checker.among(wanted, _given_texts(resolved))
    return resolved


def type_of(variable: Variable) -> Type:
    kind = variable.values.dtype.kind
    return Type(tuple(variable.values.tolist()) if kind == "U" else None, kind == "f")


def enum_values(variables: Iterable[Variable]) -> dict[str, Expression]:
    """The texts that may be written without quotes: all but those that a variable is named."""
    types = {variable.name: type_of(variable) for variable in variables}
    return {
        text: Literal(text) for type_ in types.values() for text in type_.texts or () if text not in types
    }


def check_size(expression: Expression) -> None:
    """Refuse an expression that is too large once the parts that it shares are written out."""
    sizes: dict[tuple[int, int], int] = {}

    def size(part: Expression, depth: int) -> int:
        if not isinstance(part, Apply):
            return 1
        if depth > MAX_DEPTH:
            raise InputError(f"definitions nest over the limit of {MAX_DEPTH} operators deep. Flatten them.")
        if (key := (id(part), depth)) not in sizes:
            sizes[key] = 1 + sum(size(operand, depth + 1) for operand in part.operands)
        return sizes[key]

    if size(expression, 1) > MAX_PARTS:
        raise InputError(
            f"written out, this expression is over the limit of {MAX_PARTS:,} parts. Shorten it."
        )


def check_divisions(expression: Expression, states: States) -> None:
    """Refuse a division by zero in any of these states, unless `&&`, `||` or `?` passes over it."""
    if not isinstance(expression, Apply) or not any(
        isinstance(part, Apply) and part.operator in _DIVISIONS for part in walk(expression)
    ):
        return
    operator, operands = expression.operator, expression.operands
    if operator == "?":
        check_divisions(operands[0], states)
        holds = states.holds(operands[0])
        check_divisions(operands[1], states.subset(holds))
        check_divisions(operands[2], states.subset(~holds))
        return
    for operand in operands:
        check_divisions(operand, states)
        if operator in ("&&", "||"):
            states = states.subset(states.holds(operand) == (operator == "&&"))
    if operator in _DIVISIONS and (zero := states.evaluate(operands[1]) == 0).any():
        where = states.describe(int(zero.argmax()))
        fix = "Rule that out with `when`, `needs` or `? :`."
        raise InputError(f"{quoted(expression)} divides by zero where {where}. {fix}")


def quoted(expression: Expression) -> str:
    text = to_text(expression)
    return f'"{text}"' if len(text) <= 120 else f'"{text[:117]}..."'


def _given_texts(expression: Expression) -> list[str]:
    """The texts that are written out as the expression's possible results."""
    if isinstance(expression, Apply) and expression.operator == "?":
        return [text for result in expression.operands[1:] for text in _given_texts(result)]
    return [expression.value] if isinstance(expression, Literal) and isinstance(expression.value, str) else []


class _Checker:
    def __init__(self, whole: Expression, variables: dict[str, Variable], names: list[str], random: bool):
        self.whole, self.variables, self.names, self.random = whole, variables, names, random
        self.types: dict[int | str, Type] = {}

    def fail(self, cause: str, fix: str) -> NoReturn:
        raise InputError(f"{cause} in {quoted(self.whole)}. {fix.strip()}".strip())

    def type(self, part: Expression) -> Type:
        if isinstance(part, Literal):
            return Type((part.value,) if isinstance(part.value, str) else None, isinstance(part.value, float))
        if (key := part.id if isinstance(part, Name) else id(part)) not in self.types:
            self.types[key] = self.variable(part.id) if isinstance(part, Name) else self.result(part)
        return self.types[key]

    def variable(self, name: str) -> Type:
        if name not in self.variables:
            self.fail(f"unknown variable '{name}'", suggest(name, self.names))
        return type_of(self.variables[name])

    def result(self, part: Apply) -> Type:
        operator, operands = part.operator, part.operands
        types = [self.type(operand) for operand in operands]
        if operator in ("==", "!="):
            self.comparable(part, *types)
            return Type()
        if operator == "?":
            self.match(Type(), types[0], operands[0])
            self.match(types[1], types[2], operands[2])
            texts = tuple(dict.fromkeys((types[1].texts or ()) + (types[2].texts or ())))
            return Type(texts or None, types[1].real or types[2].real)
        if operator == "..":
            self.fail(
                "texts cannot be joined with '..'", "Compare each one, or write a range as 1 <= x <= 3."
            )
        if operator == "randint" and not self.random:
            self.fail("randint is used outside a `set`", "Use `chance` or `one_of`.")
        if operator in COMPARISONS and all(type_.texts for type_ in types):
            self.fail(f"texts have no order to test with '{operator}'", "Name each value, with == or !=.")
        for operand, type_ in zip(operands, types, strict=True):
            self.match(Type(), type_, operand)
        real = operator == "/" or any(type_.real for type_ in types)
        if real and operator in _BITWISE:
            self.fail(f"'{operator}' works on the bits of whole numbers", "For a power, multiply.")
        return Type(None, real and operator not in (*COMPARISONS, "&&", "||", "!"))

    def comparable(self, comparison: Apply, left: Type, right: Type) -> None:
        if (left.texts is None) != (right.texts is None):
            text = (left.texts or right.texts or ("",))[0]
            self.fail(
                "text is compared with a number", f"Compare like with like, such as with '{text}' or 1."
            )
        if all(isinstance(operand, Literal) for operand in comparison.operands):
            return  # A constant from [define], which switches a rule on or off.
        if left.texts and right.texts and set(left.texts).isdisjoint(right.texts):
            known, other = (right, left) if isinstance(comparison.operands[0], Literal) else (left, right)
            self.among(known, other.texts or ())

    def match(self, wanted: Type, found: Type, part: Expression) -> None:
        if found.texts and not wanted.texts:
            fix = f"Compare it, as in == '{found.texts[0]}'."
            self.fail(f"{to_text(part)[:60]} is text, but a number or a test is needed", fix)
        if wanted.texts and not found.texts:
            self.fail(f"{to_text(part)[:60]} is not text", f"Write a value such as '{wanted.texts[0]}'.")

    def among(self, known: Type, texts: Iterable[str]) -> None:
        values = dict.fromkeys(known.texts or ())
        for text in texts:
            if text not in values:
                self.fail(f"unknown value '{text}'", suggest(text, values))
