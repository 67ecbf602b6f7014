"""py_trees objects to the tree model, and py_trees' own nodes back from it."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any, NamedTuple

from py_trees import behaviours, common, composites, decorators
from py_trees.behaviour import Behaviour

from btopt.errors import InputError, Location
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import Apply, Expression, Literal, Name
from btopt.formats.document import MAX_DEPTH, MAX_NODES
from btopt.formats.python.behaviours import Guard, Observe, Predicate, stood_for
from btopt.tree.nodes import Engine, Kind, Node, Position, selector, sequence


class Setting(NamedTuple):
    """A constructor's argument, which the model holds as a port."""

    port: str
    attribute: str
    parse: Callable[[str], Any] = str


SETTINGS = {
    "Repeat": [Setting("num_success", "num_success", int)],
    "Retry": [Setting("num_failures", "num_failures", int)],
    "Timeout": [Setting("duration", "duration", float)],
    "OneShot": [Setting("policy", "policy", common.OneShotPolicy.__getitem__)],
    "Condition": [Setting("status", "succeed_status", common.Status.__getitem__)],
    "StatusToBlackboard": [Setting("variable_name", "variable_name")],
    "ForEach": [Setting("source_key", "source_key"), Setting("target_key", "target_key")],
    "CheckBlackboardVariableExists": [Setting("variable_name", "variable_name")],
    "SetBlackboardVariable": [Setting("variable_name", "variable_name")],
    "UnsetBlackboardVariable": [Setting("key", "key")],
}
_KINDS: dict[type, Kind] = {
    composites.Selector: Kind.SELECTOR,
    composites.Sequence: Kind.SEQUENCE,
    composites.Parallel: Kind.PARALLEL,
    **{
        c: Kind.DECORATOR
        for c in decorators.Decorator.__subclasses__()
        if c.__module__ == decorators.__name__
    },
    Guard: Kind.CHECK,
    behaviours.CheckBlackboardVariableValue: Kind.CHECK,
    behaviours.CheckBlackboardVariableValues: Kind.CHECK,
    behaviours.CheckBlackboardVariableExists: Kind.CHECK,
    behaviours.CompareBlackboardVariables: Kind.CHECK,
    behaviours.Success: Kind.CONSTANT,
    behaviours.Failure: Kind.CONSTANT,
    behaviours.Running: Kind.CONSTANT,
    behaviours.SetBlackboardVariable: Kind.SCRIPT,
    behaviours.UnsetBlackboardVariable: Kind.SCRIPT,
}
CLASSES = {cls.__name__: cls for cls in _KINDS}
_OPERATORS: dict[object, str] = {operator.eq: "==", operator.ne: "!=", operator.lt: "<", operator.le: "<="}
_OPERATORS |= {operator.gt: ">", operator.ge: ">=", operator.and_: "&&", operator.or_: "||"}
_IDENTITIES: dict[object, object] = {operator.is_: operator.eq, operator.is_not: operator.ne}
_VARIABLE = re.compile(r"/?(?!(?:true|false)$)([^\W\d]\w*(?:\.[^\W\d]\w*)*)")
_RANDOM_SUFFIX = re.compile(r"_?[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}")


class ObjectReader:
    def __init__(self, kinds: Mapping[str, Kind], file: Location | None = None) -> None:
        self.kinds, self.file = kinds, file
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
        name = _RANDOM_SUFFIX.sub("", behaviour.name)  # py_trees' parser adds one to each unnamed node.
        node = Node(
            Kind.LEAF, cls.__name__, name, (), children, origin=position, location=self._location(cls)
        )
        base = _builtin_class(cls)
        if base is None:
            return self._custom(node, behaviour)
        node = _builtin(replace(node, kind=_KINDS[base], builtin=base.__name__), behaviour)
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
        node = replace(node, memory=memory)
        return replace(node, kind=kind, ports=tuple((str(key), str(value)) for key, value in ports.items()))

    def _location(self, cls: type[Behaviour]) -> Location | None:
        """Where the user's class says what it does. py_trees does not record where a node was made."""
        for method in (cls.update, cls.tick, cls.__init__):
            if hasattr(method, "__code__") and not method.__module__.startswith(("py_trees.", "btopt.")):
                return Location(method.__code__.co_filename, method.__code__.co_firstlineno)
        return self.file


def _builtin_class(cls: type) -> type | None:
    """The py_trees class whose meaning `cls` has, unless it overrides what gives it that meaning."""
    base = next((base for base in cls.__mro__ if base in _KINDS), None)
    if base is None:
        return None
    methods = ["tick"]
    if not issubclass(base, composites.Composite):
        methods += (
            ["update"] if issubclass(base, decorators.Decorator) else ["update", "initialise", "terminate"]
        )
    return base if all(getattr(cls, method) is getattr(base, method) for method in methods) else None


def _builtin(node: Node, behaviour: Any) -> Node:
    values = {
        setting.port: getattr(behaviour, setting.attribute) for setting in SETTINGS.get(node.builtin, ())
    }
    ports = {port: value.name if isinstance(value, Enum) else str(value) for port, value in values.items()}
    if node.kind is Kind.PARALLEL:
        policy = behaviour.policy
        ports = {"policy": type(policy).__name__, "synchronise": str(bool(policy.synchronise)).lower()}
        if hasattr(policy, "children"):
            selected = [i for i, child in enumerate(behaviour.children) if child in policy.children]
            ports["selected"] = ",".join(map(str, selected))
    written = ports.get("target_key") or ports.get("variable_name") or ports.get("key")
    return replace(
        node,
        name="" if node.builtin == "Guard" and behaviour.name == behaviour.test.code else node.name,
        ports=tuple(ports.items()),
        memory=node.kind in (Kind.SELECTOR, Kind.SEQUENCE) and bool(behaviour.memory),
        test=_test(node.builtin, behaviour),
        writes=(written.removeprefix("/"),) if written and node.kind is not Kind.CHECK else (),
    )


def _test(builtin: str, behaviour: Any) -> Expression | None:
    match builtin:
        case "Guard":
            return behaviour.test.expression  # type: ignore[no-any-return]
        case "EternalGuard" if isinstance(behaviour.condition, Predicate):
            return behaviour.condition.expression
        case "CheckBlackboardVariableValue":
            return _comparison(behaviour.check)
        case "CheckBlackboardVariableValues" if behaviour.blackboard_results is None:
            return _applied(behaviour.operator, ("&&", "||"), *map(_comparison, behaviour.checks))
        case "CompareBlackboardVariables":
            names = map(_variable, (behaviour.var1_key, behaviour.var2_key))
            return _applied(behaviour.operator, ("==", "!=", "<", "<=", ">", ">="), *names)
    return None


def _comparison(check: Any) -> Expression | None:
    generator = getattr(check.value_generator, "__qualname__", "")
    if not generator.startswith("ComparisonExpression."):
        return None  # The user's own function, whose value may change.
    value, function, allowed = check.value_generator(), check.operator, ["==", "!="]
    if isinstance(value, Enum | bool):
        value, function = getattr(value, "name", value), _IDENTITIES.get(function, function)
    elif isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value):
        value, allowed = float(value) if isinstance(value, float) else value, [*allowed, "<", "<=", ">", ">="]
    elif not isinstance(value, str) or ("'" in value and '"' in value):
        return None
    return _applied(function, tuple(allowed), _variable(check.variable), Literal(value))


def _applied(function: object, allowed: tuple[str, ...], *operands: Expression | None) -> Expression | None:
    symbol = next((symbol for known, symbol in _OPERATORS.items() if known is function), "")
    plain = tuple(operand for operand in operands if operand is not None)
    return Apply(symbol, plain) if symbol in allowed and len(plain) == len(operands) else None


def _variable(key: str) -> Name | None:
    return Name(match[1]) if (match := _VARIABLE.fullmatch(key)) else None


def make(node: Node, children: list[Behaviour], observe: Observe | None) -> Behaviour:
    """A new behaviour for one of py_trees' own nodes, or for a check."""
    name, cls = node.name or node.builtin, CLASSES.get(node.builtin)
    if node.kind is Kind.CHECK and node.test is not None:
        return Guard(to_text(node.test), node.name, observe)
    arguments: dict[str, Any]
    if node.kind in (Kind.SELECTOR, Kind.SEQUENCE):
        arguments = {"memory": node.memory, "children": children}
    elif node.kind is Kind.PARALLEL:
        arguments = {"policy": parallel_policy(node, children), "children": children}
    elif node.kind is Kind.DECORATOR and len(children) == 1:
        arguments = {"child": children[0], **settings_of(node)}
        if node.builtin == "EternalGuard":
            cls = cls if node.test is not None else None
            arguments["condition"] = node.test and Predicate(to_text(node.test), observe)
    else:
        cls, arguments = cls if node.kind is Kind.CONSTANT else None, {}
    if cls is None:
        raise InputError(f"'{node.type}' is not a node that btopt can make for py_trees.", node.location)
    behaviour: Behaviour = cls(name=name, **arguments)
    return behaviour


def settings_of(node: Node) -> dict[str, Any]:
    """The node's ports, as its class's constructor takes them."""
    values = {}
    for setting in SETTINGS.get(node.builtin, ()):
        text = node.port(setting.port, "5.0" if setting.port == "duration" else "")
        try:
            values[setting.port] = setting.parse(text)
        except (KeyError, ValueError):
            message = f"'{node.type}' cannot take {setting.port}=\"{text}\". Give it a plain value."
            raise InputError(message, node.location) from None
    return values


def parallel_policy(node: Node, children: list[Behaviour]) -> common.ParallelPolicy.Base:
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


def kind_of(builtin: str) -> Kind | None:
    return _KINDS[CLASSES[builtin]] if builtin in CLASSES else None
