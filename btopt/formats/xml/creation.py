"""What BehaviorTree.CPP finds when it creates or first ticks a node: bad ports, scripts and calls."""

import re
from collections.abc import Iterator

from btopt.errors import suggest
from btopt.expressions.evaluator import as_number
from btopt.expressions.parser import BEFORE_4_9, SINCE_4_9, Script
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name, names, transform, walk
from btopt.formats.xml.blackboard import BlackboardScope, is_text, key_in, literal
from btopt.formats.xml.calls import PORT_TAGS, compared_names, parsed, port_defaults
from btopt.formats.xml.dialects import (
    CALL_TAG,
    FORMAT_3_SPELLINGS,
    LONG_FORMS,
    SCRIPT_ATTRIBUTES,
    SHARING_ATTRIBUTES,
)
from btopt.formats.xml.markup import Element
from btopt.formats.xml.objections import V3, V4, V4_8, V4_10, VERSIONS, Objection
from btopt.formats.xml.reader import Reader
from btopt.formats.xml.structure import FORBIDDEN_IN_NAMES
from btopt.tree.kinds import Dialect, Kind
from btopt.tree.nodes import GUARD_ATTRIBUTES
from btopt.tree.specs import CUSTOM, NodeSpec, PortSpec, PortType

_VERSIONS_OF = {Dialect.BTCPP_3: V3, Dialect.BTCPP_4: V4, BEFORE_4_9: V4_8, SINCE_4_9: V4_10}
_VALUES = {
    # The engine reads a number as far as it goes, and ignores the rest.
    PortType.INTEGER: r"-?[0-9]",
    PortType.UNSIGNED: r"[0-9]",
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
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")
_NUMERIC = ("&&", "||", "!", "~", "-", "*", "/", "&", "|", "^")
"""The operators that take no text."""


def in_instances(instances: list[tuple[Element, BlackboardScope]], reader: Reader) -> Iterator[Objection]:
    """The objections to the nodes of one expanded tree."""
    key_types: dict[Expression, PortType] = {}
    call_names: set[tuple[int, str]] = set()
    after_custom: set[int] = set()
    seen = set()
    for element, scope in instances:
        kind, node_type, spec = reader.identify(element)
        if element not in seen:
            seen.add(element)
            yield from _in_attributes(element, kind, node_type, spec, reader)
        if kind is Kind.SUBTREE and (name := element.attributes.get("name")):
            if (id(scope), name) in call_names:
                cause = f"two subtree calls in one tree are named '{name}'. Rename one."
                yield Objection(element.location, cause, V4_10)
            call_names.add((id(scope), name))
        for port in _ports_of(node_type, spec, reader, reader.dialect).values():
            key = key_in(port.name, element.attributes.get(port.name, ""))
            if key and port.type in _CPP_TYPES.values() and not (spec.compared_ports or port.is_list):
                first = key_types.setdefault(scope.resolve(key), port.type)
                if first not in (port.type, PortType.TEXT) and isinstance(scope.resolve(key), Name):
                    cause = f"'{key}' is {port.type.value} here, and {first.value} in an earlier port."
                    yield Objection(element.location, f"{cause} Use two keys.")
        for attribute, script in reader.calls.scripts_of(element).items():
            is_test = attribute in (*GUARD_ATTRIBUTES, spec.test_port)
            yield from _in_values(element, script.value, scope, is_test)
            yield from _in_names(element, script, scope, is_sure=id(scope) not in after_custom)
        if spec is CUSTOM or kind is Kind.SUBTREE:
            after_custom.add(id(scope))


def in_scripts(element: Element, spec: NodeSpec, dialect: Dialect) -> Iterator[Objection]:
    """The objections to how a node's scripts are spelt."""
    common = () if dialect is Dialect.PY_TREES else SCRIPT_ATTRIBUTES
    for attribute in (key for key in (spec.script_port, *common) if key in element.attributes):
        text, place = element.attributes[attribute], element.location
        is_own = attribute == spec.script_port
        if not text.strip():
            if not is_own:
                yield Objection(place, f"'{attribute}' is empty. Remove it.")
            elif text or spec.test_port:
                cause = f"'{attribute}' is missing. Give it a script."
                yield Objection(place, cause, on_tick=not text, is_fault=True)
        elif is_own and key_in(attribute, text):
            continue  # The script itself comes from the blackboard.
        elif isinstance(script := parsed(text), str):
            yield Objection(place, script, is_fault=True)
        elif dialect is not Dialect.PY_TREES and len(script.refusals) > 1:
            yield Objection(place, f'in "{text}", ' + " ".join(dict.fromkeys(script.refusals.values())))
        elif dialect is not Dialect.PY_TREES:
            for parser, cause in script.refusals.items():
                yield Objection(place, f'in "{text}", {cause}', _VERSIONS_OF[parser])
    if spec.script_port and spec.script_port not in element.attributes:
        yield Objection(
            element.location, f"'{spec.script_port}' is missing. Give it a script.", is_fault=True
        )


def _ports_of(node_type: str, spec: NodeSpec, reader: Reader, dialect: Dialect) -> dict[str, PortSpec]:
    """A node's ports, from its model if it is not the engine's own. Empty if they are not known."""
    if spec is not CUSTOM and not spec.provider:
        return spec.ports_in(dialect)
    model = reader.library.models.get(node_type)
    ports = [port.attributes for port in model.children if port.tag in PORT_TAGS] if model else []
    specs = (PortSpec(p.get("name", ""), _CPP_TYPES.get(p.get("type", ""), PortType.ANY)) for p in ports)
    return {port.name: port for port in specs}


def _in_attributes(
    element: Element, kind: Kind, node_type: str, spec: NodeSpec, reader: Reader
) -> Iterator[Objection]:
    place = element.location
    yield from in_scripts(element, spec, reader.dialect)
    if _CONTROL_CHARACTER.search(element.attributes.get("name", "")):
        yield Objection(place, "the node's name has a control character. Remove it.", V4_10)
    if kind is Kind.SUBTREE:
        yield from _in_call(element, node_type, reader)
        return
    if "ID" in element.attributes and element.tag not in (*LONG_FORMS, "BehaviorTree"):
        yield Objection(place, f"<{element.tag}> takes no ID. To label it, write name= instead.", V4)
    for attribute in element.attributes:
        if attribute.startswith("_") and attribute != "_description":
            yield Objection(place, f"format 3 has no attribute '{attribute}'. Remove it.", V3)
    is_own = spec is CUSTOM or bool(spec.provider)
    for dialect in (Dialect.BTCPP_3, Dialect.BTCPP_4):
        ports = _ports_of(node_type, spec, reader, dialect)
        if ports if is_own else dialect in spec.dialects:
            yield from _in_ports(element, node_type, spec, ports, dialect)


def _in_ports(
    element: Element, node_type: str, spec: NodeSpec, ports: dict[str, PortSpec], dialect: Dialect
) -> Iterator[Objection]:
    place, versions = element.location, _VERSIONS_OF[dialect]
    unset = [name for name in ports if name not in element.attributes]
    strays = False
    for name, value in element.attributes.items():
        if name in ("name", "ID") or not (name[0].isascii() and name[0].isalpha()):
            continue
        if (port := ports.get(name)) is None:
            strays = True
            fix = suggest(FORMAT_3_SPELLINGS.get(name, name), unset or ports) or " Remove it."
            unread = V4_10 if FORBIDDEN_IN_NAMES.search(name) else ()
            objecting = tuple(version for version in versions if version not in unread)
            yield Objection(place, f"'{node_type}' has no port '{name}'.{fix}", objecting)
        elif port.type in _VALUES and not (value.startswith("{") and value.endswith("}") and value != "{}"):
            items = value.removesuffix(";").split(";") if port.is_list else [value]
            if not all(re.match(_VALUES[port.type], item) for item in items) and (value or not port.is_list):
                cause = f"'{name}' takes {port.type.value}, and not '{value}'. Correct it."
                # Format 3 converts a port only when it is read, and a node may then go on without it.
                is_late = dialect is Dialect.BTCPP_3 or port.type is PortType.STATUS
                is_sure = port.required or dialect is Dialect.BTCPP_4
                yield Objection(place, cause, versions, on_tick=is_late, is_sure=is_sure)
        if spec.kind is Kind.PARALLEL and value.isdecimal() and float(value) > len(element.children):
            cause = f"'{name}' is {value}, and there are {len(element.children)} children. Lower it."
            yield Objection(place, cause, versions, on_tick=True)
    for port in () if strays else ports.values():
        is_early = port.is_list or (port.type is PortType.KEY and not spec.written_port)
        is_missing = port.name in unset or (port.type is PortType.KEY and not element.attributes[port.name])
        if port.required and is_missing and port.type is not PortType.SCRIPT:
            yield Objection(
                place, f"'{node_type}' needs '{port.name}'. Add it.", versions, on_tick=not is_early
            )


def _in_call(element: Element, name: str, reader: Reader) -> Iterator[Objection]:
    place, attributes = element.location, element.attributes
    for (dialect, tag), attribute in SHARING_ATTRIBUTES.items():
        if tag == element.tag and not re.match(_VALUES[PortType.BOOLEAN], attributes.get(attribute, "0")):
            yield Objection(place, f"'{attribute}' takes true or false. Correct it.", _VERSIONS_OF[dialect])
    if not reader.calls.shares_keys(element):
        for port, default in port_defaults(reader.library.engine_models.get(name)).items():
            if not default and (port not in attributes or port.startswith("_")):
                cause = f"the model of '{name}' has the port '{port}', which the call leaves out."
                yield Objection(place, f"{cause} Pass it, or give it a default.", V4)
    if element.tag == CALL_TAG and reader.dialect is Dialect.BTCPP_3 and not reader.library.is_unversioned:
        for port in (port for port, value in attributes.items() if key_in(port, value)):
            cause = (
                f"the braces in '{port}' become part of the key's name. Drop them, or write <SubTreePlus>."
            )
            yield Objection(place, cause, V3, on_tick=True, is_sure=False)


def _in_values(
    element: Element, test: Expression, scope: BlackboardScope, is_test: bool
) -> Iterator[Objection]:
    """A text where a number or a truth value is needed throws. A call's constant is such a text."""

    def filled(part: Expression) -> Expression:
        return scope.resolve(part.id) if isinstance(part, Name) else part

    for operand in _needing_numbers(test, is_test, scope):
        if isinstance(value := filled(operand), Literal) and isinstance(value.value, str):
            # From 4.9.1, a call passes a constant that is a number as one.
            is_number = operand != value and type(literal(value.value).value) in (int, float)
            cause = f"in `{to_text(test)}`, {to_text(value)} is text, and a number or truth value is needed."
            fix = "Correct it."
            if isinstance(operand, Name):
                fix = f"A call passes a constant as text: compare it, as in {operand.id} == {to_text(value)}."
            yield Objection(element.location, f"{cause} {fix}", V4_8 if is_number else VERSIONS, on_tick=True)
    value = transform(test, filled)
    if is_test and isinstance(value, Literal) and not is_text(value) and value.value not in (0, 1):
        yield Objection(element.location, f"{to_text(value)} is no truth value. Compare it.", on_tick=True)


def _needing_numbers(test: Expression, is_test: bool, scope: BlackboardScope) -> Iterator[Expression]:
    """The operands that throw if they are text."""
    if is_test:
        yield test
    for part in walk(test):
        if not isinstance(part, Apply):
            continue
        has_number = any(isinstance(operand, Literal) and not is_text(operand) for operand in part.operands)
        if part.operator in _NUMERIC or (part.operator == "+" and has_number):
            yield from part.operands
        elif part.operator == "?" or (part.operator in COMPARISONS and has_number):
            for operand in part.operands[: 1 if part.operator == "?" else None]:
                value = scope.resolve(operand.id) if isinstance(operand, Name) else operand
                if isinstance(value, Literal) and as_number(str(value.value)) is None:
                    yield operand


def _in_names(element: Element, script: Script, scope: BlackboardScope, is_sure: bool) -> Iterator[Objection]:
    """A subtree's script that reads a key which nothing passes to it or sets throws."""
    may_be_enums = {name for part in walk(script.value) for name in compared_names(part) or ()}
    for key in names(script.value):
        meaning = scope.resolve(key)
        is_private = isinstance(meaning, Name) and meaning.id == f"{scope.owner}/{key}"
        if is_private and key not in scope.own_keys:
            cause = f"'{key}' is private to the subtree, and nothing there sets it."
            fix = f'Unless it is an enum, pass it in the call as {key}="{{{key}}}", or write @{key}.'
            is_key = is_sure and key not in may_be_enums and not key[0].isupper()
            yield Objection(element.location, f"{cause} {fix}", on_tick=True, is_sure=is_key)
