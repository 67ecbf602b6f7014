"""btopt optimize"""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from btopt.cli.options import JobsOption, JsonOption, SeedOption, TreeArgument, WorldOption
from btopt.cli.progress import shown_progress
from btopt.pipeline.options import LEARNERS, METHODS, Options


def optimize(
    tree: TreeArgument,
    world: WorldOption = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Default: ./<stem>-optimized")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help=", ".join(METHODS))] = Options.method,
    tolerance: Annotated[
        float, Option(metavar="X", help="The share of the gain that may be traded for a smaller tree.")
    ] = Options.tolerance,
    max_tests: Annotated[int | None, Option(metavar="N", help="The most tests in the new tree.")] = None,
    max_edits: Annotated[int | None, Option(metavar="N", help="The most edits, for --method edits.")] = None,
    share: Annotated[
        float, Option(metavar="X", help="The share of each list that --method paper keeps.")
    ] = Options.share,
    keep: Annotated[
        list[str] | None, Option(metavar="NODE", help="Pin a condition or a branch. May be repeated.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NODE", help="Change nothing outside this node. May be repeated.")
    ] = None,
    learner: Annotated[str, Option(metavar="NAME", help=", ".join(LEARNERS))] = Options.learner,
    steps: Annotated[int | None, Option(metavar="N", help="The most world steps to learn from.")] = None,
    seed: SeedOption = Options.seed,
    jobs: JobsOption = Options.jobs,
    force: Annotated[bool, Option("--force", help="Write the new tree even if it is no better.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Give a tree better guards and a better order, with the evidence that it is better."""
    with shown_progress() as progress:
        from btopt.cli.summary import summary_text
        from btopt.formats.load import split_source
        from btopt.pipeline import line

        result = line.optimize(
            tree,
            world,
            progress=progress,
            method=method,
            tolerance=tolerance,
            max_tests=max_tests,
            max_edits=max_edits,
            share=share,
            keep=keep or (),
            only=only or (),
            learner=learner,
            steps=steps,
            seed=seed,
            jobs=jobs,
            force=force,
        )
        progress("Saving", None)
        summary = result.save(output or f"{split_source(tree)[0].stem}-optimized")
    print(json.dumps(summary, indent=2) if as_json else summary_text(result, summary["tree"]))
