"""A document as XML or as py_trees code."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from btopt.errors import InputError, Location
from btopt.expressions.syntax import Apply, Literal, Name, names, walk
from btopt.formats.document import Document, LoadOptions
from btopt.formats.translation import translated
from btopt.formats.xml.dialects import BTCPP_SPECS, CONTROL_CHARACTER, SCRIPT_ATTRIBUTES, is_short_form
from btopt.formats.xml.document import XmlDocument
from btopt.formats.xml.markup import quoted
from btopt.tree.nodes import Engine, Node
from btopt.tree.wording import numbered

Notify = Callable[[str], object]
"""Takes each sentence that the user must read before they run the result."""

_ENGINE_ATTRIBUTES = ("name", "ID", "_autoremap", *SCRIPT_ATTRIBUTES)
_PORT_NAME = re.compile(r"[A-Za-z_][\w-]*")
_EMPTY = """<?xml version="1.0" encoding="UTF-8"?>
<root BTCPP_format="4" main_tree_to_execute={0}>
  <BehaviorTree ID={0}>
    <AlwaysSuccess/>
  </BehaviorTree>
</root>
"""


def as_xml(document: Document, notify: Notify = print) -> bytes:
    """An XML file's own bytes, or else BehaviorTree.CPP's format 4."""
    if document.xml is not None:
        return document.xml
    tree = document.with_needed_settings()
    root = _named_apart(translated(tree, Engine.BTCPP), notify)
    for sentence in dict.fromkeys(_needs([node for _, node in tree.root.walk()])):
        notify(sentence)
    types = {node.type for _, node in root.walk()}
    tree_id = next(n for n in numbered(tree.name if _is_free(tree.name) else "Main") if n not in types)
    path = Path("tree.xml")
    empty = _EMPTY.format(quoted(tree_id)).encode()
    return XmlDocument(path, LoadOptions(), {path: empty}).rewritten(root).xml


def _needs(nodes: list[Node]) -> Iterator[str]:
    """What a game must provide in BehaviorTree.CPP, and did not have to in py_trees."""
    optional = (node for node in nodes if node.spec.fails_if_unset or node.port("unset"))
    if keys := dict.fromkeys(key for node in optional for test in node.tests() for key in names(test)):
        yield (
            f"Set {', '.join(keys)} on the blackboard before the first tick. On a key that is not set, "
            "py_trees' checks fail, but BehaviorTree.CPP's scripts throw."
        )
    for node in nodes:
        for part in (part for test in node.tests() for part in walk(test)):
            match part:
                case Apply("==" | "!=", (Name(key), Literal(str()))):
                    yield f"Set {key} as a text. For an enum member, that is its name, and not its value."
        # A leaf has a line only if the user's own code defines it.
        if not node.builtin and not (node.location and node.location.line):
            yield f"Write and register {node.type}: BehaviorTree.CPP lacks it, and its arguments are lost."


def _is_free(name: str) -> bool:
    return is_short_form(name) and name not in BTCPP_SPECS


def _named_apart(root: Node, notify: Notify) -> Node:
    """The tree with a new name for each leaf type and port that the engine refuses, or has as its own."""
    leaves = [node for _, node in root.walk() if not node.builtin]
    types = {leaf.type: leaf.type for leaf in leaves}
    for old in [name for name in types if not _is_free(name)]:
        stem = re.sub(r"\W|^(?=\d)", "_", old) + "Leaf"
        types[old] = next(name for name in numbered(stem) if name not in types.values())
        notify(f"Register the leaf {old} as {types[old]}: BehaviorTree.CPP does not leave the name free.")
    ports = {port: port for leaf in leaves for port, _ in leaf.ports}
    for old in [name for name in ports if name in _ENGINE_ATTRIBUTES or not _PORT_NAME.fullmatch(name)]:
        stem = "port_" + re.sub(r"\W", "_", old)
        ports[old] = next(name for name in numbered(stem) if name not in ports.values())
        notify(f"Declare the port {old} as {ports[old]}: BehaviorTree.CPP does not leave the name free.")

    def renamed(node: Node) -> Node:
        node = replace(node, name=CONTROL_CHARACTER.sub(" ", node.name))
        if node.builtin:
            return node
        name = node.name or ("" if types[node.type] == node.type else node.type)
        return replace(
            node, type=types[node.type], name=name, ports=tuple((ports[k], v) for k, v in node.ports)
        )

    return root.transformed(renamed)


def as_python(document: Document) -> bytes:
    """A module that builds an XML file's tree in py_trees."""
    from btopt.formats.python.code import python_code

    if document.xml is None:
        fix = "To convert it, end the output's name with .xml."
        raise InputError(f"is Python already. {fix}", Location(str(document.path)))
    return python_code(translated(document.tree, Engine.PY_TREES)).encode()
