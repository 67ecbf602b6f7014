"""The branches that look like emergencies: they have a guard, they seldom run, and they are right to."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from btopt.domain.arrays import Floats
from btopt.expressions.syntax import TRUE
from btopt.methods.edits.blunders import SLIP
from btopt.methods.edits.draft import Draft, Editor
from btopt.methods.edits.outcomes import Router
from btopt.tree.branches import guard_parts
from btopt.tree.nodes import Position

_RARE = 0.02
"""A branch is rare if it has less than this share of its selector's visits."""


class Emergencies:
    """Keeps such a branch to its one job, and below no new sibling, however well its action would serve."""

    def __init__(self, editor: Editor, router: Router, use: Mapping[Position, float], regret: Floats) -> None:
        """`use` has the input's visits to each branch, and `regret` is in shares of the range of returns."""
        self._editor, self._router, self._use, self._regret = editor, router, use, regret
        self._selector_use: dict[Position, float] = defaultdict(float)
        for branch, visits in use.items():
            self._selector_use[branch[:-1]] += visits
        self._is_emergency = cache(self._looks_like_one)

    def are_disturbed(self, draft: Draft) -> bool:
        """Whether one is passed by a sibling, loses its guard, or is also taken for some other reason."""
        passed = (
            child
            for children in draft.order.values()
            for rank, child in enumerate(children)
            if max(children[: rank + 1]) > child
        )
        widened = (
            self._editor.gates[number].owner for number in draft.guards if self._is_repurposed(draft, number)
        )
        return any(map(self._is_emergency, (*passed, *widened)))

    def _is_repurposed(self, draft: Draft, number: int) -> bool:
        tests, old, new = self._editor.tests, self._editor.written[number], draft.guards[number]
        is_foreign = new == TRUE or not set(tests.reads(new)) <= set(tests.reads(old))
        return is_foreign and bool((tests.truth(new) & ~tests.truth(old)).any())

    def _looks_like_one(self, branch: Position) -> bool:
        if branch not in self._use or self._use[branch] > _RARE * self._selector_use[branch[:-1]]:
            return False
        written = self._router.written
        losses = self._regret[written.pairs[self._router.is_inside(written.leaves, branch)]]
        return any(guard_parts(self._editor.source.at(branch))) and bool(losses.mean() <= SLIP)
