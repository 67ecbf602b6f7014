"""A short expression that holds in some states and not in others. The remaining states are free."""

import math
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from btopt.domain.arrays import Floats, Indices, Mask
from btopt.domain.states import HIDDEN, States, Variable
from btopt.expressions.rounding import roundest
from btopt.expressions.syntax import (
    TRUE,
    Apply,
    Expression,
    Name,
    all_of,
    any_of,
    compare,
    count_tests,
    negate,
    split,
)

MOST_TESTS, _MOST_CELLS = 10_000, 1e9
"""The most tests that a rewrite puts in its allow-lists, and about ten seconds of work to find them."""
_DEEPEST = 16
"""Past this nesting, a test is repeated in each term rather than put in front of them."""


class ThresholdTest(NamedTuple):
    """The test that one variable's code is at most, or exactly, `code`."""

    variable: int
    code: int
    exact: bool
    inside: bool = True
    """False for the opposite test."""

    def holds(self, states: States, among: Indices) -> Mask:
        """Whether it holds in each of those states."""
        codes = states.codes[self.variable][among]
        return np.asarray((codes == self.code if self.exact else codes <= self.code) == self.inside)


class FormulaTooLongError(Exception):
    """A formula would overrun its `FormulaBudget`."""


@dataclass
class FormulaBudget:
    """What some formulas may still take between them."""

    tests: float = MOST_TESTS
    cells: float = _MOST_CELLS
    """The values of variables that may be read."""


def short_formula(
    states: States,
    wanted: Mask,
    barred: Mask,
    unreadable: Container[str] = (),
    budget: FormulaBudget | None = None,
) -> Expression:
    """A short test that passes the wanted states and no barred one, if what it may read tells them apart.

    Raises:
        FormulaTooLongError: There is a `budget`, and the test does not fit it.
    """
    budget = budget or FormulaBudget(math.inf, math.inf)
    shown = [i for i, v in enumerate(states.variables) if not is_hidden(v) and v.name not in unreadable]
    if len(shown) < len(states.variables):
        states = States(tuple(states.variables[index] for index in shown), states.codes[shown])
    yes, no = np.flatnonzero(wanted), np.flatnonzero(barred)
    found, tests = [], budget.tests
    for is_negated in (False, True):
        with suppress(FormulaTooLongError):
            cover = _cover(states, no, yes, budget) if is_negated else _cover(states, yes, no, budget)
            found.append(negate(cover) if is_negated else cover)
        budget.tests = min([tests, *(count_tests(f) + 1 for f in found)])  # A longer one is of no use.
    if not found or count_tests(shortest := min(found, key=count_tests)) > tests:
        raise FormulaTooLongError
    budget.tests = tests - count_tests(shortest)
    return shortest


def separates(passes: Mask, wanted: Mask, barred: Mask) -> bool:
    """Whether a test that passes these states passes all the wanted ones, and no barred one."""
    return bool(passes[wanted].all() and not passes[barred].any())


def _cover(states: States, yes: Indices, no: Indices, budget: FormulaBudget) -> Expression:
    """A disjunction for the `yes` states. Each term is the best single test, and what it still needs."""
    terms: list[Expression] = []
    while len(yes) and len(no):
        budget.cells -= (len(yes) + len(no)) * len(states.variables)
        if budget.tests < 1 or budget.cells < 0:
            raise FormulaTooLongError
        if not (cut := _best_cut(states, yes, no)):  # Only hidden facts tell these states apart.
            return TRUE if len(yes) > len(no) else any_of(terms)
        budget.tests -= 1
        taken = cut.holds(states, yes)
        rest = _cover(states, yes[taken], no[cut.holds(states, no)], budget)
        parts = split(rest, "||") if _depth(rest) > _DEEPEST else [rest]
        terms += [all_of([cut_test(states.variables[cut.variable], cut), part]) for part in parts]
        yes = yes[~taken]
    return TRUE if len(yes) else any_of(terms)


def _best_cut(states: States, yes: Indices, no: Indices) -> ThresholdTest | None:
    """The cut that tells the two sets apart best, on the side that is richer in `yes`."""
    cuts, yes_in, no_in = [], [], []
    for index, (variable, codes) in enumerate(zip(states.variables, states.codes, strict=True)):
        counts = [np.bincount(codes[among], minlength=len(variable.values)) for among in (yes, no)]
        present = np.flatnonzero(counts[0] + counts[1])
        for exact, applies in ((False, is_ordered(variable)), (True, is_discrete(variable))):
            if not applies:
                continue
            cuts.append(np.stack([np.full_like(present, index), present, np.full_like(present, exact)], 1))
            yes_in.append((counts[0] if exact else counts[0].cumsum())[present])
            no_in.append((counts[1] if exact else counts[1].cumsum())[present])
    if not cuts:
        return None
    # The contingency table of each cut: a and b are the `yes` and `no` states inside it, c and d outside.
    a, b = np.concatenate(yes_in), np.concatenate(no_in)
    c, d = len(yes) - a, len(no) - b
    gain = _entropy(a + c, b + d) - _entropy(a, b) - _entropy(c, d) + 1e-9
    gain *= np.where(a * b * c * d == 0, 2, 1)  # A pure side needs no further test.
    if not (splits := (a + b > 0) & (c + d > 0)).any():
        return None
    best = int(np.where(splits, gain, -np.inf).argmax())
    variable_index, code, is_exact = np.concatenate(cuts)[best].tolist()
    return ThresholdTest(
        variable_index, code, bool(is_exact), inside=bool(a[best] * d[best] >= b[best] * c[best])
    )


def _entropy(a: Indices, b: Indices) -> Floats:
    def term(n: Indices) -> Floats:
        return np.asarray(n * np.log(np.maximum(n, 1)))

    return term(a + b) - term(a) - term(b)


def is_hidden(variable: Variable) -> bool:
    """Whether the variable is a fact that no guard can test."""
    return variable.name.startswith(HIDDEN)


def is_ordered(variable: Variable) -> bool:
    """Whether the variable may be tested against a threshold."""
    return variable.values.dtype.kind in "if"


def is_discrete(variable: Variable) -> bool:
    """Whether the variable may be tested for one value."""
    return variable.values.dtype.kind != "f" and variable.edges is None


def cut_test(variable: Variable, cut: ThresholdTest) -> Expression:
    """The simplest test for a cut of this variable."""
    name = variable.name
    inside = cut.inside
    values = variable.values.tolist()
    value = values[cut.code]
    if isinstance(value, bool):
        return Name(name) if value == inside else negate(Name(name))
    if variable.edges is not None:
        return compare(name, "<" if inside else ">=", float(variable.edges[cut.code]))
    if isinstance(value, float):
        return compare(name, "<" if inside else ">=", roundest(value, values[cut.code + 1]))
    if len(values) == 2:
        return compare(name, "==", value if inside else values[1 - cut.code])
    if cut.exact:
        return compare(name, "==" if inside else "!=", value)
    if digits(above := int(roundest(value, values[cut.code + 1]))) < digits(value):
        return compare(name, "<" if inside else ">=", above)
    return compare(name, "<=" if inside else ">", value)


def digits(number: float) -> float:
    """The number of significant digits. A last 5 counts as half of one."""
    figures = f"{abs(number):.12e}".partition("e")[0].replace(".", "").rstrip("0")
    return max(len(figures) - (0.5 if figures.endswith("5") else 0), 1)


def _depth(expression: Expression) -> int:
    return 1 + max(map(_depth, expression.operands)) if isinstance(expression, Apply) else 0
