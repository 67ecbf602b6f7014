"""Random changes to a plan, aimed at the decisions where it loses the most.

A move leaves at most one hole, and the bench fills it with the test that the lens likes best.
"""

from __future__ import annotations

from random import Random

from btopt.methods.anneal.bench import Bench, Draft
from btopt.methods.anneal.judge import Lens
from btopt.methods.anneal.kernels import ORDERED
from btopt.methods.anneal.plans import (
    ALWAYS,
    HOLE,
    Join,
    Path,
    Plan,
    Test,
    acts,
    at,
    both,
    either,
    guard_and_body,
    join,
    opposite,
    options,
    replaced,
    without,
)

_NOWHERE = -1


class Mover:
    def __init__(self, bench: Bench, random: Random) -> None:
        self._bench, self._random, self._is_free = bench, random, bench.slot.is_free
        self._sure = {index for index, unit in enumerate(bench.slot.units) if unit.is_sure}
        self._finished_parts: dict[int, Plan] = {}
        """Those that are known to be tidy and to have no hole, by identity."""
        self._blind = [self._drop] * 5 + [self._retest] * 4 + [self._nudge, self._flip, self._relabel]
        self._blind += [self._move] * 2

    def draft(self, now: Draft, lens: Lens, grows: bool) -> Draft | None:
        """One move, and then perhaps some that mend what it broke. Without `grows`, few moves add a test."""
        random = self._random.random
        if now.barred or random() < (0.5 if grows else 0.15) or now.plan == Join(False, ()):
            focus = now.victim if now.barred else self._bench.needy(now.policy, lens)
            draft = self._mended(now, now, focus, lens)
        else:
            draft = self._finished(self._random.choice(self._blind)(now.plan), now, lens, _NOWHERE)
        for _ in range(3):
            if draft is None or draft.victim < 0 or (draft.barred <= now.barred and random() > 0.3):
                break
            draft = self._mended(draft, now, draft.victim, lens) or draft
        return draft

    def _finished(self, plan: Plan | None, now: Draft, lens: Lens, focus: int) -> Draft | None:
        if plan is None or not self._bench.slot.permits(plan := self._tidy(plan)):
            return None
        if (hole := self._find_hole(plan)) is None:
            return None if plan == now.plan else self._bench.run(plan, now.policy, lens)
        found = self._bench.fit(plan, now.policy, lens, focus)
        return found and found[1]._replace(plan=replaced(plan, hole, found[0]))

    def _tidy(self, plan: Plan) -> Plan:
        """Without the branches behind one that always acts."""
        if type(plan) is not Join or id(plan) in self._finished_parts or not acts(plan):
            return plan
        kept, is_same = [], True
        for part in plan.parts:
            kept.append(new := self._tidy(part))
            is_same &= new is part
            if type(part) is int and part in self._sure:
                break
        return plan if is_same and len(kept) == len(plan.parts) else join(plan.needs_all, kept)

    def _find_hole(self, plan: Plan) -> Path | None:
        if type(plan) is not Join or id(plan) in self._finished_parts:
            return () if plan is HOLE else None
        for index, part in enumerate(plan.parts):
            if (below := self._find_hole(part)) is not None:
                return (index, *below)
        self._finished_parts[id(plan)] = plan
        return None

    def _mended(self, draft: Draft, now: Draft, decision: int, lens: Lens) -> Draft | None:
        """The draft with one test added or changed, so that the decision gets a better choice."""
        random, plan = self._random, draft.plan
        unit = self._bench.better_unit(decision, int(draft.policy[decision]), lens)
        met = self._bench.trace(plan, decision)
        path = met[max(random.randrange(len(met)), random.randrange(len(met)))] if met else ()
        chance, new = random.random(), None
        if unit is not None and (chance < 0.45 or not met):
            new = self._with_branch(plan, path, unit)
        elif unit is not None and chance < 0.55 and isinstance(at(plan, met[-1]), int):
            new = self._with_unit(plan, met[-1], unit)
        elif met and chance < 0.7 and isinstance(at(plan, path), Test):
            new = replaced(plan, path, HOLE)
        elif met:
            new = self._with_test(plan, path)
        return self._finished(new, now, lens, decision if random.random() < 0.5 else _NOWHERE)

    def _with_test(self, plan: Plan, path: Path) -> Plan:
        plan, path = self._widened(plan, path)
        part = at(plan, path)
        if not acts(part):
            return replaced(plan, path, join(self._random.random() < 0.5, (part, HOLE)))
        return replaced(plan, path, both(HOLE, part))

    def _with_branch(self, plan: Plan, path: Path, unit: int) -> Plan:
        random = self._random.random
        if self._is_free:
            plan, path = self._widened(plan, path, must_act=True)
            part = at(plan, path)
            is_first = random() < 0.7 or not acts(part)
            return replaced(
                plan, path, either(both(HOLE, unit), part) if is_first else either(both(HOLE, part), unit)
            )
        branches = list(options(plan))
        old = next((b for b in branches if guard_and_body(b)[1] == unit), None)
        if old is None:
            if random() < 0.2:
                return either(*branches[:-1], *(both(HOLE, last) for last in branches[-1:]), unit)
            branches.insert(self._random.randrange(max(len(branches), 1)), both(HOLE, unit))
            return either(*branches)
        rank, guard = branches.index(old), guard_and_body(old)[0]
        del branches[rank]
        new = both(HOLE if guard == ALWAYS or random() < 0.2 else either(guard, HOLE), unit)
        branches.insert(rank if random() < 0.6 else self._random.randrange(rank + 1), new)
        return either(*branches)

    def _with_unit(self, plan: Plan, path: Path, unit: int) -> Plan:
        """In a list, the unit changes places with the one that was there."""
        old = at(plan, path)
        if self._is_free:
            return replaced(plan, path, unit)
        swap = {old: unit, unit: old}
        return either(*(both(g, swap.get(b, b)) for g, b in map(guard_and_body, options(plan))))

    def _drop(self, plan: Plan) -> Plan | None:
        path = self._leaf(plan)
        while path and self._random.random() < 0.15:
            path = path[:-1]
        parent = at(plan, path[:-1])
        if path and isinstance(parent, Join) and acts(parent) and not parent.needs_all:
            *others, last = parent.parts
            if path[-1] == len(others) and isinstance(last, int) and self._random.random() < 0.7:
                return replaced(plan, path[:-1], either(*others[:-1], guard_and_body(others[-1])[1]))
        return without(plan, path)

    def _retest(self, plan: Plan) -> Plan | None:
        path = self._test(plan)
        if path and self._random.random() < 0.2 and not acts(at(plan, path[:-1])):
            path = path[:-1]
        return replaced(plan, path, HOLE) if path else None

    def _nudge(self, plan: Plan) -> Plan | None:
        path, features = self._test(plan), self._bench.features
        test = at(plan, path)
        if not isinstance(test, Test):
            return None
        feature = features.all[test.feature]
        high = test.high + self._random.choice((-1, 1)) * int(
            feature.span ** (self._random.random() ** 3 / 2)
        )
        low = 0 if test.low == 0 and feature.traits & ORDERED else high
        return (
            replaced(plan, path, test._replace(low=low, high=high))
            if 0 <= high < feature.span - (not low)
            else None
        )

    def _relabel(self, plan: Plan) -> Plan | None:
        path, count = self._leaf(plan), len(self._bench.slot.units)
        if not isinstance(old := at(plan, path), int):
            return None
        step = self._random.choice((-1, 1)) * int(count ** self._random.random())
        return self._with_unit(plan, path, (old + step) % count)

    def _flip(self, plan: Plan) -> Plan | None:
        """A branch and all that follows it change places, under the opposite guard."""
        path = self._branch(plan)
        if not path:
            return None
        branches = options(at(plan, path[:-1]))
        rank = min(path[-1], len(branches) - 2) if self._is_free else len(branches) - 2
        (guard, body), rest = guard_and_body(branches[rank]), either(*branches[rank + 1 :])
        return replaced(plan, path[:-1], either(*branches[:rank], both(opposite(guard), rest), body))

    def _move(self, plan: Plan) -> Plan | None:
        path = self._branch(plan)
        if not path:
            return None
        branch, rest = at(plan, path), without(plan, path)
        if isinstance(branch, int) or self._random.random() < 0.2:
            branch = both(HOLE, branch)
        if self._is_free:
            rest, path = self._widened(rest, self._leaf(rest), must_act=True)
            return replaced(rest, path, either(branch, at(rest, path)))
        branches = list(options(rest))
        branches.insert(self._random.randrange(len(branches) + 1), branch)
        return either(*branches)

    def _leaf(self, plan: Plan) -> Path:
        path: list[int] = []
        while type(plan) is Join and plan.parts:
            # A part with parts of its own is entered more often, so that deep leaves get their turn.
            index = int(self._random.random() * len(plan.parts))
            if type(plan.parts[index]) is not Join:
                index = int(self._random.random() * len(plan.parts))
            path.append(index)
            plan = plan.parts[index]
        return tuple(path)

    def _test(self, plan: Plan) -> Path:
        paths = (self._leaf(plan) for _ in range(6))
        return next((path for path in paths if isinstance(at(plan, path), Test)), ())

    def _branch(self, plan: Plan) -> Path:
        """One of several options, at any depth."""
        leaf = self._leaf(plan)
        parents = ((depth, at(plan, leaf[:depth])) for depth in range(len(leaf)))
        depths = [
            d for d, parent in parents if isinstance(parent, Join) and not parent.needs_all and acts(parent)
        ]
        return leaf[: self._random.choice(depths) + 1] if depths else ()

    def _widened(self, plan: Plan, path: Path, must_act: bool = False) -> tuple[Plan, Path]:
        """The leaf, something above it, or a group of its siblings. A list's branches stay apart."""
        random = self._random

        def is_open(part: Plan) -> bool:
            return acts(part) if must_act else self._is_free or not acts(part)

        while path and must_act and not acts(at(plan, path)):
            parent = at(plan, path[:-1])
            is_inner = isinstance(parent, Join) and acts(parent) and path[-1] and random.random() < 0.5
            if is_inner:  # The rest of a branch, behind its first tests.
                return _grouped(plan, path, len(parent.parts))  # type: ignore[union-attr]
            path = path[:-1]
        while path and random.random() < 0.35 and is_open(at(plan, path[:-1])):
            path = path[:-1]
        parent = at(plan, path[:-1])
        if not path or not isinstance(parent, Join) or random.random() > 0.4:
            return plan, path
        begin, end = (
            path[-1],
            random.choice((len(parent.parts), random.randint(path[-1] + 1, len(parent.parts)))),
        )
        group = Join(parent.needs_all, parent.parts[begin:end])
        if end - begin < 2 or not is_open(group):
            return plan, path
        return _grouped(plan, path, end)


def _grouped(plan: Plan, path: Path, end: int) -> tuple[Plan, Path]:
    """The plan with the siblings from `path` up to `end` as one part, for a move to replace."""
    needs_all, parts = at(plan, path[:-1])  # type: ignore[misc]
    grouped = (*parts[: path[-1]], Join(needs_all, parts[path[-1] : end]), *parts[end:])
    return replaced(plan, path[:-1], Join(needs_all, grouped)), path
