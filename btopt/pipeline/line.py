"""The main job: tree + world -> branches -> Q-table -> allow-lists -> verified tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from btopt.evaluate.verdict import Score
from btopt.pipeline.findings import findings
from btopt.pipeline.inputs import open_study
from btopt.pipeline.options import Options
from btopt.pipeline.result import Result
from btopt.progress import Progress, silent
from btopt.rewrite.methods import propose
from btopt.rewrite.problem import Problem, Wishes


def optimize(tree: object, world: object = None, *, progress: Progress = silent, **options: Any) -> Result:
    """Optimise a tree in a world. Both are paths or objects, and the options are the command's flags."""
    chosen, seconds = Options(**options), dict[str, float]()
    with _timed(seconds, "read"):
        study = open_study(tree, world, chosen, progress)
    with _timed(seconds, "prepare"):
        progress("Finding the decisions", None)
        study.prepare()
    with _timed(seconds, "learn"):
        process, table = study.learn()
    with _timed(seconds, "rewrite"):
        progress("Rewriting", None)
        wishes = Wishes(chosen.tolerance, chosen.share, chosen.max_tests, chosen.max_edits, chosen.seed)
        problem = Problem(process, table, wishes, study.document.takes_scripts, progress)
        proposal = propose(chosen.method, problem)
        candidate = study.document.rewritten(proposal.root)
    with _timed(seconds, "verify"):
        progress("Verifying", None)
        verdict = study.judge(problem, proposal, candidate)
        changed = (verdict.better or chosen.force) and proposal.root != problem.tree.root
        output = candidate if changed else study.document
        found = findings(study, problem, proposal if changed else None, output)
    return Result(study, problem, proposal, verdict, output, changed, found, seconds)


def score(tree: object, world: object = None, *, progress: Progress = silent, **options: Any) -> Score:
    """What a tree is worth in a world, as it stands."""
    return open_study(tree, world, Options(**options), progress).score()


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = perf_counter()
    yield
    seconds[stage] = perf_counter() - start
