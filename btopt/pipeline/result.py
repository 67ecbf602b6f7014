"""What `optimize` returns, and the files that it saves."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from btopt.errors import InputError
from btopt.evaluate.verdict import Score, Verdict
from btopt.files import write_files
from btopt.formats.document import Document
from btopt.methods.problem import Problem, Proposal
from btopt.pipeline.checkpoint import Checkpoint, qtable_path
from btopt.pipeline.findings import Findings
from btopt.pipeline.options import Options
from btopt.pipeline.studies.study import Study
from btopt.report.cards import Figure
from btopt.report.diagram import sheet
from btopt.tree.branches import branches
from btopt.tree.diff.diff import Diff, diff
from btopt.tree.nodes import tests_in

if TYPE_CHECKING:
    from py_trees.behaviour import Behaviour


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    study: Study
    problem: Problem
    proposal: Proposal
    verdict: Verdict
    """On the proposal, whether or not that became the output."""
    output: Document
    changed: bool
    findings: Findings
    seconds: dict[str, float]
    earlier: Checkpoint | None
    """The Q-table that learning resumed from."""

    @property
    def options(self) -> Options:
        return self.study.options

    @property
    def before(self) -> float:
        """The input's expected discounted return."""
        return self.verdict.before.value

    @property
    def after(self) -> float:
        return self.score.value

    @property
    def outcome(self) -> str:
        return "Improved" if self.verdict.better else "Written as forced" if self.changed else "Unchanged"

    @property
    def score(self) -> Score:
        """What the output is worth."""
        return self.verdict.after if self.changed else self.verdict.before

    @property
    def optimal(self) -> float | None:
        """The best that the allowed choices can reach, where that is known."""
        return self.findings.optimal

    @property
    def tests(self) -> int:
        return tests_in(self.findings.tree.root)

    @property
    def size_unit(self) -> str:
        """What the curve of return against size counts."""
        return "edits" if self.study.options.method == "edits" else "tests"

    @property
    def edits(self) -> tuple[tuple[str, float], ...]:
        """The edits that were made, each as a sentence with what it adds to the return."""
        return self.proposal.edits if self.changed else ()

    @property
    def steps(self) -> int:
        """The world steps that this run used for learning."""
        return max(self.problem.table.steps - (self.earlier.table.steps if self.earlier else 0), 0)

    @cached_property
    def learned(self) -> Checkpoint:
        """The Q-table, which `optimize` takes as `resume`."""
        learned = self.study.learned()
        assert learned is not None
        return learned

    def build(self, *args: Any, **kwargs: Any) -> Behaviour:
        """The output of a py_trees input, ready to tick. Takes the builder's arguments, and `observe`."""
        if (build := getattr(self.output, "build", None)) is None:
            raise InputError("the input was XML. Save the result, and load it with btopt.runtime.load.")
        root: Behaviour = build(*args, **kwargs)
        return root

    @cached_property
    def diff(self) -> Diff:
        return diff(self.problem.tree.root, self.findings.tree.root)

    def __repr__(self) -> str:
        return f"Result(before={self.before:.6g}, after={self.after:.6g}, changed={self.changed})"

    def summary(self, tree: Path | None = None) -> dict[str, Any]:
        """The content of summary.json, for an output that is saved as `tree`."""
        verdict, options = self.verdict, self.study.options
        return {
            "tree": tree and str(tree),
            "changed": self.changed,
            "reason": verdict.reason,
            "before": self.before,
            "after": self.after,
            "optimal": self.optimal,
            "candidate": verdict.after.value,
            "gain_interval": verdict.interval,
            "episodes": {"before": asdict(verdict.before), "after": asdict(self.score)},
            "worst_regression": asdict(verdict.regression) if verdict.regression and self.changed else None,
            "tests": self.tests,
            "tests_before": tests_in(self.problem.tree.root),
            "changes": [change.sentence for change in self.diff.changes],
            "curve": [{self.size_unit: size, "return": value} for size, value in self.proposal.curve],
            "edits": [{"sentence": text, "worth": worth} for text, worth in self.edits],
            "unused_branches": self.proposal.unused if self.changed else (),
            "branches": [asdict(branch) for branch in self.findings.branches],
            "new_variables": self.findings.variables,
            "gain_from_replacing": self.findings.kept,
            **asdict(self.findings.advice),
            "method": options.method,
            "learner": self.problem.table.learner,
            "seed": options.seed,
            "steps": self.steps,
            "converged": self.problem.table.converged,
            "seconds": {stage: round(time, 4) for stage, time in self.seconds.items()},
        }

    def figures(self) -> tuple[Figure, Figure]:
        """The tree before and after, with each branch's Q."""
        source, values = self.problem.tree, self.proposal.values or self.problem.max_q
        old_notes = {position: _note(values.get(position)) for position, _ in branches(source.root)}
        new_notes = {branch.position: _note(branch.q) for branch in self.findings.branches}
        return (
            Figure(source, f"Before: return {self.before:.6g}", old_notes, self.diff.old_marks),
            Figure(self.findings.tree, f"After: return {self.after:.6g}", new_notes, self.diff.new_marks),
        )

    def report(self) -> str:
        """The content of report.html."""
        from btopt.pipeline.reporting.page import report_page

        return report_page(self)

    def _repr_svg_(self) -> str:
        """For notebooks."""
        sentences = [
            f"{self.outcome}. {self.verdict.reason}",
            *(change.sentence for change in self.diff.changes),
        ]
        return sheet([self.figures()[: 1 + self.changed]], sentences).svg()

    def save(self, folder: str | PathLike[str]) -> dict[str, Any]:
        """Write the tree, its diagrams, the report, the Q-table and the summary. Returns the summary."""
        folder = Path(folder)
        files = self.output.files(folder)
        resumed = [self.earlier.path] if self.earlier and self.earlier.path else []
        qtable = qtable_path(folder, spare=resumed)
        summary = self.summary(next(iter(files))) | {"qtable": qtable.name, "world": self._world_from(folder)}
        before, after = (sheet([[figure]]).svg() for figure in self.figures())
        files |= {
            folder / "before.svg": before.encode(),
            folder / "after.svg": after.encode(),
            folder / "report.html": self.report().encode(),
            qtable: self.learned.to_bytes(),
            folder / "summary.json": (json.dumps(summary, indent=2, ensure_ascii=False) + "\n").encode(),
        }
        write_files(files, self.study.inputs)
        return summary

    def _world_from(self, folder: Path) -> str | None:
        """The way to the world file, which later commands take as the output's world."""
        world = next((path for path in self.study.inputs if path.suffix.lower() == ".toml"), None)
        return Path(os.path.relpath(world.resolve(), folder.resolve())).as_posix() if world else None


def _note(q: float | None) -> str:
    return "never the best" if q is None else f"max Q {q:.4g}"
