"""From what the user named to a study of that tree in that world."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from btopt.decisions.table import TransitionTable
from btopt.errors import InputError, Location
from btopt.formats.document import Document
from btopt.formats.load import load_tree
from btopt.pipeline.options import Options
from btopt.pipeline.studies.study import Study
from btopt.pipeline.studies.table import TableStudy
from btopt.progress import Progress
from btopt.worlds.finding import default_world, open_world
from btopt.worlds.logs.logs import Logs

if TYPE_CHECKING:
    from btopt.formats.python.document import PythonDocument


def open_study(tree: object, world: Any, options: Options, progress: Progress) -> Study:
    progress("Reading the tree and its world", None)
    document = load_tree(tree)
    if world is None and (game := game_in(document)):
        from btopt.pipeline.studies.game.study import GameStudy

        return GameStudy(game, options, progress)
    loaded = open_world(_beside(document.path) if world is None else world)
    if loaded.vocabulary.kinds:
        document = load_tree(tree, kinds=loaded.vocabulary.kinds)
    if isinstance(loaded, TransitionTable):
        return TableStudy(document, loaded, options, progress)
    if isinstance(loaded, Logs):
        from btopt.pipeline.studies.logs.study import LogStudy

        return LogStudy(document, loaded, options, progress)
    from btopt.pipeline.studies.gym.study import GymStudy

    return GymStudy(document, loaded, options, progress)


def game_in(document: Document) -> PythonDocument | None:
    """The document, if it is the tree of a `btopt.Game`."""
    if document.path and document.path.suffix.lower() != ".py":  # XML need not wait for py_trees.
        return None
    from btopt.formats.python.document import PythonDocument, is_game

    return document if isinstance(document, PythonDocument) and is_game(document.source) else None


def _beside(tree: Path | None) -> Path:
    if tree is None:
        raise InputError("a tree that is given as objects needs its world too: optimize(tree, world).")
    if not (world := default_world(tree)):
        raise InputError(
            f"has no world: there is no {tree.stem}.toml beside it. Name one with --world, or draft one with "
            f"`btopt init --from {tree}`.",
            Location(str(tree)),
        )
    return world
