"""Other ways to write a test: shorter, or as its cases."""

from collections.abc import Callable, Iterator

from btopt.expressions.logic import JOINED, OR, joiner, operands
from btopt.expressions.syntax import Apply, Expression, all_of, negate, transform


def negations_pushed_in(test: Expression) -> Expression:
    """The test with no `!` in front of an `&&`, an `||` or a comparison."""
    return transform(
        test, lambda p: negate(p.operands[0]) if isinstance(p, Apply) and p.operator == "!" else p
    )


def cases_of(test: Expression) -> list[Expression]:
    """The test with each alternative of each `||` in the place of them all. It holds if one of them does."""
    test = negations_pushed_in(test)
    terms = operands(test)
    if joiner(test) == OR:
        return [case for term in terms for case in cases_of(term)]
    splits = [(index, cases) for index, cases in enumerate(map(cases_of, terms)) if len(cases) > 1]
    return [all_of([*terms[:i], case, *terms[i + 1 :]]) for i, cases in splits for case in cases] or [test]


def simplest(test: Expression, is_right: Callable[[Expression], bool]) -> Expression:
    """The test without each term that it can lose and still be right. Later terms go first."""
    while shorter := next(filter(is_right, _with_a_term_less(test)), None):
        test = shorter
    return test


def _with_a_term_less(test: Expression) -> Iterator[Expression]:
    if operator := joiner(test):
        join, terms = JOINED[operator], operands(test)
        for index in reversed(range(len(terms))):
            yield join(terms[:index] + terms[index + 1 :])
        for index in reversed(range(len(terms))):
            for shorter in _with_a_term_less(terms[index]):
                yield join([*terms[:index], shorter, *terms[index + 1 :]])
