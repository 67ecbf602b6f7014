"""`btopt init`: the first files of a project. None ever takes the place of a file that exists."""

import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from btopt.errors import InputError, Location
from btopt.files import write_files
from btopt.options import Options


def write_starter(folder: Path) -> list[Path]:
    """A small tree with one mistake in it, and its world."""
    starter = files("btopt.commands") / "starter"
    return _create({folder / name: (starter / name).read_bytes() for name in ("tree.xml", "tree.toml")})


def write_draft(tree: str, folder: Path | None, options: Options) -> Path:
    """A world file for the tree: beside it, unless a folder is named."""
    from btopt.analysis.draft import draft

    document = options.read_tree(tree)
    assert document.path is not None
    if document.is_game:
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
