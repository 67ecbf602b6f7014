"""The record of one optimisation: all that the summary and the report are made from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from btopt.evaluate.contract import Score
from btopt.evaluate.verdict import Verdict
from btopt.formats.document import Document
from btopt.learn.checkpoint import Checkpoint
from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.methods.problem import Problem
from btopt.methods.registry import METHODS
from btopt.options import Options
from btopt.pipeline.findings import OutputDetails
from btopt.report.cards import Figure
from btopt.tree.branches import branches
from btopt.tree.diff.diff import Diff, diff
from btopt.tree.nodes import tests_in
from btopt.worlds.contract import World


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OptimizationRecord:
    """The input, the candidate that was chosen, and the verdict on it."""

    document: Document
    world: World
    task: Task
    candidate: Candidate
    verdict: Verdict
    output: Document
    """The candidate if it was adopted, and otherwise the input."""
    findings: OutputDetails
    seconds: dict[str, float]

    @property
    def options(self) -> Options:
        return self.task.options

    @property
    def problem(self) -> Problem | None:
        """What the method searched, if it asked for a model."""
        return self.task.problem

    @property
    def changed(self) -> bool:
        """Whether the output differs from the input."""
        return self.output is not self.document

    @property
    def before(self) -> float:
        """The input's expected discounted return."""
        return self.verdict.before.value

    @property
    def after(self) -> float:
        """The output's."""
        return self.score.value

    @property
    def outcome(self) -> str:
        """The result in a word or two."""
        return "Improved" if self.verdict.better else "Written as forced" if self.changed else "Unchanged"

    @property
    def score(self) -> Score:
        """What the output is worth."""
        return self.verdict.after if self.changed else self.verdict.before

    @property
    def optimal(self) -> float | None:
        """The best return that is known to be in reach. A changed port can beat every choice of branch."""
        return None if self.findings.optimal is None else max(self.findings.optimal, self.after)

    @property
    def tests(self) -> int:
        """The output's size."""
        return tests_in(self.findings.tree.root)

    @property
    def tests_before(self) -> int:
        """The input's."""
        return tests_in(self.task.tree.root)

    @property
    def size_unit(self) -> str:
        """What the curve of return against size counts."""
        return METHODS[self.options.method].size_unit

    @property
    def edits(self) -> tuple[tuple[str, float], ...]:
        """The edits that were made, each as a sentence with what it adds to the return."""
        return self.candidate.edits if self.changed else ()

    @property
    def steps(self) -> int:
        """The world steps that this run used for learning."""
        model, resumed = self.task.model, self.options.resumed
        return max(model.table.steps - (resumed.table.steps if resumed else 0), 0) if model else 0

    @property
    def learned(self) -> Checkpoint | None:
        """The Q-table, which `optimize` takes as `resume`."""
        return self.task.model.checkpoint if self.task.model else None

    @cached_property
    def diff(self) -> Diff:
        """What changed."""
        return diff(self.task.tree.root, self.findings.tree.root)

    def figures(self) -> tuple[Figure, Figure]:
        """The tree before and after, with each branch's Q."""
        source, values = self.task.tree, self.findings.branch_values
        old_notes, new_notes = {}, {}
        if values is not None:
            old_notes = {position: _note(values.get(position)) for position, _ in branches(source.root)}
            new_notes = {branch.position: _note(branch.q) for branch in self.findings.branches}
        return (
            Figure(source, f"Before: return {self.before:.6g}", old_notes, self.diff.old_marks),
            Figure(self.findings.tree, f"After: return {self.after:.6g}", new_notes, self.diff.new_marks),
        )


def _note(q: float | None) -> str:
    return "never the best" if q is None else f"max Q {q:.4g}"
