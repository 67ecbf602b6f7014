"""The real py_trees, and all that a generated Python tree imports."""

import operator
import runpy
from functools import partial

from py_trees.behaviour import Behaviour
from py_trees.behaviours import CheckBlackboardVariableValue, CheckBlackboardVariableValues
from py_trees.blackboard import Blackboard
from py_trees.common import Access, ComparisonExpression, Status
from py_trees.composites import Selector, Sequence
from py_trees.decorators import FailureIsSuccess, Inverter, SuccessIsFailure
from py_trees.idioms import either_or
from py_trees.parsers.behaviour_tree_xml import parse_behaviour_tree_xml
from py_trees.ports import BehaviourWithPorts

from btopt.runtime import Guard
from tests.engines.trees import ACTION_TYPES, CONDITION_TYPES


class Leaf(Behaviour):
    player = None

    def __init__(self, name, into=None, **ports):
        super().__init__(name)
        self.btopt_ports = ports
        self._outputs = {}
        if into:
            client = self.attach_blackboard_client()
            client.register_key(into.strip("{}"), Access.WRITE)
            self._outputs["into"] = partial(client.set, into.strip("{}"))

    def update(self):
        return Status[Leaf.player.leaf(type(self).__name__, self.name, self.btopt_ports | self._outputs)]


class XmlLeaf(BehaviourWithPorts, register=False):
    INPUT_PORTS = OUTPUT_PORTS = {}  # noqa: RUF012

    def __init__(self, name, speed=None, goal=None, **options):
        super().__init__(name=name, **options)
        self.settings = {port: value for port, value in (("speed", speed), ("goal", goal)) if value}

    def update(self):
        own_name = self.name.rpartition(".")[2]
        return Status[Leaf.player.leaf(type(self).__name__, own_name, self.settings)]


_LEAVES = {kind: type(kind, (Leaf,), {}) for kind in ACTION_TYPES + CONDITION_TYPES}
_XML_LEAVES = {kind: type(kind, (XmlLeaf,), {}, register=False) for kind in _LEAVES}
globals().update(_LEAVES)
__all__ = [
    "CheckBlackboardVariableValue",
    "CheckBlackboardVariableValues",
    "ComparisonExpression",
    "FailureIsSuccess",
    "Inverter",
    "Selector",
    "Sequence",
    "SuccessIsFailure",
    "either_or",
    "operator",
]
__all__ += list(_LEAVES)


class PyTreesEngine:
    def __init__(self, path, player):
        self.player = player
        if path.suffix == ".py":
            self.root = runpy.run_path(str(path))["build"]()
        else:
            self.root = parse_behaviour_tree_xml(str(path), node_registry=_XML_LEAVES | {"Guard": Guard})

    def write(self, name, value):
        Blackboard.storage[f"/{name}"] = value

    def erase(self, name):
        Blackboard.storage.pop(f"/{name}", None)

    def tick(self):
        Leaf.player = self.player
        self.root.tick_once()
        return self.root.status is Status.RUNNING

    def halt(self):
        self.root.stop(Status.INVALID)
