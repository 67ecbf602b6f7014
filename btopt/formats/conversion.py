"""A document as XML or as py_trees code."""

from pathlib import Path

from btopt.errors import InputError, Location
from btopt.formats.document import Document
from btopt.formats.translation import translated
from btopt.formats.xml.document import XmlDocument
from btopt.formats.xml.markup import quoted
from btopt.tree.nodes import Engine

_EMPTY = """<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute={0}>
  <BehaviorTree ID={0}>
    <AlwaysSuccess/>
  </BehaviorTree>
</root>
"""


def as_xml(document: Document) -> bytes:
    """An XML file's own bytes, or else BehaviorTree.CPP's format 4."""
    if isinstance(document, XmlDocument):
        return document.content
    name, path = document.tree.name, Path("tree.xml")
    empty = _EMPTY.format(quoted(name if name.isidentifier() else "Main")).encode()
    root = translated(document.tree, Engine.BTCPP)
    return XmlDocument(path, None, {}, (), {path: empty}).rewritten(root).content


def as_python(document: Document) -> bytes:
    from btopt.formats.python.code import python_code

    if isinstance(document, XmlDocument):
        return python_code(translated(document.tree, Engine.PY_TREES)).encode()
    raise InputError(
        "is Python already. To convert it, end the output's name with .xml.", Location(str(document.path))
    )
