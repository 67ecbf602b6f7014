"""What the search edits: a behaviour tree cut down to tests, units, *and* and *or*.

A unit stands for a branch without its guard. It either takes the decision, or fails as a test does.
A plan *acts* if it holds a unit; in an *and*, only the last part may act.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias


class FeatureTest(NamedTuple):
    """The test that a feature's code is in `low..high` or, with `inside` false, that it is not."""

    feature: int
    low: int
    high: int
    inside: bool = True


class Join(NamedTuple):
    """The *and* or the *or* of some plans."""

    needs_all: bool
    parts: tuple[Plan, ...]


Plan: TypeAlias = FeatureTest | Join | int
PlanPath = tuple[int, ...]

UNIT, BLANK = -1, -2
"""In a program's row, these stand where a test has its feature."""
ROW = 5
"""A row is a feature, its range, and the rows that follow on yes and on no."""

ALWAYS, NEVER = Join(True, ()), Join(False, ())
HOLE = FeatureTest(BLANK, 0, 0)
"""A test that is yet to be chosen."""


def join(needs_all: bool, parts: Iterable[Plan]) -> Plan:
    """The simplest plan for the *and* or the *or* of the parts."""
    flat: list[Plan] = []
    for part in parts:
        if type(part) is not Join:
            flat.append(part)
        elif part.needs_all == needs_all:
            flat += part.parts
        elif part.parts:
            flat.append(part)
        else:
            return part
    return flat[0] if len(flat) == 1 else Join(needs_all, tuple(flat))


def both(*parts: Plan) -> Plan:
    """The *and* of the parts."""
    return join(True, parts)


def either(*parts: Plan) -> Plan:
    """The *or* of the parts."""
    return join(False, parts)


def opposite(guard: Plan) -> Plan:
    """The negation of a plan that does not act."""
    if isinstance(guard, Join):
        return Join(not guard.needs_all, tuple(map(opposite, guard.parts)))
    assert isinstance(guard, FeatureTest)
    return guard._replace(inside=not guard.inside)


def acts(plan: Plan) -> bool:
    """Whether the plan holds a unit."""
    while type(plan) is Join and plan.parts:
        plan = plan.parts[-1]
    return type(plan) is int


def branches_of(plan: Plan) -> tuple[Plan, ...]:
    """The branches that an acting plan tries in turn."""
    return plan.parts if isinstance(plan, Join) and not plan.needs_all else (plan,)


def guard_and_body(branch: Plan) -> tuple[Plan, Plan]:
    """A branch's tests, and its acting part."""
    if isinstance(branch, Join) and branch.needs_all:
        return both(*branch.parts[:-1]), branch.parts[-1]
    return ALWAYS, branch


def leaves(plan: Plan, path: PlanPath = ()) -> Iterator[tuple[PlanPath, FeatureTest | int]]:
    """The tests and units, in order, with their paths."""
    if isinstance(plan, Join):
        for index, part in enumerate(plan.parts):
            yield from leaves(part, (*path, index))
    else:
        yield path, plan


def units(plan: Plan) -> list[int]:
    """The units, in order."""
    return [leaf for _, leaf in leaves(plan) if isinstance(leaf, int)]


def at(plan: Plan, path: PlanPath) -> Plan:
    """The part at a path."""
    for index in path:
        plan = plan.parts[index]  # type: ignore[union-attr]
    return plan


def replaced(plan: Plan, path: PlanPath, new: Plan) -> Plan:
    """The plan with `new` for the part at a path."""
    if not path:
        return new
    assert isinstance(plan, Join)
    parts = list(plan.parts)
    parts[path[0]] = replaced(parts[path[0]], path[1:], new)
    return join(plan.needs_all, parts)


def without(plan: Plan, path: PlanPath) -> Plan:
    """The plan with that part gone. A branch that loses its body goes too."""
    parent = at(plan, path[:-1])
    is_condition = isinstance(parent, Join) and parent.needs_all and not acts(at(plan, path))
    return replaced(plan, path, ALWAYS if is_condition else NEVER)


def program(
    plan: Plan, fallback: int, test_sizes: Sequence[int], sizes: Sequence[int]
) -> tuple[list[int], int]:
    """The plan as rows that jump to earlier rows, from the last one, and its number of tests.

    Row 0 is the unit `fallback`, for when the whole plan fails. A hole counts for nothing.
    """
    rows = [UNIT, fallback, 0, 0, 0]
    size = 0

    def emit(part: Plan, yes: int, no: int) -> int:
        nonlocal size
        if type(part) is FeatureTest:
            feature, low, high, inside = part
            rows.extend((feature, low, high, yes, no) if inside else (feature, low, high, no, yes))
            size += 0 if feature == BLANK else test_sizes[feature]
        elif type(part) is Join:
            if part.needs_all:
                for inner in reversed(part.parts):
                    yes = emit(inner, yes, no)
                return yes
            for inner in reversed(part.parts):
                no = emit(inner, yes, no)
            return no
        elif type(part) is int:
            rows.extend((UNIT, part, 0, 0, no))
            size += sizes[part]
        return len(rows) // ROW - 1

    emit(plan, 0, 0)
    return rows, size
