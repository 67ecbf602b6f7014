"""From what the user named to a study of that tree in that world."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from btopt.errors import InputError, Location
from btopt.formats.load import load_tree, split_source
from btopt.pipeline.options import Options
from btopt.pipeline.study import Study
from btopt.pipeline.table_study import TableStudy
from btopt.progress import Progress
from btopt.worlds.load import load_world
from btopt.worlds.world import TableWorld

if TYPE_CHECKING:
    from btopt.worlds.gym import GymWorld


def open_study(tree: object, world: Any, options: Options, progress: Progress) -> Study:
    progress("Reading the tree and its world", None)
    document = load_tree(tree)
    loaded = open_world(_beside(document.path) if world is None else world)
    if loaded.vocabulary.kinds:
        document = load_tree(tree, kinds=loaded.vocabulary.kinds)
    if isinstance(loaded, TableWorld):
        return TableStudy(document, loaded, options, progress)
    from btopt.pipeline.gym_study import GymStudy

    return GymStudy(document, loaded, options, progress)


def open_world(source: object) -> TableWorld | GymWorld:
    """A world file, the `world` of a Python file, or a world itself."""
    if not isinstance(source, str | PathLike):
        return _as_world(source, None)
    path, name = split_source(source)
    if path.suffix.lower() != ".py":
        return load_world(path)
    from btopt.formats.modules import import_file

    world = _as_world(getattr(import_file(path), name or "world", None), Location(str(path)))
    return replace(world, inputs=(path, *world.inputs))


def _as_world(world: object, location: Location | None) -> TableWorld | GymWorld:
    from btopt.worlds.gym import GymWorld

    if not isinstance(world, TableWorld | GymWorld):
        found = "no world" if world is None else f"a {type(world).__name__} in place of a world"
        raise InputError(
            f"there is {found}. Write `world = btopt.GymWorld(...)`, or name a .toml file.", location
        )
    return world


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
