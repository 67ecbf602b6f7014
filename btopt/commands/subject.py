"""A tree to look at, with its world if it has one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from btopt.analysis.logic import SymbolicLogic, TableLogic
from btopt.analysis.meanings import Meanings
from btopt.decisions.process import facts_of
from btopt.formats.document import Document
from btopt.formats.load import load_tree
from btopt.pipeline.inputs import game_in
from btopt.pipeline.studies.logs.study import LogStudy
from btopt.pipeline.studies.study import Study
from btopt.pipeline.studies.table import TableStudy
from btopt.tree.nodes import Node
from btopt.worlds.finding import default_world, open_world


def open_subject(
    tree: object, world: object, kinds: Mapping[str, str] | None = None, models: Iterable[Path] = ()
) -> tuple[Document, Any]:
    """The document, and the world that is named, or else the one beside it, or else None."""
    document = load_tree(tree, kinds=kinds, models=models)
    source = default_world(document.path) if world is None and not game_in(document) else world
    loaded = None if source is None else open_world(source)
    if loaded is not None and loaded.vocabulary.kinds:
        document = load_tree(tree, kinds={**loaded.vocabulary.kinds, **(kinds or {})}, models=models)
    return document, loaded


def logic_in(study: Study, world: Any, roots: Iterable[Node]) -> TableLogic | SymbolicLogic:
    """Only a table, or a log, says which states are possible."""
    if isinstance(study, TableStudy):
        return TableLogic(study.world, study.facts)
    if isinstance(study, LogStudy):
        return TableLogic(study.play.world, facts_of(study.play.world))
    return SymbolicLogic(roots, Meanings(world.vocabulary), getattr(world, "idle", None) is not None)
