"""A tree of py_trees' nodes as the Python that a person would write to build it."""

import json
import keyword
import re
import unicodedata
from enum import Enum

from btopt.expressions.printer import to_text
from btopt.formats.python.objects import argument_values, optional_keys
from btopt.tree.nodes import Kind, Node
from btopt.tree.wording import numbered

_MODULES = {
    Kind.SELECTOR: "composites",
    Kind.SEQUENCE: "composites",
    Kind.PARALLEL: "composites",
    Kind.DECORATOR: "decorators",
    Kind.CONSTANT: "behaviours",
    Kind.CHECK: "runtime",
    Kind.CONDITIONAL: "runtime",
}
_RESERVED = {
    *_MODULES.values(),
    "behaviour",
    "common",
    "build",
    "Leaf",
    "type",
    "super",
    "NotImplementedError",
}
_LEAF = """class Leaf(behaviour.Behaviour):
    def __init__(self, name, ports=None):
        super().__init__(name)
        self.btopt_ports = ports or {}

    def update(self):
        raise NotImplementedError(f"Write {type(self).__name__}.update")
"""


def python_code(root: Node) -> str:
    """A module whose `build()` returns the tree, with a class to fill in for each custom leaf."""
    return _ModuleWriter().module(root)


class _ModuleWriter:
    def __init__(self) -> None:
        self.taken = set(_RESERVED)
        self.modules: set[str] = set()
        self.classes: dict[str, str] = {}
        self.statements: list[str] = []

    def module(self, root: Node) -> str:
        kinds = {node.type: node.kind for _, node in root.walk() if not node.builtin}
        self.classes = {node_type: self._identifier(node_type) for node_type in kinds}
        result = self._expression(root, "    ")
        blocks = [_LEAF] if kinds else []
        for node_type, kind in kinds.items():
            body = "pass" if kind is Kind.LEAF else f'btopt_kind = "{kind.value}"'
            blocks.append(f"class {self.classes[node_type]}(Leaf):\n    {body}\n")
        blocks.append("".join(["def build():\n", *self.statements, f"    return {result}\n"]))
        py_trees = sorted(self.modules - {"runtime"} | ({"behaviour"} if kinds else set()))
        imports = [f"from py_trees import {', '.join(py_trees)}\n"] if py_trees else []
        if "runtime" in self.modules:
            imports.append("from btopt import runtime\n")
        head = "\n".join(['"""A behaviour tree. Give each leaf its `update`."""\n', *imports])
        return "\n\n".join([head, *blocks])

    def _identifier(self, text: str) -> str:
        letters = unicodedata.normalize("NFKC", text)
        stem = "".join(letter if f"a{letter}".isidentifier() else "_" for letter in letters)
        stem = stem if stem.isidentifier() and not stem.startswith("__") else f"node_{stem}"
        name = next(name for name in numbered(stem) if name not in self.taken and not keyword.iskeyword(name))
        self.taken.add(name)
        return name

    def _child(self, node: Node, indent: str) -> str:
        """A node with grandchildren gets a statement of its own, which keeps the nesting shallow."""
        if not any(child.children for child in node.children):
            return self._expression(node, indent)
        value = self._expression(node, "    ")
        name = self._identifier(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", node.name or node.builtin).lower())
        self.statements.append(f"    {name} = {value}\n")
        return name

    def _expression(self, node: Node, indent: str) -> str:
        name = _text(node.name or node.builtin or node.type)
        if not node.builtin:
            ports = f", {_text(dict(node.ports))}" if node.ports else ""
            return f"{self.classes[node.type]}({name}{ports})"
        self.modules.add(module := _MODULES[node.kind])
        arguments = [name, *(f"{key}={self._value(value)}" for key, value in argument_values(node).items())]
        if node.test is not None:
            arguments = [_text(to_text(node.test)), name] if node.name else [_text(to_text(node.test))]
            if keys := optional_keys(node):
                arguments.append(f"optional={_text(keys)}")
        elif node.kind in (Kind.SELECTOR, Kind.SEQUENCE):
            arguments.append(f"memory={node.memory}")
        elif node.kind is Kind.PARALLEL:
            self.modules.add("common")
            arguments.append(f"policy=common.ParallelPolicy.{node.port('policy')}()")
        if node.kind is Kind.DECORATOR:
            arguments.append(f"child={self._child(node.children[0], indent)}")
        elif node.children:
            lines = "".join(
                f"{indent}    {self._child(child, indent + '    ')},\n" for child in node.children
            )
            arguments.append(f"children=[\n{lines}{indent}]")
        return f"{module}.{node.builtin}({', '.join(arguments)})"

    def _value(self, value: object) -> str:
        if not isinstance(value, Enum):
            return _text(value)
        self.modules.add("common")
        return f"common.{type(value).__name__}.{value.name}"


def _text(value: object) -> str:
    """JSON's strings, numbers and objects are Python's too, with the double quotes that people write."""
    return json.dumps(value, ensure_ascii=False)
