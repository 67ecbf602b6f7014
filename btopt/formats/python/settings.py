"""The settings of the py_trees nodes that btopt cannot see into, by which look-alikes are told apart.

A setting is a plain attribute that the constructor names, or that no other method assigns, or a port.
Settings may differ from one agent or episode to the next, so an overlay records only those that it changes.
"""

import ast
import dis
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

from py_trees.behaviour import Behaviour
from py_trees.behaviours import Success
from py_trees.blackboard import Blackboard, Client
from py_trees.common import ComparisonExpression

from btopt.errors import InputError
from btopt.formats.python.versions import compared_value, constant_of
from btopt.tree.nodes import Kind, Node, Position

UUID = r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"
VARIANT = "variant"
"""The setting that numbers the nodes of one class and name which differ in nothing plain."""
_NOT_SETTINGS = {*vars(Success("")), "memory", "_behaviour_class_name"}
_NOT_SETTING_PREFIXES = ("btopt_", "_ports_")
_LONGEST_TEXT = 200

LeafSettings = dict[str, Any]
BehavioursByPosition = Mapping[Position | None, Behaviour]


class FixedSetting(str):
    """The text of a setting that a rewrite cannot change, such as a function's name."""


class LeafDetails(NamedTuple):
    """What a node's object says of itself, beyond what identifies the tree in an overlay."""

    settings: LeafSettings
    writes: tuple[str, ...]
    """The blackboard keys that it has registered for writing."""


def read_details(root: Node, objects: BehavioursByPosition) -> dict[Position, LeafDetails]:
    """The details of each opaque node. One that declares `btopt_ports` has no other settings."""
    found: dict[Position, LeafDetails] = {}
    ids: dict[str, str] = {}

    def stable(value: Any) -> Any:
        """py_trees' idioms put random IDs in their keys, which are numbered instead."""
        if not (isinstance(value, str) and re.search(UUID, value)):
            return value
        return FixedSetting(re.sub(UUID, lambda match: ids.setdefault(match[0], str(len(ids) + 1)), value))

    for position, node in _opaque_nodes(root, objects):
        behaviour = objects[position]
        plain = {} if hasattr(behaviour, "btopt_ports") else _plain_settings(behaviour)
        settings = {key: stable(value) for key, value in plain.items() if not node.port(key)}
        written = (str(stable(key)) for key in registered_keys(behaviour, written=True))
        found[position] = LeafDetails(settings, node.writes or tuple(written))
    return found


def registered_keys(behaviour: Behaviour, *, written: bool = False) -> list[str]:
    """The blackboard keys that the behaviour has registered, or only those that it may write."""
    keys: set[str] = set()
    for client in (*behaviour.blackboards, *vars(behaviour).values()):
        if type(client) is Client:
            local = client.write | client.exclusive if written else client.remappings
            keys.update(client.remappings[key] for key in local)
    return sorted(key.removeprefix("/") for key in keys if not _is_private(key, behaviour))


def _is_private(key: str, behaviour: Behaviour) -> bool:
    """Whether the key only stores a port that is not remapped, or a constant."""
    return str(behaviour.id).replace("-", "_") in key.replace("-", "_")


def _opaque_nodes(root: Node, objects: BehavioursByPosition) -> list[tuple[Position, Node]]:
    """The nodes that are custom or hide what they test, in the order in which the user built them."""

    def is_opaque(node: Node) -> bool:
        may_hide = node.kind in (Kind.CHECK, Kind.SCRIPT) or node.spec.is_guard
        return not node.builtin or (may_hide and node.test is None)

    found = [(position, node) for position, node in root.walk() if is_opaque(node)]
    return sorted(found, key=lambda entry: vars(objects[entry[0]]).get("btopt_position", entry[0]))


def _variant_numbers(root: Node, objects: BehavioursByPosition) -> dict[Position, int]:
    """A number for each opaque node, which those of one class and name share if they hold the same."""
    groups = defaultdict(list)
    for position, node in _opaque_nodes(root, objects):
        groups[node.type, node.name].append(position)
    numbers = {}
    for positions in groups.values():
        variants: list[object] = []
        for position in positions:
            behaviour = objects[position]
            number = _index_in(variants, _contents(behaviour)) + 1 if len(positions) > 1 else 1
            numbers[position] = vars(behaviour).get("btopt_variant", number)
    return numbers


def keep_numbers(root: Node, objects: BehavioursByPosition) -> None:
    """Mark the objects so that their variants and random IDs are numbered alike after a rewrite."""
    for position, number in _variant_numbers(root, objects).items():
        vars(objects[position]).setdefault("btopt_position", position)
        vars(objects[position])["btopt_variant"] = number


def add_variants(root: Node, objects: BehavioursByPosition, details: Mapping[Position, LeafDetails]) -> None:
    """Add VARIANT to the settings of nodes that look alike, and hold other functions, objects or state."""
    groups: dict[object, dict[Position, int]] = defaultdict(dict)
    for position, number in _variant_numbers(root, objects).items():
        node = root.at(position)
        groups[node.type, node.name, node.ports, repr(details[position].settings)][position] = number
    for numbers in groups.values():
        if len(set(numbers.values())) > 1:
            for position, number in numbers.items():
                details[position].settings[VARIANT] = FixedSetting(number)


def _index_in(variants: list[object], contents: object) -> int:
    with suppress(Exception):  # What cannot be compared, such as an array, counts as different.
        return variants.index(contents)
    variants.append(contents)
    return len(variants) - 1


def _contents(behaviour: Behaviour) -> object:
    def comparable(value: Any) -> object:
        if isinstance(value, partial):
            arguments = [argument for argument in value.args if not isinstance(argument, Client)]
            return comparable(value.func), arguments, value.keywords
        if not inspect.isfunction(value):
            return value
        code = value.__code__
        return code.co_code, code.co_consts, code.co_names, value.__defaults__, value.__closure__

    return {key: comparable(value) for key, value in _attributes(behaviour)}


def _attributes(behaviour: Behaviour) -> Iterator[tuple[str, Any]]:
    """What the object holds beside py_trees' bookkeeping, with each comparison taken apart."""
    held = vars(behaviour)
    derived = ("key", "key_attributes") if "key_attributes" in held else ()
    for key, value in held.items():
        is_bookkeeping = key in _NOT_SETTINGS or key in derived or key.startswith(_NOT_SETTING_PREFIXES)
        if is_bookkeeping or isinstance(value, Behaviour | Client):
            continue
        checks = value if isinstance(value, list | tuple) and value else [value]
        if not all(isinstance(check, ComparisonExpression) for check in checks):
            yield key.removesuffix("_generator"), constant_of(value)
            continue
        for number, check in enumerate(checks, 1):
            suffix = f"_{number}" if len(checks) > 1 else ""
            yield f"variable{suffix}", check.variable
            yield f"operator{suffix}", check.operator
            yield f"value{suffix}", compared_value(check)


def _plain_settings(behaviour: Behaviour) -> LeafSettings:
    settings: LeafSettings = {}
    state = _state_of(type(behaviour))
    for key, value in _attributes(behaviour):
        if inspect.isroutine(value) and getattr(value, "__name__", "").isidentifier():
            value = FixedSetting(value.__name__)
        if key not in state and _is_plain(value):
            settings[key.lstrip("_")] = (
                value if vars(behaviour).get(key) is value else FixedSetting(to_port(value))
            )
    for port, key in _port_keys(behaviour).items():
        if key.endswith("__const"):
            settings[port] = value if _is_plain(value := Blackboard.storage.get(key)) else FixedSetting(value)
        elif not _is_private(key, behaviour):
            settings[port] = FixedSetting(f"{{{key.removeprefix('/')}}}")
    return settings


def _port_keys(behaviour: Any) -> dict[str, str]:
    """The blackboard key behind each port of a behaviour with ports, once those are set up."""
    if not isinstance(client := getattr(behaviour, "_blackboard_client", None), Client):
        return {}
    ports = getattr(behaviour, "input_ports", dict)() | getattr(behaviour, "output_ports", dict)()
    return {port: client.remappings[client.absolute_name(port)] for port in ports}


def _is_plain(value: object) -> bool:
    if type(value) is tuple:
        return all(type(part) in (bool, int, float, str) for part in value) and _is_plain(repr(value))
    return isinstance(value, Real | Enum) or (isinstance(value, str) and len(value) <= _LONGEST_TEXT)


@cache
def _state_of(cls: type) -> frozenset[str]:
    """The attributes that the class's methods assign, and that no constructor names."""
    assigned: set[str] = set()
    parameters: set[str] = set()
    for base in cls.__mro__:
        for name, method in vars(base).items():
            if not inspect.isfunction(method):
                continue
            if name == "__init__":
                parameters |= inspect.signature(method).parameters.keys()
            else:
                steps = dis.get_instructions(getattr(inspect.unwrap(method), "__code__", method))
                assigned |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    return frozenset(name for name in assigned if name.lstrip("_") not in parameters)


def to_port(value: object) -> str:
    """A setting as the text of a port."""
    if isinstance(value, Enum):
        return str(value.name)
    return str(value).lower() if isinstance(value, bool) else str(value)


def from_port(node: Node, key: str, settings: LeafSettings) -> Any:
    """The value that one of the node's ports gives to its setting, in the setting's own type."""
    old, text = settings.get(key), node.port(key)
    with suppress(KeyError, ValueError, SyntaxError):
        if isinstance(old, Enum):
            return type(old)[text]
        if isinstance(old, bool):
            return {"true": True, "false": False}[text.lower()]
        if isinstance(old, Real | tuple) and _is_plain(new := ast.literal_eval(text)):
            return new
        if type(old) is str:
            return text
    raise InputError(f"the {key} of '{node.label}' cannot be set to {text}.", node.location)


def changed_values(behaviour: Behaviour, node: Node) -> LeafSettings:
    """The values that an overlay's node gives to the behaviour's settings."""
    settings = _plain_settings(behaviour)
    return {key: from_port(node, key, settings) for key, _ in node.ports}


def write_settings(behaviour: Any, node: Node) -> None:
    """Give the user's behaviour the node's ports."""
    if hasattr(behaviour, "btopt_ports"):
        behaviour.btopt_ports = dict(node.ports)
        return
    port_keys = _port_keys(behaviour)
    for key, value in changed_values(behaviour, node).items():
        if key in port_keys:
            Blackboard.storage[port_keys[key]] = value
        else:
            setattr(behaviour, next(name for name in vars(behaviour) if name.lstrip("_") == key), value)
