"""All that `btopt check` looks at: the files, the tree's logic and, if there is one, its world."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from btopt.analysis.finding import Finding
from btopt.analysis.flaws import Flaws
from btopt.analysis.logic import Logic, SymbolicLogic
from btopt.analysis.meanings import Meanings
from btopt.analysis.regions import TooTangledError
from btopt.analysis.source import in_source, unknown_nodes
from btopt.commands.subject import logic_in, open_subject
from btopt.errors import InputError, Location
from btopt.formats.document import Document
from btopt.pipeline.inputs import game_in, open_study
from btopt.pipeline.options import Options
from btopt.progress import silent
from btopt.simulators.gym.environment import GymWorld
from btopt.tree.nodes import Kind, Node


def check(
    tree: object, world: object = None, *, kinds: Mapping[str, str] | None = None, models: Iterable[Path] = ()
) -> list[Finding]:
    """The findings, in the order of the files."""
    document, loaded = open_subject(tree, world, kinds, models)
    found = list(in_source(document))
    called = {node.type for own in document.trees for _, node in own.root.walk() if node.kind is Kind.SUBTREE}
    for own in document.trees if document.main is None else dict.fromkeys([document.main, *document.trees]):
        is_main = own is document.main
        if own.name in called and not is_main:
            continue  # It is checked where it is called, with what its ports stand for.
        if is_main and loaded and not document.faults:
            try:
                found += _in_world(document, loaded)
                continue
            except InputError as error:
                found.append(Finding("not-in-world", error.message, error.location))
        found += unknown_nodes(own, document)
        found += (
            _in_logic(own.root, SymbolicLogic([own.root], Meanings()), is_main) if not document.faults else ()
        )
    if not any(finding.kind == "not-in-world" for finding in found) and not document.faults:
        found += _in_play(document, loaded)
    return sorted(dict.fromkeys(found), key=_place)


def _in_play(document: Document, world: Any) -> list[Finding]:
    """A game or an environment is tried out."""
    if world is None and (game := game_in(document)):
        world = game.source
    elif not isinstance(world, GymWorld):
        return []
    from btopt.analysis.trial import try_world

    path = next(iter(world.inputs), None) if isinstance(world, GymWorld) else document.path
    return try_world(world, document.tree, Location(str(path)) if path else None)


def _in_world(document: Document, world: Any) -> list[Finding]:
    study = open_study(document, world, Options(), silent)
    root = study.bind(document).root
    return list(_in_logic(root, logic_in(study, world, [root]), is_main=True))


def _in_logic(root: Node, logic: Logic, is_main: bool) -> Iterator[Finding]:
    try:
        flaws = Flaws(root, logic)
        yield from flaws.in_branches()
        yield from flaws.idle_states() if is_main else ()
    except (TooTangledError, RecursionError):
        message = "the tests combine in too many ways to be checked without a world. Name one with --world."
        yield Finding("not-checked", message, root.location, is_fault=False)


def _place(finding: Finding) -> tuple[str, int]:
    file, line = finding.location or ("", None)
    return file, line or 0
