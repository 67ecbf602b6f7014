"""btopt evaluate"""

import json
from dataclasses import asdict, replace

import typer

from btopt.cli.options import (
    BtcppOption,
    EpisodesOption,
    JobsOption,
    JsonOption,
    ModelOption,
    NodeOption,
    SchedulerOption,
    SeedOption,
    SubtreesOption,
    TreeArgument,
    WorldOption,
    options_from,
)
from btopt.cli.progress import shown_progress


def evaluate(
    context: typer.Context,
    tree: TreeArgument,
    world: WorldOption = None,
    episodes: EpisodesOption = None,
    seed: SeedOption = 0,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
    nodes: NodeOption = None,
    models: ModelOption = None,
    subtrees: SubtreesOption = None,
    btcpp: BtcppOption = None,
) -> None:
    """Say what a tree is worth in its world."""
    with shown_progress() as progress:
        from btopt.pipeline.optimize import score

        found = score(tree, world, **vars(replace(options_from(context), progress=progress)))
    if as_json:
        fields = asdict(found)
        print(json.dumps({"return": fields.pop("value"), **fields}, indent=2))
        return
    spread = "exact" if found.interval is None else "95% interval {:.6g} to {:.6g}".format(*found.interval)
    print(f"return          {found.value:.6g} (discounted; {spread})")
    print(f"episode return  {found.episode_return:.6g}")
    print(f"episode length  {found.episode_length:.6g}")
