"""The one way in: whatever names a tree, to a Document."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from btopt.formats.document import Document
from btopt.formats.xml.dialects import declared_kinds

_NAMED = re.compile(r"(.+?\.\w+):([^\\/]+)")


def load_tree(
    source: object,
    *,
    main: str | None = None,
    kinds: Mapping[str, str] | None = None,
    models: Iterable[str | os.PathLike[str]] = (),
) -> Document:
    """Read "x.xml[:TreeID]", "x.py[:name]", a py_trees tree or a function that builds one.

    `main` is the same as the name after the colon. `kinds` says what custom node types are: action,
    condition, selector or sequence. `models` are Groot files whose TreeNodesModel says so.
    """
    if isinstance(source, Document):
        return source
    declared = declared_kinds(kinds)
    if isinstance(source, str | os.PathLike):
        path, name = split_source(source)
        if path.suffix.lower() != ".py":
            from btopt.formats.xml.document import XmlDocument

            return XmlDocument(path, main or name, declared, tuple(map(Path, models)))
    from btopt.formats.python.document import PythonDocument

    if isinstance(source, str | os.PathLike):
        return PythonDocument.from_file(path, main or name, declared)
    return PythonDocument.from_object(source, declared)


def split_source(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file and the name of "file:name"."""
    text = os.fspath(source)
    match = None if os.path.exists(text) else _NAMED.fullmatch(text)
    return (Path(match[1]), match[2]) if match else (Path(text), None)
