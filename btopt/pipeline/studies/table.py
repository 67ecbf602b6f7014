"""A tree in a world whose table is known, where everything can be computed exactly."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from btopt.decisions.gates import open_gates
from btopt.decisions.index import QTableIndex
from btopt.decisions.process import Process, compile_process, facts_of
from btopt.decisions.table import TransitionTable
from btopt.domain.binding import Binding
from btopt.evaluate.exact import ExactEvaluator, compare
from btopt.evaluate.verdict import Score, Verdict
from btopt.formats.document import Document
from btopt.learn.exact import solve
from btopt.learn.learners import learn, load
from btopt.learn.qtable import Interrupted, QTable
from btopt.methods.problem import Problem, Proposal
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.options import Options
from btopt.pipeline.studies.study import Study
from btopt.progress import Progress
from btopt.tree.nodes import Tree
from btopt.tree.scope import scope_of

ALL_KEPT = "all of them"
_MOST_TRANSITIONS = 20_000_000
"""Past this much work, the kept conditions are valued together and not one by one."""


class TableStudy(Study):
    def __init__(
        self, document: Document, world: TransitionTable, options: Options, progress: Progress
    ) -> None:
        super().__init__(document, options, progress)
        self.world, self.facts = world, facts_of(world)
        self.tree = self.bind(document)
        self._table: QTable | None = None

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.document.inputs + self.world.inputs

    def bind(self, document: Document) -> Tree:
        return self.facts.binding.bind(document.tree)

    def score(self) -> Score:
        worth = ExactEvaluator(self.world, self.facts).worth(self.tree)
        worth.process.require_an_action()
        return worth.score

    def prepare(self) -> None:
        self.process = self._process(self.facts.binding)
        self.process.require_an_action()
        load(self.options.learner)

    def learn(self, earlier: Checkpoint | None) -> tuple[Process, QTable]:
        options, process = self.options, self.process
        mdp, pairs, copies = process.distinct
        try:
            table = learn(
                mdp,
                options.learner,
                seed=options.seed,
                steps=0 if options.steps is None and earlier and earlier.table.converged else options.steps,
                settings=options.settings,
                resume=earlier.table_for(QTableIndex.of(process)).taken(pairs) if earlier else None,
                progress=self.progress,
            )
        except Interrupted as interruption:
            self._table = interruption.table.taken(copies)
            raise
        self._table = table.taken(copies)
        return process, self._table

    def learned(self) -> Checkpoint | None:
        return Checkpoint(QTableIndex.of(self.process), self._table) if self._table else None

    def judge(self, problem: Problem, proposal: Proposal, candidate: Document) -> Verdict:
        after = problem.worth(self.bind(candidate).root)
        allowed_loss = problem.allowance + problem.noise if proposal.protects_every_state else None
        return compare(problem.before, after, problem.noise, allowed_loss)

    def optimal(self, problem: Problem) -> float:
        return problem.best if problem.is_optimal else _optimum(self.process)

    def worth_of_replacing(self, problem: Problem) -> dict[str, float]:
        kept = list(dict.fromkeys(filter(None, map(self.facts.binding.condition, self.process.gated.kept))))
        groups = {name: [name] for name in kept}
        if len(kept) > 1:
            affordable = len(kept) * self.process.mdp.transitions.nnz <= _MOST_TRANSITIONS
            groups = (groups if affordable else {}) | {ALL_KEPT: kept}
        optimal = self.optimal(problem) if groups else 0
        gains = {label: self._optimum_replacing(names) - optimal for label, names in groups.items()}
        return {label: gain if gain > problem.noise else 0.0 for label, gain in gains.items()}

    def _optimum_replacing(self, conditions: Iterable[str]) -> float:
        vocabulary = self.world.vocabulary
        freer = replace(vocabulary, replaceable=vocabulary.replaceable.union(conditions))
        return _optimum(self._process(Binding(freer, self.world.states.variables)))

    def _process(self, binding: Binding) -> Process:
        scope = scope_of(self.tree.root, self.options.keep, self.options.only)
        return compile_process(open_gates(self.tree, binding, scope), self.world, self.facts)


def _optimum(process: Process) -> float:
    mdp = process.distinct.mdp
    return float(mdp.start @ mdp.best(solve(mdp).q))
