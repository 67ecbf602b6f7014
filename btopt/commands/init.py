"""`btopt init`: the first files of a project. None ever takes the place of a file that exists."""

import os
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path

from btopt.errors import InputError, Location
from btopt.files import write_files
from btopt.formats.load import load_tree


def write_starter(folder: Path) -> list[Path]:
    starter = files("btopt.commands") / "starter"
    return _create({folder / name: (starter / name).read_bytes() for name in ("tree.xml", "tree.toml")})


def write_draft(
    tree: str, folder: Path | None, kinds: Mapping[str, str] | None = None, models: Iterable[Path] = ()
) -> Path:
    """A world file for the tree: beside it, unless a folder is named."""
    from btopt.analysis.draft import draft
    from btopt.pipeline.inputs import game_in

    document = load_tree(tree, kinds=kinds, models=models)
    assert document.path is not None
    if game_in(document):
        raise InputError(f"is a Game, which is its own world. Run: btopt optimize {tree}", Location(tree))
    text = draft(document.main or document.tree, document.path.name)
    return _create({(folder or document.path.parent) / f"{document.path.stem}.toml": text.encode()})[0]


def _create(contents: Mapping[Path, bytes]) -> list[Path]:
    for path in filter(os.path.lexists, contents):
        raise InputError(
            "exists already, and is never overwritten. Name another folder.", Location(str(path))
        )
    try:
        write_files(contents)
    except InputError as error:
        raise InputError(error.message.replace("output with -o", "folder"), error.location) from None
    return list(contents)
