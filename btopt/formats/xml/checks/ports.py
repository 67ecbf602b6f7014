"""The attributes that BehaviorTree.CPP refuses when it creates a node, or misses when it ticks one."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from btopt.errors import suggest
from btopt.expressions.syntax import Expression, Literal
from btopt.formats.xml import dialects
from btopt.formats.xml.blackboard import BlackboardScope
from btopt.formats.xml.calls import SubtreeCalls
from btopt.formats.xml.checks.objections import V3, V4, V4_8, V4_10, Objection
from btopt.formats.xml.registry import XmlNode, model_ports, port_defaults
from btopt.tree.kinds import Dialect, Kind
from btopt.tree.specs import CUSTOM, PortSpec, PortType

_VERSIONS_OF = {Dialect.BTCPP_3: V3, Dialect.BTCPP_4: V4}
_POINTERS = {Dialect.BTCPP_3: r"\$?\{.+\}|=", Dialect.BTCPP_4: r"\{.+\}"}
_VALUES = {
    # The engine reads a number as far as it goes, and ignores the rest.
    PortType.INTEGER: r"-?[0-9]{1,20}",
    PortType.UNSIGNED: r"[0-9]{1,20}",
    PortType.REAL: r"\s*[-+]?(\.?[0-9]|(?i:inf|nan))",
    PortType.BOOLEAN: r"(0|1|true|True|TRUE|false|False|FALSE)\Z",
    PortType.STATUS: r"(SUCCESS|FAILURE|RUNNING|SKIPPED|[1-4])\Z",
}
_CPP_TYPES = {
    "int": PortType.INTEGER,
    "unsigned int": PortType.UNSIGNED,
    "double": PortType.REAL,
    "bool": PortType.BOOLEAN,
    "std::string": PortType.TEXT,
}
_RANGES = {PortType.INTEGER: range(-(2**31), 2**31), PortType.UNSIGNED: range(2**32)}
_NEARLY = 0.7
"""How alike two names must be for one to pass for a misspelling of the other."""


def in_node(node: XmlNode, calls: SubtreeCalls) -> Iterator[Objection]:
    """The objections to a node's attributes, wherever it is called from."""
    tag = node.element.tag
    if dialects.CONTROL_CHARACTER.search(node.attributes.get("name", "")):
        yield Objection("the node's name has a control character. Remove it.", V4_10)
    needed = [port.name for port in node.spec.ports if port.required and not node.spec.written_port]
    for key in filter(None, map(node.key_at, node.attributes if node.kind is Kind.SUBTREE else needed)):
        if key != key.strip() and key.strip().isidentifier():
            cause = f"the spaces in {{{key}}} are part of the key's name. Write {{{key.strip()}}}."
            yield Objection(cause, on_tick=True, is_sure=False)
    if node.kind is Kind.SUBTREE:
        yield from _in_call(node, calls)
        return
    if "ID" in node.attributes and tag not in (*dialects.LONG_FORMS, dialects.TREE_TAG):
        yield Objection(f"<{tag}> takes no ID. To label it, write name= instead.", V4)
    for attribute in node.attributes:
        if attribute.startswith("_") and attribute != "_description":
            yield Objection(f"format 3 has no attribute '{attribute}'. Remove it.", V3)
    for dialect in _VERSIONS_OF:
        if ports := _ports_of(node, dialect):
            yield from _in_values(node, ports, dialect)
        if dialect in node.spec.dialects and not node.spec.provider:
            yield from _in_built_in(node, ports, _VERSIONS_OF[dialect])


def in_models(nodes: Iterable[XmlNode]) -> Iterator[Objection]:
    """The attributes that a custom node's model does not list, each where it is first used.

    The engine goes by the node's code, and models are often out of date. So only a lone mismatch that is
    spelt nearly as a port which the node leaves unset is sure to be a slip.
    """
    strays: dict[tuple[str, str], XmlNode] = {}
    for node in nodes:
        if node.spec is CUSTOM and (ports := port_defaults(node.model)):
            for name in _stray_attributes(node, ports):
                strays.setdefault((node.type, name), node)
    for (node_type, name), node in strays.items():
        cause = f"the model of '{node_type}' has no port '{name}', and the engine refuses an unknown port."
        unset = [port for port in port_defaults(node.model) if port not in node.attributes]
        near = get_close_matches(name, unset, n=1, cutoff=_NEARLY)
        fix = f"Did you mean '{near[0]}'?" if near else "Remove it, or update the model."
        is_sure = len(strays) == 1 and bool(near)
        yield Objection(f"{cause} {fix}", is_sure=is_sure, location=node.element.location)


def in_keys(instances: Iterable[tuple[XmlNode, BlackboardScope]]) -> Iterator[Objection]:
    """The ports that point to a key of another type, or to a constant that they cannot take."""
    types: dict[Expression, PortType] = {}
    for node, scope in instances:
        place = node.element.location
        for port in _ports_of(node, node.dialect).values():
            if not (key := node.key_at(port.name)) or port.is_list:
                continue
            own = PortType.TEXT if node.spec.is_switch else port.type  # A Switch compares texts.
            if isinstance(meaning := scope.resolve(key), Literal):
                if port.required and not _takes(own, str(meaning.value)):
                    cause = f"'{port.name}' takes {own.value}, and the call passes '{meaning.value}'."
                    yield Objection(f"{cause} Correct it.", on_tick=True, location=place)
            elif own in _CPP_TYPES.values() and not node.spec.else_port:
                first = types.setdefault(meaning, own)
                if first not in (own, PortType.TEXT):
                    cause = f"'{key}' is {own.value} here, and {first.value} in an earlier port."
                    yield Objection(f"{cause} Use two keys.", location=place)


def _ports_of(node: XmlNode, dialect: Dialect) -> dict[str, PortSpec]:
    """A node's ports, from its spec or else its model. Empty if they are not known."""
    if node.spec is not CUSTOM or node.model is None:
        return node.spec.ports_in(dialect) if dialect in node.spec.dialects else {}
    ports = [port.attributes for port in model_ports(node.model)]
    specs = (PortSpec(p.get("name", ""), _CPP_TYPES.get(p.get("type", ""), PortType.ANY)) for p in ports)
    return {port.name: port for port in specs}


def _stray_attributes(node: XmlNode, ports: Iterable[str]) -> list[str]:
    """The attributes that the engine takes for ports, which the node does not have."""
    return [key for key in node.attributes if key not in ("name", "ID", *ports) and re.match("[A-Za-z]", key)]


def _takes(port_type: PortType, value: str) -> bool:
    match = re.match(_VALUES.get(port_type, ""), value)
    return match is not None and (port_type not in _RANGES or int(match[0]) in _RANGES[port_type])


def _in_values(node: XmlNode, ports: dict[str, PortSpec], dialect: Dialect) -> Iterator[Objection]:
    versions = _VERSIONS_OF[dialect]
    children = len(node.element.children)
    for name, value in node.attributes.items():
        if (port := ports.get(name)) is None:
            continue
        if re.fullmatch(_POINTERS[dialect], value):
            if name == node.spec.written_port and node.kind is Kind.SCRIPT and versions == V4:
                cause = f"with braces, '{name}' looks up the key's name on the blackboard. Drop them."
                yield Objection(cause, versions, on_tick=True, is_sure=False)
            continue
        items = value.removesuffix(";").split(";") if port.is_list else [value]
        if (value or not port.is_list) and not all(_takes(port.type, item) for item in items):
            # Format 3 converts a port only when it is read, and a node may then go on without it.
            is_late = versions == V3 or port.type is PortType.STATUS
            cause = f"'{name}' takes {port.type.value}, and not '{value}'. Correct it."
            yield Objection(cause, versions, on_tick=is_late, is_sure=port.required or versions == V4)
        elif node.kind is Kind.PARALLEL and float(re.split(r"\D", value)[0] or 0) > children:
            cause = f"'{name}' is {value}, and there are {children} children. Lower it."
            yield Objection(cause, versions, on_tick=True)


def _in_built_in(node: XmlNode, ports: dict[str, PortSpec], versions: tuple[str, ...]) -> Iterator[Objection]:
    spec = node.spec
    strays = _stray_attributes(node, ports)
    for name in strays:
        unset = [port for port in ports if port not in node.attributes]
        fix = suggest(dialects.FORMAT_3_SPELLINGS.get(name, name), unset) or " Remove it."
        is_ignored_later = versions == V4 and dialects.FORBIDDEN_IN_NAMES.search(name)
        yield Objection(f"'{spec.name}' has no port '{name}'.{fix}", V4_8 if is_ignored_later else versions)
    for port in ports.values():
        if port.required and port.type is not PortType.SCRIPT and not strays:
            names_entry = port.type is PortType.KEY and not spec.written_port
            if (value := node.attributes.get(port.name)) is None or (names_entry and not value):
                is_late = not (port.is_list or names_entry)
                yield Objection(f"'{spec.name}' needs '{port.name}'. Add it.", versions, on_tick=is_late)


def _in_call(call: XmlNode, calls: SubtreeCalls) -> Iterator[Objection]:
    for (dialect, tag), attribute in dialects.SHARING_ATTRIBUTES.items():
        if tag == call.element.tag and not _takes(PortType.BOOLEAN, call.attributes.get(attribute, "false")):
            yield Objection(f"'{attribute}' takes true or false. Correct it.", _VERSIONS_OF[dialect])
    if call.shares_keys:
        return
    for port, default in port_defaults(calls.library.engine_models.get(call.type)).items():
        if not default and (port not in call.attributes or port.startswith("_")):
            cause = f"the model of '{call.type}' has the port '{port}', which the call leaves out."
            yield Objection(f"{cause} Pass it, or give it a default.", V4)
    for port in call.attributes:
        if call.key_at(port) and calls.remaps_by_name(call, port):
            cause = f"the braces in '{port}' become part of the key's name. Drop them, or use <SubTreePlus>."
            yield Objection(cause, V3, on_tick=True, is_sure=False)
