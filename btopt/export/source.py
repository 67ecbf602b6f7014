"""A tree, and its world if it has one, to source code for a game."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from btopt.errors import InputError, suggest
from btopt.export.crowd import crowd_file
from btopt.export.described import World, leaves_in
from btopt.export.emitter import emit
from btopt.export.languages import JAVASCRIPT, LANGUAGES
from btopt.formats.document import Document
from btopt.formats.load import load_tree
from btopt.tree.nodes import Tree
from btopt.worlds.finding import default_world, open_world

TARGETS = (*LANGUAGES, "crowd")

WorldSource = str | PathLike[str] | World | None


class Export(NamedTuple):
    text: str
    notes: list[str]
    """What was assumed, or left out."""
    inputs: tuple[Path, ...]


def source(
    tree: object,
    to: str,
    world: WorldSource = None,
    *,
    name: str = "",
    kinds: Mapping[str, str] | None = None,
) -> str:
    """The file that `btopt export` writes. `name` names its class or prefix, and `kinds` is `--node`."""
    return export(partial(_load, tree, kinds or {}), to, world, Path(f"{name}.x") if name else None).text


def traced_javascript(tree: Tree, world: World | None = None) -> str:
    """A JavaScript expression, safe inside a page's script, for a `decide` that also tells its way.

    The function returns `{action, position, tests, path}`. `position` is the action's Position in
    `tree`, and like `action` is null where none runs. `tests` lists each `{position, part, passed}`
    in order, where `part` is "" for a condition, "needs", "test", "case_1" or a guard attribute.
    `path` is the positions of the tests, and then the action's.
    """
    return emit(leaves_in(tree, world), JAVASCRIPT, tree.name, "traced")


def export(
    open_tree: Callable[[Mapping[str, str]], Document], to: str, world: WorldSource, output: Path | None
) -> Export:
    """`open_tree` reads the tree, given what the world says of its custom nodes."""
    if to not in TARGETS:
        raise InputError(f"btopt cannot export to '{to}'.{suggest(to, TARGETS)}")
    document = open_tree({})
    world = default_world(document.path) if world is None else world
    loaded = None if world is None else open_world(world)
    if loaded and loaded.vocabulary.kinds:
        document = open_tree(loaded.vocabulary.kinds)
    leaves = leaves_in(document.tree, loaded)
    name = output.stem if output else document.tree.name or "tree"
    form = "module" if output and output.suffix == ".mjs" else ""
    text = crowd_file(leaves) if to == "crowd" else emit(leaves, LANGUAGES[to], name, form)
    return Export(text, leaves.notes, document.inputs + (loaded.inputs if loaded else ()))


def _load(tree: object, kinds: Mapping[str, str], described: Mapping[str, str]) -> Document:
    return load_tree(tree, kinds={**described, **kinds})
