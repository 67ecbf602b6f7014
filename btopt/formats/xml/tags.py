"""One node's start tag: what to change in it so that it means the node, in the scope where it stands."""

import re
from collections.abc import Mapping

from btopt.errors import InputError
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import Expression, Name
from btopt.formats.xml.blackboard import BlackboardScope
from btopt.formats.xml.dialects import AFTER_ATTRIBUTES, FORMAT_3_SPELLINGS, TEST_ATTRIBUTES, Dialect
from btopt.formats.xml.markup import Element
from btopt.tree.nodes import Kind, Node, selector, sequence

Changes = dict[str, str | None]
"""Attributes to set, or with None to remove."""

_SCRIPT_WORD = re.compile(r"""'[^']*'|"[^"]*"|[0-9][\w.]*|(?:true|false)\b|(@?\w+)""")
_POLICIES = {"SuccessOnAll": "success_on_all", "SuccessOnOne": "success_on_one"}


def type_for(node: Node, old: Node, dialect: Dialect) -> str:
    """BehaviorTree.CPP spells memory in the type."""
    if node.type != old.type or node.memory == old.memory or (dialect is Dialect.PY_TREES):
        return node.type
    make = selector if node.kind is Kind.SELECTOR else sequence
    return make(dialect.engine, (), memory=node.memory).type


def changes_for(
    node: Node, old: Node, element: Element | None, scope: BlackboardScope, dialect: Dialect
) -> Changes:
    """The attributes that make an element that now reads as `old` read as `node`."""

    def script(expression: Expression) -> str:
        if dialect is Dialect.BTCPP_3:
            cause = "BehaviorTree.CPP's format 3 has no scripts, so a guard cannot be written"
            raise InputError(f"{cause}. Move the file to format 4, or use --method reorder.", node.location)
        return to_text(scope.from_root(expression))

    changes: Changes = {} if node.name == old.name else {"name": node.name or None}
    has_memory = dialect is Dialect.PY_TREES and node.kind in (Kind.SELECTOR, Kind.SEQUENCE)
    if has_memory and (element is None or node.memory != old.memory):
        changes["memory"] = str(node.memory).lower()
    if node.test is not None and node.test != old.test and node.builtin in TEST_ATTRIBUTES:
        changes[TEST_ATTRIBUTES[node.builtin]] = script(node.test)
    ports, old_ports = dict(node.ports), dict(old.ports)
    for key in old_ports | ports:
        if (value := ports.get(key)) == old_ports.get(key):
            continue
        if value is not None and node.builtin.startswith("Switch"):
            value = scope.port_from_root(key, value)
        if node.builtin == "Parallel":
            key, value = _parallel_port(key, value, dialect)
        changes.setdefault(key, value)
    guards, old_guards = dict(node.guards), dict(old.guards)
    for key in old_guards | guards:
        if guards.get(key) != old_guards.get(key):
            changes[key] = script(guards[key]) if key in guards else None
    return changes


def _parallel_port(key: str, value: str | None, dialect: Dialect) -> tuple[str, str | None]:
    if dialect is Dialect.PY_TREES:
        return key, _POLICIES.get(value or "", value) if key == "policy" else None
    older = {new: old for old, new in FORMAT_3_SPELLINGS.items()}
    return older.get(key, key) if dialect is Dialect.BTCPP_3 else key, value


def moved_ports(node: Node, old: BlackboardScope, new: BlackboardScope) -> Mapping[str, str]:
    """The ports of a node that changes scope, reaching the same keys as before."""

    def word(match: re.Match[str]) -> str:
        if not match[1] or (meaning := old.resolve(match[1])) == new.resolve(match[1]):
            return match[0]
        return new.key_for(meaning.id) if isinstance(meaning, Name) else f"({to_text(meaning)})"

    ports = dict(node.ports)
    for key, value in () if node.builtin.startswith("Switch") else node.ports:
        names_a_key = node.kind is Kind.SCRIPT and key in ("output_key", "key")
        if key in AFTER_ATTRIBUTES or names_a_key or (node.builtin and key in ("code", "if")):
            ports[key] = _SCRIPT_WORD.sub(word, value)
        elif (meaning := old.port_to_root(key, value)) != new.port_to_root(key, value):
            ports[key] = new.port_from_root(key, meaning)
    return ports
