"""Which world the user means."""

from __future__ import annotations

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from btopt.decisions.table import TransitionTable
from btopt.errors import InputError, Location
from btopt.files import read_bytes
from btopt.formats.load import split_source
from btopt.worlds.load import read_world
from btopt.worlds.logs.logs import Logs

if TYPE_CHECKING:
    from btopt.simulators.gym.environment import GymWorld

_MAX_SUMMARY_BYTES = 64 << 20


def open_world(source: object) -> TransitionTable | GymWorld | Logs:
    """A world file, the `world` of a Python file, or a world itself."""
    if not isinstance(source, str | PathLike):
        return _as_world(source, None)
    path, name = split_source(source)
    if path.suffix.lower() != ".py":
        return read_world(path)
    from btopt.formats.python.modules import import_file

    world = _as_world(getattr(import_file(path), name or "world", None), Location(str(path)))
    return replace(world, inputs=(path, *world.inputs))


def default_world(tree: Path | None) -> Path | None:
    """The world file beside the tree or, for an output of `optimize`, the one that its summary names."""
    if tree is None:
        return None
    if (beside := tree.with_suffix(".toml")).exists():
        return beside
    try:
        summary = json.loads(read_bytes(tree.with_name("summary.json"), _MAX_SUMMARY_BYTES))
        world = tree.parent / summary["world"] if Path(summary["tree"]).name == tree.name else None
    except (InputError, ValueError, LookupError, TypeError, RecursionError):
        return None  # There is none, or it is not ours.
    if world and world.suffix != ".toml":
        return None  # A data file never makes us run code.
    if world and not world.exists():
        raise InputError(
            f"was optimised in {world}, which is gone. Name it with --world.", Location(str(tree))
        )
    return world


def _as_world(world: object, location: Location | None) -> TransitionTable | GymWorld | Logs:
    from btopt.simulators.gym.environment import GymWorld

    if not isinstance(world, TransitionTable | GymWorld | Logs):
        found = "no world" if world is None else f"a {type(world).__name__} in place of a world"
        raise InputError(
            f"there is {found}. Write `world = btopt.GymWorld(...)`, or name a .toml file.", location
        )
    return world
