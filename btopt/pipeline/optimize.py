"""The main job: tree + world -> branches -> Q-table -> allow-lists -> verified tree."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

from btopt.errors import InputError
from btopt.evaluate.verdict import Score
from btopt.files import write_files
from btopt.learn.compiled import announcing
from btopt.methods.problem import Problem, RewriteOptions
from btopt.methods.registry import propose
from btopt.pipeline.checkpoint import qtable_path, read_checkpoint
from btopt.pipeline.findings import findings
from btopt.pipeline.inputs import open_study
from btopt.pipeline.options import Options
from btopt.pipeline.result import Result
from btopt.pipeline.studies.study import Study
from btopt.progress import Progress, silent


def optimize(
    tree: object,
    world: object = None,
    *,
    progress: Progress = silent,
    rescue: str | PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Optimise a tree in a world. Both are paths or objects, and the options are the command's flags.

    If the run is cut short by an error or by Ctrl-C, what was learned is saved in the folder `rescue`.
    """
    chosen, seconds = Options(**options), dict[str, float]()
    with _timed(seconds, "read"):
        study = open_study(tree, world, chosen, progress)
        earlier = (
            read_checkpoint(chosen.resume) if isinstance(chosen.resume, str | PathLike) else chosen.resume
        )
    with announcing(progress), _timed(seconds, "prepare"):
        progress("Finding the decisions", None)
        study.prepare()
    with announcing(progress), closing(study), _rescuing(study, rescue):
        with _timed(seconds, "learn"):
            process, table = study.learn(earlier)
        with _timed(seconds, "rewrite"):
            progress("Rewriting", None)
            limits = RewriteOptions(
                chosen.tolerance, chosen.share, chosen.max_tests, chosen.max_edits, chosen.seed
            )
            problem = study.posed(Problem(process, table, limits, study.document.takes_scripts, progress))
            proposal = propose(chosen.method, problem)
        with _timed(seconds, "verify"):
            progress("Verifying", None)
            proposal, problem = study.choose(problem, proposal), study.restated(problem)
            candidate = study.document.rewritten(proposal.root)
            verdict = study.judge(problem, proposal, candidate)
            changed = (verdict.better or chosen.force) and proposal.root != problem.tree.root
            output = candidate if changed else study.document
            found = findings(study, problem, proposal if changed else None, output)
    return Result(study, problem, proposal, verdict, output, changed, found, seconds, earlier)


def score(tree: object, world: object = None, *, progress: Progress = silent, **options: Any) -> Score:
    """What a tree is worth in a world, as it stands."""
    with announcing(progress), closing(open_study(tree, world, Options(**options), progress)) as study:
        return study.score()


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = perf_counter()
    yield
    seconds[stage] = perf_counter() - start


@contextmanager
def _rescuing(study: Study, folder: str | PathLike[str] | None) -> Iterator[None]:
    """Keeps what was learned, as the error's `learned` and as a file that replaces no earlier one."""
    try:
        yield
    except (InputError, KeyboardInterrupt) as error:
        with suppress(InputError):  # The first fault is the one to report.
            if learned := study.learned():
                vars(error)["learned"] = learned
            if learned and folder and (learned.played or isinstance(error, KeyboardInterrupt)):
                path = qtable_path(Path(folder), spare=list(Path(folder).glob("qtable*.npz")))
                write_files({path: learned.to_bytes()})
                error.add_note(f"What was learned is kept. Go on from it with --resume {path}")
        raise
