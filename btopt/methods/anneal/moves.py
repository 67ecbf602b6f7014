"""Random changes to a plan, aimed at the decisions where it loses the most.

A move leaves at most one hole, which the evaluator fills with the test that most lowers the linearized loss.
"""

from btopt.methods.anneal import tuning
from btopt.methods.anneal.evaluator import PlanEvaluator, PlanTrial
from btopt.methods.anneal.kernels import NOWHERE, ORDERED
from btopt.methods.anneal.objective import LinearizedLoss
from btopt.methods.anneal.plans import (
    ALWAYS,
    HOLE,
    NEVER,
    FeatureTest,
    Join,
    Plan,
    PlanPath,
    acts,
    at,
    both,
    branches_of,
    either,
    guard_and_body,
    join,
    opposite,
    replaced,
    without,
)


class MoveSampler:
    """Draws the moves of one slot's plan."""

    def __init__(self, evaluator: PlanEvaluator) -> None:
        self._evaluator = evaluator
        self._random = evaluator.random
        self._is_free = evaluator.slot.is_free
        self._sure = {index for index, unit in enumerate(evaluator.slot.units) if unit.is_sure}
        self._finished_parts: dict[int, Plan] = {}
        """Those that are known to be tidy and to have no hole, by identity."""
        blind = (self._drop, self._retest, self._nudge, self._flip, self._relabel, self._move)
        self._blind = [move for move, n in zip(blind, tuning.BLIND_WEIGHTS, strict=True) for _ in range(n)]

    def trial(self, now: PlanTrial, linear: LinearizedLoss, grows: bool) -> PlanTrial | None:
        """One move, and then perhaps some that mend what it broke. Without `grows`, few moves add a test."""
        random = self._random.random
        if now.barred:
            trial = self._mended(now, now, now.harmed_decision, linear)
        elif random() < (tuning.AIM_GROWING if grows else tuning.AIM_SHRINKING) or now.plan == NEVER:
            trial = self._mended(now, now, self._evaluator.sample_by_regret(now.policy, linear), linear)
        else:
            trial = self._finished(self._random.choice(self._blind)(now.plan), now, linear, NOWHERE)
        for _ in range(tuning.MOST_MENDS):
            if trial is None or trial.harmed_decision == NOWHERE:
                break
            if trial.barred <= now.barred and random() > tuning.MEND_HARM:
                break
            trial = self._mended(trial, now, trial.harmed_decision, linear) or trial
        return trial

    def _finished(
        self, plan: Plan | None, now: PlanTrial, linear: LinearizedLoss, focus: int
    ) -> PlanTrial | None:
        slot = self._evaluator.slot
        if plan is None or not slot.permits(plan := self._tidy(slot.sorted(plan))):
            return None
        if (hole := self._find_hole(plan)) is None:
            return None if plan == now.plan else self._evaluator.run(plan, now.policy, linear)
        found = self._evaluator.fit(plan, now.policy, linear, focus)
        return found and found[1]._replace(plan=replaced(plan, hole, found[0]))

    def _tidy(self, plan: Plan) -> Plan:
        """The plan without the branches behind one that always acts."""
        if type(plan) is not Join or id(plan) in self._finished_parts or not acts(plan):
            return plan
        kept = []
        is_same = True
        for part in plan.parts:
            kept.append(new := self._tidy(part))
            is_same &= new is part
            if type(part) is int and part in self._sure:
                break
        return plan if is_same and len(kept) == len(plan.parts) else join(plan.needs_all, kept)

    def _find_hole(self, plan: Plan) -> PlanPath | None:
        if type(plan) is not Join or id(plan) in self._finished_parts:
            return () if plan is HOLE else None
        for index, part in enumerate(plan.parts):
            if (below := self._find_hole(part)) is not None:
                return (index, *below)
        self._finished_parts[id(plan)] = plan
        return None

    def _mended(
        self, trial: PlanTrial, now: PlanTrial, decision: int, linear: LinearizedLoss
    ) -> PlanTrial | None:
        """The trial with one test added or changed, so that the decision gets a better choice."""
        random = self._random
        plan = trial.plan
        unit = self._evaluator.better_unit(decision, int(trial.policy[decision]), linear)
        met = self._evaluator.trace(plan, decision)
        path = met[max(random.randrange(len(met)), random.randrange(len(met)))] if met else ()
        chance = random.random()
        new = None
        if unit is not None and (chance < tuning.NEW_BRANCH or not met):
            new = self._with_branch(plan, path, unit)
        elif unit is not None and chance < tuning.OR_NEW_UNIT and isinstance(at(plan, met[-1]), int):
            new = self._with_unit(plan, met[-1], unit)
        elif met and chance < tuning.OR_RETEST and isinstance(at(plan, path), FeatureTest):
            new = replaced(plan, path, HOLE)
        elif met:
            new = self._with_test(plan, path)
        return self._finished(new, now, linear, decision if random.random() < tuning.FOCUS else NOWHERE)

    def _with_test(self, plan: Plan, path: PlanPath) -> Plan:
        plan, path = self._widened(plan, path)
        part = at(plan, path)
        if not acts(part):
            return replaced(plan, path, join(self._random.random() < tuning.AND_JOIN, (part, HOLE)))
        return replaced(plan, path, both(HOLE, part))

    def _with_branch(self, plan: Plan, path: PlanPath, unit: int) -> Plan:
        random = self._random.random
        if self._is_free:
            plan, path = self._widened(plan, path, must_act=True)
            part = at(plan, path)
            is_first = random() < tuning.BRANCH_FIRST or not acts(part)
            first, second = (unit, part) if is_first else (part, unit)
            return replaced(plan, path, either(both(HOLE, first), second))
        branches = list(branches_of(plan))
        old = next((b for b in branches if guard_and_body(b)[1] == unit), None)
        if old is None:
            if random() < tuning.NEW_CATCH_ALL:
                return either(*branches[:-1], *(both(HOLE, last) for last in branches[-1:]), unit)
            branches.insert(self._random.randrange(max(len(branches), 1)), both(HOLE, unit))
            return either(*branches)
        rank = branches.index(old)
        guard = guard_and_body(old)[0]
        del branches[rank]
        new = both(HOLE if guard == ALWAYS or random() < tuning.REPLACE_GUARD else either(guard, HOLE), unit)
        branches.insert(rank if random() < tuning.KEEP_RANK else self._random.randrange(rank + 1), new)
        return either(*branches)

    def _with_unit(self, plan: Plan, path: PlanPath, unit: int) -> Plan:
        """The plan with the unit at that path. In a list, it changes places with the one that was there."""
        old = at(plan, path)
        if self._is_free:
            return replaced(plan, path, unit)
        swap = {old: unit, unit: old}
        return either(*(both(g, swap.get(b, b)) for g, b in map(guard_and_body, branches_of(plan))))

    def _drop(self, plan: Plan) -> Plan | None:
        path = self._leaf(plan)
        while path and self._random.random() < tuning.DROP_PARENT:
            path = path[:-1]
        parent = at(plan, path[:-1])
        if path and _is_selector(parent):
            *others, last = branches_of(parent)
            is_catch_all = path[-1] == len(others) and isinstance(last, int)
            if is_catch_all and self._random.random() < tuning.PROMOTE_CATCH_ALL:
                return replaced(plan, path[:-1], either(*others[:-1], guard_and_body(others[-1])[1]))
        return without(plan, path)

    def _retest(self, plan: Plan) -> Plan | None:
        path = self._test(plan)
        if path and self._random.random() < tuning.RETEST_GROUP and not acts(at(plan, path[:-1])):
            path = path[:-1]
        return replaced(plan, path, HOLE) if path else None

    def _nudge(self, plan: Plan) -> Plan | None:
        path = self._test(plan)
        test = at(plan, path)
        if not isinstance(test, FeatureTest):
            return None
        feature = self._evaluator.features.all[test.feature]
        direction = self._random.choice((-1, 1))
        high = test.high + direction * int(feature.span ** (self._random.random() ** 3 / 2))  # Mostly by one.
        low = 0 if test.low == 0 and feature.traits & ORDERED else high
        end = feature.span if low else feature.span - 1
        return replaced(plan, path, test._replace(low=low, high=high)) if 0 <= high < end else None

    def _relabel(self, plan: Plan) -> Plan | None:
        path = self._leaf(plan)
        count = len(self._evaluator.slot.units)
        if not isinstance(old := at(plan, path), int):
            return None
        step = self._random.choice((-1, 1)) * int(count ** self._random.random())
        return self._with_unit(plan, path, (old + step) % count)

    def _flip(self, plan: Plan) -> Plan | None:
        """A branch and all that follows it change places, under the opposite guard."""
        path = self._branch(plan)
        if not path:
            return None
        branches = branches_of(at(plan, path[:-1]))
        rank = min(path[-1], len(branches) - 2) if self._is_free else len(branches) - 2
        guard, body = guard_and_body(branches[rank])
        rest = either(*branches[rank + 1 :])
        return replaced(plan, path[:-1], either(*branches[:rank], both(opposite(guard), rest), body))

    def _move(self, plan: Plan) -> Plan | None:
        path = self._branch(plan)
        if not path:
            return None
        branch = at(plan, path)
        rest = without(plan, path)
        if isinstance(branch, int) or self._random.random() < tuning.GUARD_MOVED:
            branch = both(HOLE, branch)
        if self._is_free:
            rest, path = self._widened(rest, self._leaf(rest), must_act=True)
            return replaced(rest, path, either(branch, at(rest, path)))
        branches = list(branches_of(rest))
        branches.insert(self._random.randrange(len(branches) + 1), branch)
        return either(*branches)

    def _leaf(self, plan: Plan) -> PlanPath:
        path: list[int] = []
        while type(plan) is Join and plan.parts:
            # A part with parts of its own is entered more often, so that deep leaves get their turn.
            index = int(self._random.random() * len(plan.parts))
            if type(plan.parts[index]) is not Join:
                index = int(self._random.random() * len(plan.parts))
            path.append(index)
            plan = plan.parts[index]
        return tuple(path)

    def _test(self, plan: Plan) -> PlanPath:
        paths = (self._leaf(plan) for _ in range(tuning.TEST_DRAWS))
        return next((path for path in paths if isinstance(at(plan, path), FeatureTest)), ())

    def _branch(self, plan: Plan) -> PlanPath:
        """One of several branches, at any depth."""
        leaf = self._leaf(plan)
        depths = [depth for depth in range(len(leaf)) if _is_selector(at(plan, leaf[:depth]))]
        return leaf[: self._random.choice(depths) + 1] if depths else ()

    def _widened(self, plan: Plan, path: PlanPath, must_act: bool = False) -> tuple[Plan, PlanPath]:
        """The leaf, something above it, or a group of its siblings. A list's branches stay apart."""
        random = self._random

        def is_open(part: Plan) -> bool:
            return acts(part) if must_act else self._is_free or not acts(part)

        while path and must_act and not acts(at(plan, path)):
            if acts(at(plan, path[:-1])) and path[-1] and random.random() < tuning.WIDEN_TO_REST:
                return _grouped(plan, path)  # The rest of a branch, behind its first tests.
            path = path[:-1]
        while path and random.random() < tuning.WIDEN_TO_PARENT and is_open(at(plan, path[:-1])):
            path = path[:-1]
        parent = at(plan, path[:-1])
        if not path or not isinstance(parent, Join) or random.random() > tuning.WIDEN_TO_SIBLINGS:
            return plan, path
        begin = path[-1]
        end = random.choice((len(parent.parts), random.randint(begin + 1, len(parent.parts))))
        group = Join(parent.needs_all, parent.parts[begin:end])
        if end - begin < 2 or not is_open(group):
            return plan, path
        return _grouped(plan, path, end)


def _is_selector(plan: Plan) -> bool:
    return isinstance(plan, Join) and not plan.needs_all and acts(plan)


def _grouped(plan: Plan, path: PlanPath, end: int | None = None) -> tuple[Plan, PlanPath]:
    """The plan with the siblings from `path` up to `end` as one part, for a move to replace."""
    needs_all, parts = at(plan, path[:-1])  # type: ignore[misc]
    end = end or len(parts)
    grouped = (*parts[: path[-1]], Join(needs_all, parts[path[-1] : end]), *parts[end:])
    return replaced(plan, path[:-1], Join(needs_all, grouped)), path
