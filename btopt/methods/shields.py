"""Keeping a pinned branch's situation for it, even in states that the world never reaches.

Where an earlier guard has gone from O to N, and so takes some of the situation G, it becomes
`N && (O || !G)`. A narrowed guard around the branch becomes `N || (O && G)`. Each is then simplified.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from btopt.decisions.gates import Gate
from btopt.domain.arrays import Mask
from btopt.domain.states import HIDDEN
from btopt.expressions.simplifying import cases_of, simplest
from btopt.expressions.syntax import TRUE, Expression, all_of, any_of, count_tests, names, negate, split
from btopt.methods.problem import Problem
from btopt.methods.situations import Terms, Way
from btopt.tree.alternatives import alternatives
from btopt.tree.branches import (
    NODE,
    GuardPart,
    actions,
    branch_origin,
    guard_parts,
    identity,
    is_brief,
    is_within,
    nodes_in,
    rereads_tests,
)
from btopt.tree.edit import (
    has_new_tests,
    part_test,
    rechecked,
    spliced,
    with_guard,
    with_part,
    with_rechecked_guard,
)
from btopt.tree.nodes import Kind, Node, Position, check

_MOST_SHIELDS = 200
"""A tree that needs more is refused."""
_MOST_SIMPLIFIED = 40
"""A guard of more tests is not simplified."""
_Put = Callable[[Expression], Node]
"""Gives a branch with a test in one place of its guard."""


class _Breach(NamedTuple):
    """A way that has changed, so that a protected node loses some of its situation."""

    position: Position
    """The end of that way: the protected node itself, or a rival."""
    protected: Position
    situation: Terms
    """Where the input came to the protected node, with its own tests first."""


class Shields:
    """The situations of one problem's pinned branches, against which its rewrites are checked."""

    def __init__(self, problem: Problem, may_cost: bool = False) -> None:
        """With `may_cost`, a situation that cannot be written in full is shielded by a wider test."""
        self._may_cost = may_cost
        self._known: dict[Hashable, Node | None] = {}
        """The branches that have been shielded. A search comes back to the same ones."""
        self._problem, self._process, self._gated = problem, problem.process, problem.process.gated
        self._situations: dict[Position, list[Terms]] = {}

    def are_intact(self, root: Node) -> bool:
        """Whether every pinned branch surely fires wherever it did."""
        return next(self._breaches(root), None) is None

    def added(self, root: Node) -> Node | None:
        """The tree with the tests that make that so. None if they cannot be written."""
        for _ in range(_MOST_SHIELDS):
            if (breach := next(self._breaches(root), None)) is None:
                return root
            if not self._problem.takes_scripts or (mended := self._mended(root, breach)) is None:
                break
            root = mended
        return None

    @cached_property
    def _protected(self) -> list[Way]:
        scope, root = self._gated.scope, self._gated.source.root
        pinned = (at + leaf for at in sorted(scope.kept) for leaf, _ in actions(root.at(at)))
        return [self._problem.situations.written[at] for at in (*pinned, *sorted(scope.reached))]

    def _breaches(self, root: Node) -> Iterator[_Breach]:
        if not self._protected:
            return
        logic = self._problem.situations
        ways = {way.position: way for way in logic.ways(root)}
        by_origin = {way.node.origin: way for way in ways.values()}
        changed = [
            (way, all_of(way.taking), negate(all_of(old.taking)) if old and old.taking is not None else TRUE)
            for way in ways.values()
            for old in [logic.written.get(way.node.origin or ())]
            if way.taking is not None and not (old and way.taking == old.taking)
        ]
        for old in self._protected:
            if (new := by_origin.get(old.position)) is None:
                yield _Breach((), (), ())
                return
            entry = logic.entry(new)
            suspects = [(new, negate(all_of(entry)), TRUE)] if entry != logic.entry(old) else []
            for way, *tests in (*suspects, *(each for each in changed if _is_rival(each[0], new))):
                for case in self._cases(old) if logic.can_hold(*old.terms, tests[0]) else ():
                    if logic.can_hold(*case, *tests):
                        yield _Breach(way.position, new.position, case)

    def _cases(self, protected: Way) -> list[Terms]:
        """Where the input came to the node, by each alternative of its tests. One may need no shield."""
        if protected.position not in self._situations:
            logic = self._problem.situations
            rivals = (way for way in logic.written.values() if _is_rival(way, protected) and way.is_sure)
            taken = (all_of(way.terms) for way in rivals if way.node.kind is Kind.ACTION)
            left = (negate(test) for test in taken if logic.can_hold(test, *protected.terms))
            entry = logic.entry(protected)
            terms = (*reversed(entry), *left)
            cases = ((*reversed(split(case, "&&")), *terms) for case in cases_of(all_of(entry)))
            self._situations[protected.position] = [tuple(dict.fromkeys(case)) for case in cases]
        return self._situations[protected.position]

    def _mended(self, root: Node, breach: _Breach) -> Node | None:
        """The tree with a shield on the outermost guard that is to blame, and that can take one."""
        ways = {way.position: way for way in self._problem.situations.ways(root)}
        is_narrowed = breach.position == breach.protected
        for position, branch in alternatives(root):
            if (
                not is_within(breach.position, position)
                or is_within(breach.protected, position) != is_narrowed
            ):
                continue
            gate = self._gated.by_owner.get(branch_origin(branch))
            if gate and all(is_within(action.origin, gate.owner) for _, action in actions(branch)):
                parent = root.at(position[:-1])
                gives_way = parent.kind is Kind.SELECTOR and not parent.memory and is_brief(branch)
                way = ways[position]
                if (key := (identity(branch), way.arrival, breach.situation, is_narrowed)) not in self._known:
                    self._known[key] = self._shielded(way, gate, breach.situation, is_narrowed, gives_way)
                if new := self._known[key]:
                    return root.replaced(position, new)
        return None

    def _shielded(
        self, way: Way, gate: Gate, situation: Terms, is_narrowed: bool, gives_way: bool
    ) -> Node | None:
        """The branch with its old guard in the situation, wherever the new one does harm."""
        logic = self._problem.situations

        def signed(test: Expression) -> Expression:  # To narrow a guard is to widen its opposite.
            return negate(test) if is_narrowed else test

        shared = set(situation).intersection(logic.written[gate.owner].arrival)
        old = signed(all_of(term for term in logic.of_branch(gate.owner) if term not in shared))
        new = signed(logic.guard(way.node))
        widened = all_of([*way.arrival, new, negate(old)])
        if not logic.can_hold(widened, *situation) or (cue := self._cue(situation, widened, gate)) is None:
            return None
        found = []
        for own, put in self._hosts(way.node, gate, gives_way):
            shielded = signed(all_of([signed(own), any_of([old, negate(cue)])]))
            old_first = signed(any_of([old, all_of([signed(own), negate(cue)])]))
            if logic.can_hold(widened, *situation, negate(signed(logic.guard(put(shielded))))):  # It helps.
                tests = self._simplified(shielded, old_first, own, put, way.arrival)
                found += [
                    (count_tests(t) - count_tests(own), put(t)) for t in tests if self._can_write(t, gate)
                ]
        if not found:
            return None
        branch = min(found, key=lambda each: each[0])[1]
        return rechecked(branch, self._gated.source.engine) if gives_way and not is_narrowed else branch

    def _simplified(
        self, test: Expression, rival: Expression, own: Expression, put: _Put, arrival: Terms
    ) -> Iterator[Expression]:
        """Short forms of a test that takes the place of `own`, and of a rival form if that means the same."""
        logic = self._problem.situations
        wanted, alike = logic.guard(put(test)), {self._where(each).tobytes() for each in (test, own)}

        def is_same(other: Expression) -> bool:
            # The tests around it may not be read again while an action runs, so it must not lean on them.
            is_alike = self._where(other).tobytes() in alike
            return is_alike and not logic.can_differ(logic.guard(put(other)), wanted, *arrival)

        for form in filter(is_same, (rival, test)):
            yield simplest(form, is_same) if count_tests(form) <= _MOST_SIMPLIFIED else form

    def _where(self, test: Expression) -> Mask:
        """The possible states in which a test holds."""
        world = self._process.world
        return world.possible & world.states.holds(self._problem.situations.evaluable(test))

    def _cue(self, situation: Terms, widened: Expression, gate: Gate) -> Expression | None:
        """The fewest of the situation's terms that single it out among the states that a guard has gained."""
        gained = self._where(widened)

        def count(terms: list[Expression]) -> int:
            return int(self._where(all_of(terms))[gained].sum())

        terms = [term for term in situation if self._can_write(term, gate)]
        if (least := count(terms)) > count(list(situation)) and not self._may_cost:
            return None
        for term in reversed(terms):
            if count(fewer := [other for other in terms if other != term]) == least:
                terms = fewer
        return all_of(terms)

    def _hosts(self, branch: Node, gate: Gate, gives_way: bool) -> Iterator[tuple[Expression, _Put]]:
        """The guard's changed scripts and then a new one, each with the way to put another test there."""
        source, meaning = self._gated.source, self._problem.situations.meaning

        def with_script(position: Position, test: Expression) -> Node:
            return branch.replaced(position, replace(branch.at(position), test=test))

        for part in guard_parts(branch):
            node = branch.at(part.position)
            if part.form == NODE:
                for position, leaf in nodes_in(node, part.position):
                    if leaf.kind is Kind.CHECK and leaf.test and has_new_tests(leaf, source.root):
                        yield meaning(leaf, leaf.test), partial(with_script, position)
            elif has_new_tests(node, source.root):
                yield part_test(branch, part, meaning), partial(with_part, branch, part, engine=source.engine)
        if (
            branch.origin == gate.owner
            and GuardPart((0,), NODE) in gate.parts
            and not any(guard_parts(branch))
        ):
            yield TRUE, lambda test: spliced(branch, (0,), 0, [check(source.engine, test)])  # Where it stood.
        add = with_rechecked_guard if gives_way or rereads_tests(source.root.at(gate.owner)) else with_guard
        yield TRUE, partial(add, branch, engine=source.engine, behind=self._gated.ahead_of_guards)

    def _can_write(self, test: Expression, gate: Gate) -> bool:
        is_readable = not any(name.startswith(HIDDEN) or name in gate.unreadable for name in names(test))
        return is_readable and self._process.spelling.can_write(test)


def _is_rival(way: Way, protected: Way) -> bool:
    """Whether the node is tried before the protected one, in the same state."""
    is_ahead = way.position < protected.position and not is_within(protected.position, way.position)
    return is_ahead and way.last_step == protected.last_step
