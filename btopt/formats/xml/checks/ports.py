"""The attributes that BehaviorTree.CPP refuses when it creates a node, or misses when it ticks one."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from btopt.errors import suggest
from btopt.expressions.syntax import Expression, Literal
from btopt.formats.xml.blackboard import BlackboardScope, key_in
from btopt.formats.xml.calls import PORT_TAGS, port_defaults
from btopt.formats.xml.checks.objections import V3, V4, V4_8, V4_10, Objection
from btopt.formats.xml.checks.structure import CONTROL_CHARACTER, FORBIDDEN_IN_NAMES
from btopt.formats.xml.dialects import CALL_TAG, FORMAT_3_SPELLINGS, LONG_FORMS, SHARING_ATTRIBUTES
from btopt.formats.xml.markup import Element
from btopt.formats.xml.reader import Reader
from btopt.tree.kinds import Dialect, Kind
from btopt.tree.specs import CUSTOM, NodeSpec, PortSpec, PortType

_VERSIONS_OF = {Dialect.BTCPP_3: V3, Dialect.BTCPP_4: V4}
_VALUES = {
    # The engine reads a number as far as it goes, and ignores the rest.
    PortType.INTEGER: r"-?[0-9]{1,20}",
    PortType.UNSIGNED: r"[0-9]{1,20}",
    PortType.REAL: r"\s*[-+]?(\.?[0-9]|(?i:inf|nan))",
    PortType.BOOLEAN: r"(0|1|true|True|TRUE|false|False|FALSE)\Z",
    PortType.STATUS: r"(SUCCESS|FAILURE|RUNNING|SKIPPED|IDLE|[0-4])\Z",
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


def in_node(element: Element, reader: Reader) -> Iterator[Objection]:
    """The objections to a node's attributes, wherever it is called from."""
    kind, node_type, spec = reader.identify(element)
    place = element.location
    if CONTROL_CHARACTER.search(element.attributes.get("name", "")):
        yield Objection(place, "the node's name has a control character. Remove it.", V4_10)
    if kind is Kind.SUBTREE:
        yield from _in_call(element, node_type, reader)
        return
    if "ID" in element.attributes and element.tag not in (*LONG_FORMS, "BehaviorTree"):
        yield Objection(place, f"<{element.tag}> takes no ID. To label it, write name= instead.", V4)
    for attribute in element.attributes:
        if attribute.startswith("_") and attribute != "_description":
            yield Objection(place, f"format 3 has no attribute '{attribute}'. Remove it.", V3)
    for dialect in _VERSIONS_OF:
        ports = _ports_of(element, reader, dialect)
        yield from _in_values(element, spec, ports, dialect)
        if dialect in spec.dialects and not spec.provider:
            yield from _in_built_in(element, spec, ports, dialect)


def in_models(elements: Iterable[Element], reader: Reader) -> Iterator[Objection]:
    """The attributes that a custom node's model does not list, each where it is first used.

    The engine goes by the node's code, and models are often out of date. So only a lone mismatch that is
    spelt nearly as a port which the node leaves unset is sure to be a slip.
    """
    strays: dict[tuple[str, str], tuple[Element, list[str]]] = {}
    for element in elements:
        kind, node_type, spec = reader.identify(element)
        ports = _ports_of(element, reader, reader.dialect) if spec is CUSTOM else {}
        for name in _stray_attributes(element, ports) if ports and kind is not Kind.SUBTREE else ():
            unset = [port for port in ports if port not in element.attributes]
            strays.setdefault((node_type, name), (element, unset))
    for (node_type, name), (element, unset) in strays.items():
        cause = f"the model of '{node_type}' has no port '{name}', and the engine refuses an unknown port."
        near = get_close_matches(name, unset, n=1, cutoff=_NEARLY)
        fix = f"Did you mean '{near[0]}'?" if near else "Remove it, or update the model."
        yield Objection(element.location, f"{cause} {fix}", is_sure=len(strays) == 1 and bool(near))


def in_keys(instances: Iterable[tuple[Element, BlackboardScope]], reader: Reader) -> Iterator[Objection]:
    """The ports that point to a key of another type, or to a constant that they cannot take."""
    types: dict[Expression, PortType] = {}
    for element, scope in instances:
        for port in _ports_of(element, reader, reader.dialect).values():
            if not (key := key_in(port.name, element.attributes.get(port.name, ""))) or port.is_list:
                continue
            if isinstance(meaning := scope.resolve(key), Literal):
                if port.required and not _takes(port.type, str(meaning.value)):
                    cause = f"'{port.name}' takes {port.type.value}, and the call passes '{meaning.value}'."
                    yield Objection(element.location, f"{cause} Correct it.", on_tick=True)
            elif port.type in _CPP_TYPES.values() and not reader.identify(element)[2].compared_ports:
                first = types.setdefault(meaning, port.type)
                if first not in (port.type, PortType.TEXT):
                    cause = f"'{key}' is {port.type.value} here, and {first.value} in an earlier port."
                    yield Objection(element.location, f"{cause} Use two keys.")


def _ports_of(element: Element, reader: Reader, dialect: Dialect) -> dict[str, PortSpec]:
    """A node's ports, from its spec or else its model. Empty if they are not known."""
    _, node_type, spec = reader.identify(element)
    if spec is not CUSTOM:
        return spec.ports_in(dialect) if dialect in spec.dialects else {}
    model = reader.library.models.get(node_type)
    ports = [port.attributes for port in model.children if port.tag in PORT_TAGS] if model else []
    specs = (PortSpec(p.get("name", ""), _CPP_TYPES.get(p.get("type", ""), PortType.ANY)) for p in ports)
    return {port.name: port for port in specs}


def _stray_attributes(element: Element, ports: dict[str, PortSpec]) -> list[str]:
    """The attributes that the engine takes for ports, which the node does not have."""
    return [
        key for key in element.attributes if key not in ("name", "ID", *ports) and re.match("[A-Za-z]", key)
    ]


def _takes(port_type: PortType, value: str) -> bool:
    match = re.match(_VALUES.get(port_type, ""), value)
    return match is not None and (port_type not in _RANGES or int(match[0]) in _RANGES[port_type])


def _in_values(
    element: Element, spec: NodeSpec, ports: dict[str, PortSpec], dialect: Dialect
) -> Iterator[Objection]:
    place = element.location
    versions = _VERSIONS_OF[dialect]
    for name, value in element.attributes.items():
        if (port := ports.get(name)) is None:
            continue
        if re.fullmatch(r"\{.+\}", value):
            if name == spec.written_port and spec.kind is Kind.SCRIPT and dialect is Dialect.BTCPP_4:
                cause = f"with braces, '{name}' looks up the key's name on the blackboard. Drop them."
                yield Objection(place, cause, versions, on_tick=True, is_sure=False)
            continue
        items = re.findall("([^;]*);|([^;]+)", value) if port.is_list else [(value,)]
        if not all(_takes(port.type, "".join(item)) for item in items):
            # Format 3 converts a port only when it is read, and a node may then go on without it.
            is_late = dialect is Dialect.BTCPP_3 or port.type is PortType.STATUS
            is_sure = port.required or dialect is Dialect.BTCPP_4
            cause = f"'{name}' takes {port.type.value}, and not '{value}'. Correct it."
            yield Objection(place, cause, versions, on_tick=is_late, is_sure=is_sure)
        elif spec.kind is Kind.PARALLEL and value.isdecimal() and float(value) > len(element.children):
            cause = f"'{name}' is {value}, and there are {len(element.children)} children. Lower it."
            yield Objection(place, cause, versions, on_tick=True)


def _in_built_in(
    element: Element, spec: NodeSpec, ports: dict[str, PortSpec], dialect: Dialect
) -> Iterator[Objection]:
    place = element.location
    versions = _VERSIONS_OF[dialect]
    unset = [name for name in ports if name not in element.attributes]
    strays = _stray_attributes(element, ports)
    for name in strays:
        fix = suggest(FORMAT_3_SPELLINGS.get(name, name), unset) or " Remove it."
        is_ignored_later = versions == V4 and FORBIDDEN_IN_NAMES.search(name)
        yield Objection(
            place, f"'{spec.name}' has no port '{name}'.{fix}", V4_8 if is_ignored_later else versions
        )
    for port in () if strays else ports.values():
        is_key = port.type is PortType.KEY
        is_missing = port.name in unset or (
            is_key and not spec.written_port and not element.attributes[port.name]
        )
        if port.required and is_missing and port.type is not PortType.SCRIPT:
            on_creation = port.is_list or (is_key and not spec.written_port)
            yield Objection(
                place, f"'{spec.name}' needs '{port.name}'. Add it.", versions, on_tick=not on_creation
            )


def _in_call(element: Element, name: str, reader: Reader) -> Iterator[Objection]:
    place = element.location
    attributes = element.attributes
    for (dialect, tag), attribute in SHARING_ATTRIBUTES.items():
        if tag == element.tag and not _takes(PortType.BOOLEAN, attributes.get(attribute, "false")):
            yield Objection(place, f"'{attribute}' takes true or false. Correct it.", _VERSIONS_OF[dialect])
    if reader.calls.shares_keys(element):
        return
    for port, default in port_defaults(reader.library.engine_models.get(name)).items():
        if not default and (port not in attributes or port.startswith("_")):
            cause = f"the model of '{name}' has the port '{port}', which the call leaves out."
            yield Objection(place, f"{cause} Pass it, or give it a default.", V4)
    for port, value in attributes.items():
        if element.tag == CALL_TAG and key_in(port, value) and reader.calls.remaps_by_name(element, port):
            cause = f"the braces in '{port}' become part of the key's name. Drop them, or use <SubTreePlus>."
            yield Objection(place, cause, V3, on_tick=True, is_sure=False)
