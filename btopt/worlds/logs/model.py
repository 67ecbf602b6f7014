"""The model of recorded play: what is learned from it, and what is withheld."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np

from btopt.decisions.fit import rows_of
from btopt.decisions.gates import GatedTree
from btopt.decisions.process import Process
from btopt.domain.observations import none_notes
from btopt.evaluate.exact import rounding_error
from btopt.evaluate.off_policy import EXPLORE_MORE, OffPolicyEvaluator
from btopt.learn.exact import occupancy, policy_values
from btopt.learn.offline import SafeLearner
from btopt.learn.qtable import QTable
from btopt.methods.candidate import Candidate
from btopt.methods.model import EvidenceAdvice, Model
from btopt.options import Options
from btopt.tree.nodes import Kind, Tree
from btopt.worlds.logs.advice import seldom_tried, shortages
from btopt.worlds.logs.caveat import Caveat, row_visits
from btopt.worlds.logs.exploration import non_random_tries
from btopt.worlds.logs.history import HistoryTest
from btopt.worlds.logs.ranges import LoggedRanges

MOST_ATTEMPTS = 4
"""After so many policies that each met a caveat, every rival is withheld."""


class LogModel(Model):
    """The table of the training episodes, less the rivals that all the logs give reason to distrust."""

    def __init__(
        self, gated: GatedTree, evaluator: OffPolicyEvaluator, learner: str, declared: Iterable[str]
    ) -> None:
        self._evaluator, self._learner, self._declared = evaluator, learner, frozenset(declared)
        dataset, before = evaluator.dataset, evaluator.before.process
        safe = SafeLearner(gated, evaluator.training)
        self._rivals, self._before = safe.rivals, row_visits(dataset, before, before.written)
        self._ranges = LoggedRanges(dataset, safe.rivals, self._before)
        self._caveats: dict[str, bool] = {}
        """Each one's sentence, and whether it held something back."""
        self._withheld = np.zeros(len(safe.rivals.rows), bool)
        self._heed(non_random_tries(dataset, safe.rivals, rows_of(before)))
        for attempt in count(1):
            process, table, too_seldom = safe.learn(self._withheld)
            had = self._withheld.sum()
            if self._withheld.all() or not self._heed(self._caveats_on(process, table)):
                break
            if attempt == MOST_ATTEMPTS or self._withheld.sum() == had:
                self._withheld[:] = True
        self._heed(seldom_tried(dataset, safe.rivals, too_seldom, self._before))
        super().__init__(process, table)

    def _caveats_on(self, process: Process, table: QTable) -> Iterator[Caveat]:
        """The caveats on the table's best policy."""
        dataset, mdp = self._evaluator.dataset, process.mdp
        policy, values = mdp.greedy(table.q), mdp.best(table.q)
        gain = mdp.start @ (values - policy_values(mdp, process.written))
        if gain > rounding_error(values):
            visits = row_visits(dataset, process, policy)
            history = HistoryTest(dataset, self._rivals, values[process.fresh], visits)
            yield from history.caveats(self._before, gain / occupancy(mdp, policy).sum())
            yield from self._ranges.caveats(visits, self._withheld)

    def _heed(self, caveats: Iterable[Caveat]) -> bool:
        """Note the caveats and withhold their rivals. Returns whether any bears on the proposal."""
        found = list(caveats)
        for sentence, rivals in found:
            self._caveats[sentence] = self._caveats.get(sentence) or rivals is not None
            self._withheld |= False if rivals is None else rivals
        return any(caveat.rivals is not None for caveat in found)

    @property
    def declared(self) -> frozenset[str]:
        return self._declared

    def candidates(self, found: list[Candidate], writes_any_guard: bool) -> list[Candidate]:
        """The first that stays in the logged ranges. A race among more would ignore the prices."""
        first = next(filter(self._stays_in_range, found), Candidate(self.tree.root))
        return [replace(first, neighbours=list)]

    def _stays_in_range(self, candidate: Candidate) -> bool:
        dataset = self._evaluator.dataset
        process = self._evaluator.value(self.tree.with_root(candidate.root), dataset).process
        return not self._heed(self._ranges.caveats(row_visits(dataset, process, process.written)))

    @cached_property
    def why_no_change(self) -> str:  # type: ignore[override]
        if not self._evaluator.dataset.explores:
            return (
                f"The logs hold no exploration: each situation shows one action, and no rival. {EXPLORE_MORE}"
            )
        if self._evaluator.blindness:
            return f"The logs say too little about the tree itself. {self._evaluator.blindness}"
        if causes := [sentence for sentence, withholds in self._caveats.items() if withholds]:
            return causes[0]
        if not np.delete(self.table.known, self.process.written).any():
            cause = "no rival to the tree's choice has enough rows in like situations"
            return f"The logs hold too little exploration: {cause}. {EXPLORE_MORE}"
        return "The logs support no rewrite that is better than the tree."

    def advice(self, proposed: Tree) -> EvidenceAdvice:
        evaluator, dataset = self._evaluator, self._evaluator.dataset
        values = (evaluator.before, evaluator.value(proposed, dataset))
        visits = np.sum(
            [np.bincount(v.process.state, v.visits, len(dataset.info.states)) for v in values], axis=0
        )
        return EvidenceAdvice(
            (*self._caveats, *self._notes(), *dataset.info.remarks),
            shortages(dataset, self.process, visits),
        )

    def _notes(self) -> Iterator[str]:
        info, binding = self._evaluator.dataset.info, self._evaluator.binding
        actions = info.vocabulary.actions
        counts = np.bincount(self._evaluator.dataset.action, minlength=len(actions))
        used = {binding.action(node) for _, node in self.tree.root.walk() if node.kind is Kind.ACTION}
        if untried := [name for name, rows in zip(actions, counts, strict=True) if not rows]:
            yield f"Never in the logs, and so untried: {', '.join(untried)}."
        if spare := [name for n, name in enumerate(actions) if counts[n] and n not in {*used, info.idle}]:
            yield f"In the logs, but not in the tree: {', '.join(spare[:12])}."
        if binned := [info.states.names[number] for number in info.binned]:
            yield f"Cut into bins: {', '.join(binned)}. Estimates assume that a bin is uniform."
        yield from none_notes(info.logged_states.infinite)
        if self._learner not in (Options.learner, "exact"):
            yield "Logs are solved exactly, so --learner has no effect."
