"""What `optimize` returns, and the files that it saves."""

from __future__ import annotations

import json
import os
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from btopt.errors import InputError
from btopt.files import write_files
from btopt.learn.checkpoint import qtable_path
from btopt.pipeline.record import OptimizationRecord
from btopt.report.diagram import sheet

if TYPE_CHECKING:
    from py_trees.behaviour import Behaviour


class Result(OptimizationRecord):
    """The outcome of `optimize`: the returns `before` and `after`, the new tree, and the ways to save it."""

    def build(self, *args: Any, **kwargs: Any) -> Behaviour:
        """The output of a py_trees input, ready to tick. Takes the builder's arguments, and `observe`."""
        if (build := getattr(self.output, "build", None)) is None:
            raise InputError("the input was XML. Save the result, and load it with btopt.runtime.load.")
        root: Behaviour = build(*args, **kwargs)
        return root

    def __repr__(self) -> str:
        return f"Result(before={self.before:.6g}, after={self.after:.6g}, changed={self.changed})"

    def summary(self, tree: Path | None = None) -> dict[str, Any]:
        """The content of summary.json, for an output that is saved as `tree`."""
        verdict, options = self.verdict, self.options
        table = self.task.model.table if self.task.model else None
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
            "tests_before": self.tests_before,
            "changes": [change.sentence for change in self.diff.changes],
            "curve": [{self.size_unit: size, "return": value} for size, value in self.candidate.curve],
            "edits": [{"sentence": text, "worth": worth} for text, worth in self.edits],
            "unused_branches": self.candidate.unused if self.changed else (),
            "branches": [asdict(branch) for branch in self.findings.branches],
            "new_variables": self.findings.variables,
            "gain_from_replacing": self.findings.kept,
            **asdict(self.findings.advice),
            "method": options.method,
            "learner": table and table.learner,
            "seed": options.seed,
            "steps": self.steps,
            "converged": table and table.converged,
            "seconds": {stage: round(time, 4) for stage, time in self.seconds.items()},
        }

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
        from btopt.report.dot import dot

        folder = Path(folder)
        files = self.output.files(folder)
        summary = self.summary(next(iter(files))) | {"qtable": None, "world": self._world_from(folder)}
        for name, figure in zip(("before", "after"), self.figures(), strict=True):
            files[folder / f"{name}.svg"] = sheet([[figure]]).svg().encode()
            files[folder / f"{name}.dot"] = dot([figure]).encode()
        files[folder / "report.html"] = self.report().encode()
        if self.learned:
            resumed = self.options.resumed
            qtable = qtable_path(folder, spare=[resumed.path] if resumed and resumed.path else [])
            files[qtable], summary["qtable"] = self.learned.to_bytes(), qtable.name
        files[folder / "summary.json"] = (json.dumps(summary, indent=2, ensure_ascii=False) + "\n").encode()
        write_files(files, self.document.inputs + self.world.inputs)
        return summary

    def _world_from(self, folder: Path) -> str | None:
        """The way to the world file, which later commands take as the output's world."""
        world = next((path for path in self.world.inputs if path.suffix.lower() == ".toml"), None)
        return Path(os.path.relpath(world.resolve(), folder.resolve())).as_posix() if world else None
