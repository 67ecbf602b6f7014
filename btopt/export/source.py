"""A tree, and its world if it has one, to source code for a game."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from btopt.decisions.table import TransitionTable
from btopt.errors import InputError, suggest
from btopt.export.crowd import crowd_file
from btopt.export.emitter import emit
from btopt.export.languages import JAVASCRIPT, LANGUAGES
from btopt.export.leaves import ExportLeaves
from btopt.export.world import WorldFacts
from btopt.formats.document import Document
from btopt.formats.load import load_tree
from btopt.tree.nodes import Tree
from btopt.worlds.finding import default_world, open_world
from btopt.worlds.logs.logs import Logs

TARGETS = (*LANGUAGES, "crowd")


class Export(NamedTuple):
    """An exported file, and the files that it was made from."""

    text: str
    notes: list[str]
    """What was assumed, or left out."""
    inputs: tuple[Path, ...]


def source(
    tree: object, to: str, world: object = None, *, name: str = "", kinds: Mapping[str, str] | None = None
) -> str:
    """The file that `btopt export` writes. `name` names its class or prefix, and `kinds` is `--node`."""
    output = Path(f"{name}.x") if name else None
    return export(lambda known: load_tree(tree, kinds={**known, **(kinds or {})}), to, world, output).text


def traced_javascript(tree: Tree, world: object = None) -> str:
    """A JavaScript expression, safe inside a page's script, for a `decide` that also tells its way.

    The function returns `{action, position, tests, path}`. `position` is the action's Position in
    `tree`, and like `action` is null where none runs. `tests` lists each `{position, part, passed}`
    in order, where `part` is "" for a condition, "needs", "test", "case_1" or a guard attribute.
    `path` is the positions of the tests, and then the action's.
    """
    return emit(ExportLeaves(tree, _facts(world)), JAVASCRIPT, tree.name, "traced")


def export(
    open_tree: Callable[[Mapping[str, str]], Document], to: str, world: object, output: Path | None
) -> Export:
    """The tree in a target language. `open_tree` reads it, given what the world says of its custom nodes."""
    if to not in TARGETS:
        raise InputError(f"btopt cannot export to '{to}'.{suggest(to, TARGETS)}")
    document = open_tree({})
    world = default_world(document.path) if world is None else world
    loaded = None if world is None else open_world(world)
    if loaded and loaded.vocabulary.kinds:
        document = open_tree(loaded.vocabulary.kinds)
    leaves = ExportLeaves(document.tree, _facts(loaded))
    name = output.stem if output else document.tree.name or "tree"
    form = "module" if output and output.suffix == ".mjs" else ""
    text = crowd_file(leaves) if to == "crowd" else emit(leaves, LANGUAGES[to], name, form)
    return Export(text, leaves.notes, document.inputs + (loaded.inputs if loaded else ()))


def _facts(world: Any) -> WorldFacts | None:
    if isinstance(world, Logs):
        declared = world.file["variables"].table()
        return WorldFacts(world.vocabulary, seen=world.steps.states.variables, declared=declared)
    return world and WorldFacts(world.vocabulary, world if isinstance(world, TransitionTable) else None)
