"""All that `btopt check` looks at: the files, the tree's logic and, if there is one, its world."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing

from btopt.analysis.finding import Finding
from btopt.analysis.flaws import Flaws
from btopt.analysis.logic import Logic, SymbolicLogic
from btopt.analysis.meanings import Meanings
from btopt.analysis.regions import TooTangledError
from btopt.analysis.source import in_source, unknown_nodes
from btopt.errors import InputError
from btopt.formats.document import Document
from btopt.options import Options
from btopt.tree.nodes import Kind, Node, Position
from btopt.worlds.contract import World
from btopt.worlds.load import load_inputs


def check(tree: object, source: object = None, options: Options | None = None) -> list[Finding]:
    """The findings on a tree and on the world `source`, in the order of the files."""
    document, world = load_inputs(tree, source, options or Options())
    found = list(in_source(document))
    called = {node.type for own in document.trees for _, node in own.root.walk() if node.kind is Kind.SUBTREE}
    for own in document.trees if document.main is None else dict.fromkeys([document.main, *document.trees]):
        is_main = own is document.main
        if own.name in called and not is_main:
            continue  # It is checked where it is called, with what its ports stand for.
        if is_main and world and not document.faults:
            try:
                found += _in_world(document, world)
                continue
            except InputError as error:
                found.append(Finding("not-in-world", error.message, error.location))
        found += unknown_nodes(own, document)
        if not document.faults:
            found += _in_logic(own.root, SymbolicLogic([own.root], Meanings()), is_main)
    top = document.trees[0].root.location if document.trees else None
    found += (Finding("reading", note, top, is_fault=False, is_note=True) for note in document.notes)
    return sorted(dict.fromkeys(found), key=_place)


def _in_world(document: Document, world: World) -> list[Finding]:
    with closing(world):
        trial = world.trial(document)
        found = list(trial.findings)
        if any(finding.is_fault for finding in found):
            return found
        tree = world.bind(document) if world.describes_leaves else document.tree  # Play may mistake a kind.
        found += unknown_nodes(tree, document)
        found += _in_logic(tree.root, world.logic([document]), is_main=True, ticked=trial.ticked)
        return found + [Finding("inferred", note, is_fault=False, is_note=True) for note in world.notes()]


def _in_logic(root: Node, logic: Logic, is_main: bool, ticked: Iterable[Position] = ()) -> Iterator[Finding]:
    try:
        flaws = Flaws(root, logic, ticked)
        yield from flaws.in_branches()
        yield from flaws.idle_states() if is_main else ()
    except (TooTangledError, RecursionError):
        message = "the tests combine in too many ways to be checked without a world. Name one with --world."
        yield Finding("not-checked", message, root.location, is_fault=False)


def _place(finding: Finding) -> tuple[str, int]:
    file, line = finding.location or ("", None)
    return file, line or 0
