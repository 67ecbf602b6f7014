"""py_trees objects to the tree model, and py_trees' own nodes back from it."""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

from py_trees import behaviours, common, composites, decorators
from py_trees.behaviour import Behaviour

from btopt.errors import InputError, Location
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name, names
from btopt.formats.document import MAX_DEPTH, MAX_NODES
from btopt.formats.python import conditionals
from btopt.formats.python.behaviours import Guard, GuardPredicate, Observe, predicate_of, stood_for
from btopt.formats.python.settings import RANDOM_SUFFIX, to_port
from btopt.formats.python.versions import VERSION, compared_value
from btopt.tree.kinds import Dialect
from btopt.tree.nodes import Engine, Kind, Node, Position, selector, sequence
from btopt.tree.specs import SPECS, PortSpec, PortType

CLASSES: dict[str, type] = {
    name: cls
    for module in (behaviours, composites, decorators, conditionals)
    for name, cls in vars(module).items()
    if name in SPECS
} | {"Guard": Guard}
"""The built-in nodes that the installed py_trees has, and those that btopt adds."""
_ATTRIBUTES = {"status": "succeed_status"}
"""Where a constructor's argument is kept under another name."""
_PARSERS: dict[PortType, Callable[[str], Any]] = {
    PortType.INTEGER: int,
    PortType.REAL: float,
    PortType.STATUS: common.Status.__getitem__,
}
_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&&": operator.and_,
    "||": operator.or_,
}
_VARIABLE = re.compile(r"/?(?!(?:true|false)$)([^\W\d]\w*(?:\.[^\W\d]\w*)*)")


class ObjectReader:
    """A reader of py_trees behaviours into nodes. It reads what identifies a tree in an overlay."""

    def __init__(self, kinds: Mapping[str, Kind], file: Location | None = None) -> None:
        self.kinds = kinds
        self.file = file
        self.objects: dict[Position | None, Behaviour] = {}
        """The behaviour at each position that has been read."""

    def read(self, behaviour: Behaviour, position: Position = ()) -> Node:
        behaviour = self.objects[position] = stood_for(behaviour)
        if len(position) >= MAX_DEPTH or len(self.objects) > MAX_NODES:
            limits = f"{MAX_NODES:,} nodes or {MAX_DEPTH} levels"
            raise InputError(f"the tree is over the limit of {limits}. Does a node hold itself?", self.file)
        cls = type(behaviour)
        if not hasattr(behaviour, "children"):
            message = (
                f"{cls.__name__} is not set up as a behaviour. Call super().__init__(name) in its __init__."
            )
            raise InputError(message, self._location(cls))
        children = tuple(self.read(child, (*position, i)) for i, child in enumerate(behaviour.children))
        name = RANDOM_SUFFIX.sub("", behaviour.name)
        location = self._location(cls)
        node = Node(Kind.LEAF, cls.__name__, name, children=children, origin=position, location=location)
        base = _builtin_class(cls)
        if base is None or (SPECS[base.__name__].is_if and len(children) not in (2, 3)):
            return self._custom(node, behaviour)
        node = _builtin(replace(node, kind=SPECS[base.__name__].kind, builtin=base.__name__), behaviour)
        if node.kind in (Kind.CONSTANT, Kind.SCRIPT) and node.type in self.kinds:
            return replace(node, kind=self.kinds[node.type], builtin="")
        return node

    def _custom(self, node: Node, behaviour: Behaviour) -> Node:
        is_parent = node.children or isinstance(behaviour, composites.Composite)
        declared = {"action": Kind.ACTION, "condition": Kind.CONDITION}.get(
            getattr(behaviour, "btopt_kind", "")
        )
        kind = self.kinds.get(node.type, Kind.UNKNOWN if is_parent else declared or Kind.LEAF)
        memory = bool(is_parent) and getattr(behaviour, "memory", False) is True
        if kind in (Kind.SELECTOR, Kind.SEQUENCE):
            plain = (selector if kind is Kind.SELECTOR else sequence)(Engine.PY_TREES, (), memory=memory)
            return replace(node, kind=kind, builtin=plain.builtin, memory=memory)
        ports = getattr(behaviour, "btopt_ports", {})
        texts = tuple((str(key), str(value)) for key, value in ports.items())
        return replace(node, kind=kind, memory=memory, ports=texts)

    def _location(self, cls: type[Behaviour]) -> Location | None:
        """Where the user's class says what it does. py_trees does not record where a node was made."""
        for method in (cls.update, cls.tick, cls.__init__):
            if hasattr(method, "__code__") and not method.__module__.startswith(("py_trees.", "btopt.")):
                return Location(method.__code__.co_filename, method.__code__.co_firstlineno)
        return self.file


def _builtin_class(cls: type) -> type | None:
    """The py_trees class whose meaning `cls` has, unless it overrides what gives it that meaning."""
    base = next((base for base in cls.__mro__ if CLASSES.get(base.__name__) is base), None)
    if base is None:
        return None
    methods = ["tick"]
    if not issubclass(base, composites.Composite):
        methods += (
            ["update"] if issubclass(base, decorators.Decorator) else ["update", "initialise", "terminate"]
        )
    return base if all(getattr(cls, method) is getattr(base, method) for method in methods) else None


def _arguments(node: Node) -> dict[str, PortSpec]:
    """The ports of a built-in decorator or leaf, which are arguments of its constructor."""
    if node.kind in (Kind.SELECTOR, Kind.SEQUENCE, Kind.PARALLEL) or node.spec.test_port:
        return {}
    return node.spec.ports_in(Dialect.PY_TREES)


def _builtin(node: Node, behaviour: Any) -> Node:
    ports = {port: to_port(getattr(behaviour, _ATTRIBUTES.get(port, port))) for port in _arguments(node)}
    if node.kind is Kind.PARALLEL:
        policy = behaviour.policy
        ports = {"policy": type(policy).__name__, "synchronise": to_port(bool(policy.synchronise))}
        if hasattr(policy, "children"):
            selected = [i for i, child in enumerate(behaviour.children) if child in policy.children]
            ports["selected"] = ",".join(map(str, selected))
    written = ports.get(node.spec.written_port)
    return replace(
        node,
        name="" if isinstance(behaviour, Guard) and behaviour.name == behaviour.test.code else node.name,
        ports=tuple(ports.items()),
        memory=node.kind in (Kind.SELECTOR, Kind.SEQUENCE) and bool(behaviour.memory),
        test=_test(behaviour),
        writes=(written.removeprefix("/"),) if written else (),
    )


def _test(behaviour: Any) -> Expression | None:
    """What a built-in node tests, if that can be written as a script."""
    if (predicate := predicate_of(behaviour)) is not None:
        return predicate.expression
    if hasattr(behaviour, "var1_key"):  # CompareBlackboardVariables, which came in 2.4.
        keys = (behaviour.var1_key, behaviour.var2_key)
        return _applied(behaviour.operator, COMPARISONS, *map(_variable, keys))
    match behaviour:
        case behaviours.CheckBlackboardVariableValue(check=check):
            return _comparison(check)
        case behaviours.CheckBlackboardVariableValues(checks=checks, blackboard_results=None):
            return _applied(behaviour.operator, ("&&", "||"), *map(_comparison, checks))
    return None


def _comparison(check: Any) -> Expression | None:
    value = compared_value(check)
    function = check.operator
    allowed: Collection[str] = ("==", "!=")
    if isinstance(value, Enum | bool):
        value = getattr(value, "name", value)
        function = {operator.is_: operator.eq, operator.is_not: operator.ne}.get(function, function)
    elif isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value):
        value = float(value) if isinstance(value, float) else value
        allowed = COMPARISONS
    elif not isinstance(value, str) or ("'" in value and '"' in value):
        return None
    return _applied(function, allowed, _variable(check.variable), Literal(value))


def _applied(function: object, allowed: Collection[str], *operands: Expression | None) -> Expression | None:
    symbol = next((symbol for symbol in allowed if _OPERATORS[symbol] is function), None)
    plain = tuple(operand for operand in operands if operand is not None)
    return Apply(symbol, plain) if symbol and len(plain) == len(operands) else None


def _variable(key: str) -> Name | None:
    return Name(match[1]) if (match := _VARIABLE.fullmatch(key)) else None


def make(node: Node, children: list[Behaviour], observe: Observe | None) -> Behaviour:
    """A new behaviour for one of py_trees' own nodes, or for a check."""
    if node.kind is Kind.CHECK and node.test is not None:
        return Guard(to_text(node.test), node.name, observe, optional=optional_keys(node))
    arguments: dict[str, Any] | None = None
    if node.kind in (Kind.SELECTOR, Kind.SEQUENCE):
        arguments = {"memory": node.memory, "children": children}
    elif node.kind is Kind.PARALLEL:
        arguments = {"policy": parallel_policy(node, children), "children": children}
    elif node.kind is Kind.CONDITIONAL:
        arguments = {"children": children}
    elif node.kind is Kind.CONSTANT:
        arguments = {}
    elif node.kind is Kind.DECORATOR and len(children) == 1:
        if node.test is not None:
            arguments = {"child": children[0], "condition": GuardPredicate(to_text(node.test), observe)}
        elif not node.spec.is_guard:
            arguments = {"child": children[0], **argument_values(node)}
    if arguments is None or node.builtin not in CLASSES:
        raise InputError(
            f"'{node.type}' is not a node that btopt can make for py_trees {VERSION}.", node.location
        )
    behaviour: Behaviour = CLASSES[node.builtin](name=node.name or node.builtin, **arguments)
    return behaviour


def optional_keys(check: Node) -> tuple[str, ...]:
    """The keys that a check may find unset, as one that stands for a Switch's case may."""
    return names(check.test) if check.test is not None and check.port("unset") else ()


def argument_values(node: Node) -> dict[str, Any]:
    """A built-in node's ports, as its class's constructor takes them."""
    values = {}
    for name, port in _arguments(node).items():
        parse = common.OneShotPolicy.__getitem__ if node.spec.runs_once else _PARSERS.get(port.type, str)
        try:
            values[name] = parse(text := node.setting(name))
        except (KeyError, ValueError):
            message = f"'{node.type}' cannot take {name}=\"{text}\". Give it a plain value."
            raise InputError(message, node.location) from None
    return values


def argument_attributes(node: Node) -> dict[str, Any]:
    """A built-in node's ports, as its object holds them."""
    return {_ATTRIBUTES.get(name, name): value for name, value in argument_values(node).items()}


def parallel_policy(node: Node, children: list[Behaviour]) -> common.ParallelPolicy.Base:
    """The policy that a Parallel's ports describe."""
    synchronise = node.port("synchronise", "true") == "true"
    match node.port("policy"):
        case "SuccessOnOne":
            return common.ParallelPolicy.SuccessOnOne()
        case "SuccessOnAll":
            return common.ParallelPolicy.SuccessOnAll(synchronise)
        case "SuccessOnSelected":
            selected = [
                child for i, child in enumerate(children) if str(i) in node.port("selected").split(",")
            ]
            return common.ParallelPolicy.SuccessOnSelected(selected, synchronise)
    raise InputError(f"'{node.port('policy')}' is not one of py_trees' parallel policies.", node.location)
