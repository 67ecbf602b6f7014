"""Python leaves are told apart by their settings, which an overlay does not depend on."""

import enum
import json
import operator
import random
import threading
from dataclasses import dataclass, replace
from importlib import import_module

import pytest
from py_trees import behaviours, composites, decorators, idioms
from py_trees.behaviour import Behaviour
from py_trees.common import Access, ComparisonExpression, Status

from btopt.errors import InputError
from btopt.formats.load import load_tree
from btopt.formats.python.versions import VERSION
from tests.support.xml_trees import reversed_at

Gait = enum.Enum("Gait", "WALK RUN")


class Go(Behaviour):
    def __init__(self, pay, gait=Gait.WALK):
        super().__init__("Go")
        self.reward = pay
        self._gait = gait
        self.steps = 0

    def update(self):
        self.steps += 1
        return Status.SUCCESS


class Ask(Behaviour):
    def __init__(self, question):
        super().__init__("Ask")
        self.question = question

    def update(self):
        return Status.SUCCESS if self.question() else Status.FAILURE


def choice(*children):
    return composites.Selector("top", False, list(children))


def signatures(source):
    return [node.signature for _, node in load_tree(source).tree.root.walk() if not node.children]


def with_ports(node, **ports):
    return replace(node, ports=tuple((dict(node.ports) | ports).items()))


def test_plain_attributes_are_settings_and_state_is_not():
    declared = Go(7)
    declared.btopt_ports = {"speed": 2}
    root = choice(Go(1), Go((2.5, 3), Gait.RUN), declared, behaviours.TickCounter("t", 3, Status.FAILURE))
    root.tick_once()
    assert signatures(root) == [
        "Go(gait=WALK, reward=1)",
        "Go(gait=RUN, reward=(2.5, 3))",
        "Go(speed=2)",
        "TickCounter(completion_status=FAILURE, duration=3)",
    ]


def test_leaves_that_differ_only_in_a_function_are_numbered():
    def above(limit):
        return Ask(lambda: random.random() > limit)

    root = choice(above(0.1), above(0.9), above(0.1), Ask(random.random))
    assert signatures(root) == ["Ask(variant=1)", "Ask(variant=2)", "Ask(variant=1)", "Ask(question=random)"]
    assert signatures(choice(above(0.1), above(0.1))) == ["Ask", "Ask"]
    gates = [decorators.EternalGuard("if", Go(1), test) for test in (lambda: True, lambda: False)]
    assert [gate.port("variant") for gate in load_tree(choice(*gates)).tree.root.children] == ["1", "2"]


def test_what_a_leaf_makes_for_itself_does_not_tell_it_apart():
    class Near(Ask):
        def __init__(self, game, kind):
            super().__init__(None)
            self.game = game
            self.lock = threading.Lock()
            self.timer = threading.Timer(1, game.get)
            self.callback = lambda: self.status
            self.target = game.get(kind)

    game = {"foe": object(), "door": object()}
    assert signatures(choice(Near(game, "foe"), Near(game, "foe"))) == ["Near", "Near"]
    assert signatures(choice(Near(game, "foe"), Near(game, "door"))) == ["Near(variant=1)", "Near(variant=2)"]


def test_declared_ports_are_all_that_tells_leaves_apart():
    leaves = Ask(lambda: True), Ask(lambda: False)
    for leaf in leaves:
        leaf.btopt_ports = {}
    assert signatures(choice(*leaves)) == ["Ask", "Ask"]


def test_a_variant_keeps_its_number_when_a_rewrite_drops_its_namesake():
    document = load_tree(lambda: choice(Ask(lambda: True), Ask(lambda: False)))
    root = document.tree.root
    assert signatures(document.rewritten(root.with_children(root.children[1:])).build()) == ["Ask(variant=2)"]


def test_settings_change_neither_the_label_nor_the_overlay_of_a_leaf_with_no_name():
    leaf = Go(1)
    leaf.name = ""
    document = load_tree(choice(leaf))
    assert document.tree.root.children[0].label == "Go"
    assert document.rewritten(document.tree.root).overlay_text() == document.overlay_text()


def test_a_leaf_may_be_a_dataclass():
    @dataclass
    class Walk(Behaviour):
        speed: int

        def __post_init__(self):
            super().__init__("Walk")

        def update(self):
            return Status.SUCCESS

    document = load_tree(lambda: choice(Walk(1), Walk(2)))
    assert signatures(document.rewritten(reversed_at(document.tree.root)).build()) == [
        "Walk(speed=2)",
        "Walk(speed=1)",
    ]


@pytest.mark.parametrize(
    "demo", ["blackboard", "context_switching", "either_or", "eternal_guard", "pick_up_where_you_left_off"]
)
def test_a_demo_of_py_trees_reads_the_same_in_every_build_and_after_an_overlay(demo):
    build = import_module(f"py_trees.demos.{demo}").create_root
    document = load_tree(build)
    rebuilt = document.rewritten(document.tree.root).build()
    assert document.tree.root == load_tree(build).tree.root == load_tree(rebuilt).tree.root


def test_the_checks_of_either_or_differ_and_are_the_same_in_every_build():
    def build():
        tests = [ComparisonExpression("hp", 3, operator.lt), ComparisonExpression("hp", 3, operator.ge)]
        return choice(*(idioms.either_or(tests, [Go(1), Go(2)]) for _ in range(2)))

    root = load_tree(build).tree.root
    checks = [node for _, node in root.walk() if node.name == "Enabled?"]
    assert len({check.signature for check in checks}) == 4
    assert root.at((0, 0)).writes == tuple(check.port("variable")[1:] for check in checks[:2])
    assert root.at((0, 0)).port("operator_2") == "ge"
    assert root == load_tree(build).tree.root
    assert signatures(load_tree(build).rewritten(reversed_at(root)).build())[6] == checks[0].signature


def test_what_changes_with_the_seed_is_no_setting_and_stops_no_overlay():
    def build():
        return choice(Go(random.random()), Go(random.random(), Gait.RUN), Go(random.random()))

    assert signatures(build) == ["Go(gait=WALK, variant=1)", "Go(gait=RUN)", "Go(gait=WALK, variant=3)"]
    document = load_tree(build)
    root = build()
    children = list(root.children)
    document.rewritten(reversed_at(document.tree.root)).apply(root)
    assert root.children == children[::-1]
    assert signatures(lambda: document.rewritten(reversed_at(document.tree.root)).build())[0].endswith("=3)")


def test_an_overlay_holds_no_settings_and_a_swap_of_look_alikes_is_a_change():
    document = load_tree(lambda: choice(Go(1), Go(5)))
    leaf = {"type": "Go", "name": "Go"}
    assert json.loads(document.rewritten(document.tree.root).overlay_text()) == {
        "btopt_overlay": 1,
        "tree": {"node": "/", "was": "Selector 'top'"},
        "original": {"type": "Selector", "name": "top", "children": [leaf, leaf]},
    }
    swapped = document.rewritten(reversed_at(document.tree.root))
    assert swapped.tree.root != document.tree.root
    assert swapped.tree.root == load_tree(swapped.build()).tree.root


def test_a_changed_setting_reaches_the_attribute_at_that_place_only():
    document = load_tree(lambda: choice(Go(1)))
    [go] = document.tree.root.children
    changed = document.rewritten(
        document.tree.root.with_children([with_ports(go, reward="4", gait="RUN"), go])
    )
    assert signatures(changed.build()) == ["Go(gait=RUN, reward=4)", "Go(gait=WALK, reward=1)"]
    assert changed.build().children[0].reward == 4
    with pytest.raises(InputError, match="the gait of 'Go' cannot be set to FLY"):
        document.rewritten(with_ports(go, gait="FLY"))


def test_only_the_settings_that_tell_leaves_apart_are_needed():
    tree = load_tree(choice(Go(1), Go(5), Ask(random.random))).with_needed_settings()
    assert [leaf.signature for leaf in tree.root.children] == ["Go(reward=1)", "Go(reward=5)", "Ask"]


def test_a_leaf_writes_and_reads_the_keys_that_it_registers():
    leaf = Go(1)
    client = leaf.attach_blackboard_client()
    client.register_key("enemy", Access.WRITE)
    client.register_key("hp", Access.READ)
    root = load_tree(leaf).tree.root
    assert (root.writes, root.inputs) == (("enemy",), ("hp",))


@pytest.mark.skipif(VERSION < "2.5", reason="ports came in py_trees 2.5")
def test_remapped_ports_are_settings():
    from py_trees.ports import BehaviourWithPorts, PortInformation

    class Aim(BehaviourWithPorts, register=False):
        INPUT_PORTS = {name: PortInformation(int) for name in ("at", "speed", "spare")}  # noqa: RUF012
        OUTPUT_PORTS = {"hit": PortInformation(bool)}  # noqa: RUF012
        input_ports = classmethod(lambda cls: cls.INPUT_PORTS)
        output_ports = classmethod(lambda cls: cls.OUTPUT_PORTS)

    def build():
        aim = Aim("aim")
        aim.setup_ports({"at": "/enemy", "speed": "/__const_2", "hit": "/was_hit"})
        return aim

    document = load_tree(build)
    root = document.tree.root
    assert (root.signature, root.writes) == ("Aim(at={enemy}, hit={was_hit}, speed=2)", ("was_hit",))
    assert document.rewritten(with_ports(root, speed="3")).build().get_input("speed") == 3
