"""From what the user named to a study of that tree in that world."""

from pathlib import Path
from typing import Any

from btopt.errors import InputError, Location
from btopt.formats.load import load_tree
from btopt.pipeline.options import Options
from btopt.pipeline.study import Study
from btopt.pipeline.table_study import TableStudy
from btopt.progress import Progress
from btopt.worlds.load import load_world


def open_study(tree: object, world: Any, options: Options, progress: Progress) -> Study:
    progress("Reading the tree and its world", None)
    document = load_tree(tree)
    loaded = load_world(_beside(document.path) if world is None else world)
    if loaded.vocabulary.kinds:
        document = load_tree(tree, kinds=loaded.vocabulary.kinds)
    return TableStudy(document, loaded, options, progress)


def _beside(tree: Path | None) -> Path:
    """The world file of the same stem."""
    if tree is None:
        raise InputError("a tree that is given as objects needs its world too: optimize(tree, world).")
    if not (world := tree.with_suffix(".toml")).exists():
        raise InputError(
            f"has no world: there is no {world.name} beside it. Name one with --world, or draft one with "
            f"`btopt init --from {tree}`.",
            Location(str(tree)),
        )
    return world
