"""A world that is known only from logs: a tree is learned on some episodes, and judged on the others."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from btopt.analysis.logic import Logic, TableLogic
from btopt.decisions.dataset import OfflineDataset
from btopt.decisions.gates import open_gates
from btopt.decisions.playing import meanings_in
from btopt.decisions.process import Process, facts_of
from btopt.domain.binding import Binding, entry_for
from btopt.domain.observations import none_notes
from btopt.errors import InputError
from btopt.evaluate.contract import Comparison
from btopt.evaluate.off_policy import EXPLORE_MORE, OffPolicyEvaluator
from btopt.evaluate.unpaired import compare_episodes
from btopt.expressions.syntax import Expression
from btopt.formats.document import Document
from btopt.learn.offline import learn_safely
from btopt.learn.qtable import QTable
from btopt.methods.candidate import Candidate
from btopt.methods.model import EvidenceAdvice, Model
from btopt.options import Options
from btopt.tree.guesses import with_guessed_leaves
from btopt.tree.nodes import Kind, Node, Tree, tests_in
from btopt.tree.scope import scope_of
from btopt.worlds.contract import World
from btopt.worlds.logs.advice import shortages
from btopt.worlds.logs.dataset import dataset_of
from btopt.worlds.logs.own_play import LOG_OWN_PLAY, own_play
from btopt.worlds.logs.reading import Logs, likely_meant


class LogWorld(World):
    """A world of recorded play. Its actions and its states also depend on what the tree names and tests."""

    how_to_confirm = LOG_OWN_PLAY

    def __init__(self, logs: Logs, options: Options) -> None:
        self._logs, self._options = logs, options
        self.vocabulary, self.inputs = logs.vocabulary, logs.inputs
        self.variables, self.declared = logs.steps.states.variables, logs.file["variables"].table()
        self._evaluators: dict[Document, OffPolicyEvaluator] = {}

    def bind(self, document: Document) -> Tree:
        return _binding(self._logs_for(document)).bind(document.tree)

    def evaluator(self, document: Document) -> OffPolicyEvaluator:
        if document not in self._evaluators:
            binding, dataset = self._dataset_for(document)
            self._evaluators[document] = OffPolicyEvaluator(document, binding, dataset, self._options)
        return self._evaluators[document]

    def prepare(self, document: Document) -> None:
        if self._options.resume:
            raise InputError(
                "logs are always learned afresh. Leave out --resume, and add the new logs to the old."
            )
        self.evaluator(document).before.process.require_an_action()

    def model(self, document: Document) -> Model:
        evaluator, tree = self.evaluator(document), self.bind(document)
        scope = scope_of(tree.root, self._options.keep, self._options.only)
        process, table = learn_safely(open_gates(tree, evaluator.binding, scope), evaluator.training)
        return LogModel(process, table, evaluator, self._options.learner)

    def logic(self, documents: Sequence[Document]) -> Logic:
        table = self._dataset_for(*documents)[1].table
        return TableLogic(table, facts_of(table))

    def compare(self, old: Document, new: Document) -> Comparison:
        logs, trees, tests = self._bound(old, new)
        return compare_episodes(*own_play(logs, trees, tests))

    def estimate(self, old: Document, new: Document) -> Comparison:
        before, after = (self.evaluator(document).score() for document in (old, new))
        return Comparison(
            before=before, after=after, evidence="estimated from the logs", sure_gain=0, is_estimate=True
        )

    def _logs_for(self, *documents: Document) -> Logs:
        roots = [document.tree.root for document in documents]
        actions = [action for root in roots for action in _unlogged_actions(root, self._logs)]
        tests = [test for root in roots for _, node in root.walk() for test in node.tests()]
        return self._logs.naming(actions, tests)

    def _bound(self, *documents: Document) -> tuple[Logs, list[Tree], list[Expression]]:
        """The logs as these trees name them, the trees bound to them, and all that the trees test."""
        logs = self._logs_for(*documents)
        binding = _binding(logs)
        trees = [binding.bind(document.tree) for document in documents]
        return logs, trees, [test for tree in trees for test in meanings_in(tree, binding)]

    def _dataset_for(self, *documents: Document) -> tuple[Binding, OfflineDataset]:
        logs, _, tests = self._bound(*documents)
        return _binding(logs), dataset_of(logs, tests)


class LogModel(Model):
    """The table of the training episodes, in which a rival pays for the doubt in its advantage."""

    def __init__(self, process: Process, table: QTable, evaluator: OffPolicyEvaluator, learner: str) -> None:
        super().__init__(process, table)
        self._evaluator, self._learner = evaluator, learner

    def candidates(self, found: list[Candidate], writes_any_guard: bool) -> list[Candidate]:
        """The best candidate and all that are smaller, since those may rest on more rows."""
        return [found[0], *(other for other in found if tests_in(other.root) < tests_in(found[0].root))]

    @cached_property
    def why_no_change(self) -> str:  # type: ignore[override]
        if not self._evaluator.dataset.explores:
            return (
                f"The logs hold no exploration: each situation shows one action, and no rival. {EXPLORE_MORE}"
            )
        if self._evaluator.blindness:
            return f"The logs say too little about the tree itself. {self._evaluator.blindness}"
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
            (*self._notes(), *dataset.info.remarks), shortages(dataset, self.process, visits)
        )

    def _notes(self) -> Iterator[str]:
        info, binding = self._evaluator.dataset.info, self._evaluator.binding
        actions = info.vocabulary.actions
        counts = np.bincount(self._evaluator.dataset.action, minlength=len(actions))
        used = {binding.action(node) for _, node in self.tree.root.walk() if node.kind is Kind.ACTION}
        if untried := [name for name, count in zip(actions, counts, strict=True) if not count]:
            yield f"Never in the logs, and so untried: {', '.join(untried)}."
        if spare := [name for n, name in enumerate(actions) if counts[n] and n not in {*used, info.idle}]:
            yield f"In the logs, but not in the tree: {', '.join(spare[:12])}."
        if binned := [variable.name for variable in info.states.variables if variable.edges is not None]:
            yield f"Cut into bins: {', '.join(binned)}. Estimates assume that a bin is uniform."
        yield from none_notes(info.logged_states.infinite)
        if self._learner not in (Options.learner, "exact"):
            yield "Logs are solved exactly, so --learner has no effect."


def _binding(logs: Logs) -> Binding:
    return Binding(logs.vocabulary, logs.steps.states.variables)


def _unlogged_actions(root: Node, logs: Logs) -> Iterator[str]:
    """The tree's actions that nothing names. A leaf that seems to be a condition is left to be refused."""
    known = {*logs.steps.actions, *logs.vocabulary.conditions, *logs.vocabulary.instant}
    spare = known - {entry_for(node, known) for _, node in root.walk()}

    def find(node: Node) -> Iterator[str]:
        if entry_for(node, known):
            return
        if node.kind is Kind.ACTION:
            if meant := likely_meant(node.signature, spare) or likely_meant(node.name, spare):
                raise InputError(
                    f"'{node.label}' is not in the logs. Did you mean '{meant}'? If it is an action "
                    f'that was never tried, add [actions."{node.label}"] to the world.',
                    node.location,
                )
            yield node.label
        for child in node.children:
            yield from find(child)

    return find(with_guessed_leaves(root))
