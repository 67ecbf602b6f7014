"""A guard as a formula: single tests, joined by `&&` and `||`."""

from collections.abc import Callable, Iterator

from btopt.expressions.syntax import Apply, Expression, Literal, all_of, any_of, transform

Path = tuple[int, ...]
"""The operands to follow from a formula down to one of its parts."""

AND, OR = "&&", "||"
JOINED = {AND: all_of, OR: any_of}


def joiner(formula: Expression) -> str:
    """AND or OR, or nothing for a single test or a constant."""
    return formula.operator if isinstance(formula, Apply) and formula.operator in JOINED else ""


def operands(formula: Expression) -> tuple[Expression, ...]:
    """What the formula joins."""
    return formula.operands if isinstance(formula, Apply) and joiner(formula) else ()


def parts(formula: Expression, path: Path = (), above: str = "") -> Iterator[tuple[Path, Expression, str]]:
    """Every part, outermost first, with its path and the operator that joins it to its siblings."""
    yield path, formula, above
    for index, operand in enumerate(operands(formula)):
        yield from parts(operand, (*path, index), joiner(formula))


def is_test(formula: Expression) -> bool:
    """Whether the formula is one test."""
    return not joiner(formula) and not isinstance(formula, Literal)


def tests_of(formula: Expression) -> list[Expression]:
    """The single tests, in order."""
    return [part for _, part, _ in parts(formula) if is_test(part)]


def with_part(formula: Expression, path: Path, new: Expression | None) -> Expression:
    """The formula with another part at `path`, or without that part."""
    if not path:
        return all_of([] if new is None else [new])
    terms, index = list(operands(formula)), path[0]
    terms[index : index + 1] = (
        [] if new is None and not path[1:] else [with_part(terms[index], path[1:], new)]
    )
    return JOINED[joiner(formula)](dict.fromkeys(terms))


def with_tests(formula: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The formula with `change` applied to each single test."""
    if joiner(formula):
        return JOINED[joiner(formula)](with_tests(operand, change) for operand in operands(formula))
    return change(formula) if is_test(formula) else formula


def swapped(old: Expression, new: Expression, formula: Expression) -> Expression:
    """The formula with one test in the place of another."""
    return transform(formula, lambda part: new if part == old else part)
