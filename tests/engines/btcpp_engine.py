"""The real BehaviorTree.CPP 4.8.2, through behaviortreepy.

That binding cannot declare ports. So a custom leaf's port is taken out of the text that it loads, and the
leaf looks it up on the blackboard that the engine gives it. All remapping is still the engine's own.
"""

import html
import re

from tests.engines.trees import ACTION_TYPES, CONDITION_TYPES, PORTS
from tests.support.outside import behaviortreepy

_WITH_PORT = re.compile(
    rf'<(?:(?:Action|Condition) ID="({"|".join(PORTS)})"|({"|".join(PORTS)})\b)([^<>]*)/>'
)
_SETTERS = {bool: "set_bool", int: "set_int", float: "set_double", str: "set_string"}


class BtcppEngine:
    def __init__(self, text, player):
        self.bt = bt = behaviortreepy()
        self.player, self.ports, self.error = player, [], None
        self.factory, self.blackboard = bt.BehaviorTreeFactory(), bt.Blackboard.create()
        for kind in ACTION_TYPES:
            self.factory.register_simple_stateful_action(kind, self._leaf(kind), self._leaf(kind))
        for kind in CONDITION_TYPES:
            self.factory.register_simple_condition(kind, self._leaf(kind))
        if "BTCPP_format" not in text:  # Without it the engine reads the same, and prints a warning.
            text = text.replace("<root", '<root BTCPP_format="4"', 1)
        self.tree = self.factory.create_tree_from_text(
            _WITH_PORT.sub(self._without_port, text), self.blackboard
        )

    def _without_port(self, match):
        kind, rest = match[1] or match[2], match[3]
        if not (port := re.search(rf'\s{PORTS[kind]}="([^"]*)"', rest)):
            return match[0]
        self.ports.append(html.unescape(port[1]))
        rest = re.sub(r'\sname="[^"]*"', "", rest.replace(port[0], ""))
        return f'{match[0].removesuffix(match[3] + "/>")} name="{len(self.ports) - 1}"{rest}/>'

    def _leaf(self, kind):
        def tick(node):
            try:
                status = self.player.leaf(kind, node.name(), self._ports(kind, node))
            except Exception as error:  # The binding would print it, and go on as if the leaf had failed.
                self.error, status = error, "FAILURE"
            return getattr(self.bt.NodeStatus, status)

        return tick

    def _ports(self, kind, node):
        if kind not in PORTS:
            return {}
        port, value = PORTS[kind], self.ports[int(node.name())]
        if not value.startswith("{"):
            return {port: value}
        key, blackboard = port if value == "{=}" else value[1:-1], node.config().blackboard
        if kind == "Scan":
            return {port: lambda found: _write(blackboard, key, found)}
        return {port: blackboard.get_double(key) if kind == "Low" else blackboard.get_string(key)}

    def write(self, name, value):
        _write(self.blackboard, name, value)

    def erase(self, name):
        self.blackboard.unset(name)

    def tick(self):
        status = self.tree.tick_exactly_once()
        if self.error:
            raise self.error
        return status == self.bt.NodeStatus.RUNNING

    def halt(self):
        self.tree.halt_tree()


def _write(blackboard, key, value):
    getattr(blackboard, _SETTERS[type(value)])(key, value)
