"""Trees in several parts are optimised, and the engine that they were written for runs the result."""

from itertools import product
from pathlib import Path

import py_trees
import pytest
from py_trees.parsers.behaviour_tree_xml import parse_behaviour_tree_xml
from py_trees.ports import PortsMixin

import btopt
from btopt.errors import InputError
from btopt.formats.load import load_tree
from tests.support.outside import behaviortreepy
from tests.support.xml_trees import in_root

WORLD = """discount = 0.5
[variables]
hp = { min = 0, max = 4 }
night = "bool"
[conditions]
Hurt = "hp < 4"
[actions]
Flee.effects = [{ reward = "hp < (night ? 3 : 1) ? 2 : 0" }]
Fight.effects = [{ reward = 1 }]
"""
PART = """<BehaviorTree ID="Part"><ReactiveFallback>
  <Sequence>{}<Flee/></Sequence>
  <Fight/>
</ReactiveFallback></BehaviorTree>"""
TWICE = '<IfThenElse><ScriptCondition code="night"/>{0}{0}</IfThenElse>'
CALLS = {
    "autoremap": ('<SubTree ID="Part" _autoremap="true"/>', '<ScriptCondition code="hp == 4"/>'),
    "renamed port": ('<SubTree ID="Part" life="{hp}"/>', '<ScriptCondition code="life == 4"/>'),
    "root key": ('<SubTree ID="Part"/>', '<ScriptCondition code="@hp == 4"/>'),
    "no keys": ('<SubTree ID="Part"/>', "<Hurt/>"),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def main_file(body, rest, version='BTCPP_format="4"'):
    return f'<root {version} main_tree_to_execute="M"><BehaviorTree ID="M">{body}</BehaviorTree>{rest}</root>'


def optimised(folder, inputs):
    """The output's path, once the inputs are gone, so that it cannot lean on them."""
    world = write(folder / "world.toml", WORLD)
    paths = [write(folder / name, text) for name, text in inputs.items()]
    result = btopt.optimize(paths[0], world, tolerance=0)
    output = Path(result.save(folder / "far/out")["tree"])
    for path, text in zip(paths, inputs.values(), strict=True):
        assert path.read_text() == text
        path.unlink()
    assert result.changed
    assert btopt.score(output, world).value == pytest.approx(result.after)
    return output


def run_in_btcpp(path, hp, night, registered=()):
    bt = behaviortreepy()
    factory, board, ran = bt.BehaviorTreeFactory(), bt.Blackboard.create(), []
    for name in ("Flee", "Fight"):
        factory.register_simple_action(name, lambda *_, name=name: ran.append(name) or bt.NodeStatus.SUCCESS)
    status = bt.NodeStatus.SUCCESS if hp < 4 else bt.NodeStatus.FAILURE
    factory.register_simple_condition("Hurt", lambda *_: status)
    board.set_int("hp", hp)
    board.set_bool("night", night)
    for file in (*registered, path) if registered else ():
        factory.register_behavior_tree_from_text(file.read_text())
    tree = factory.create_tree("M", board) if registered else factory.create_tree_from_file(str(path), board)
    tree.tick_exactly_once()
    return ran


@pytest.mark.parametrize("home", [None, "parts/part.xml", "../common/part.xml"])
@pytest.mark.parametrize("uses", ["{}", TWICE], ids=["once", "twice"])
@pytest.mark.parametrize("call", CALLS)
def test_a_subtree_reaches_the_best_choices_in_behaviortree_cpp(tmp_path, call, uses, home):
    body, part = uses.format(CALLS[call][0]), PART.format(CALLS[call][1])
    inputs = {"npc/tree.xml": main_file(body, f'<include path="{home}"/>' if home else part)}
    if home:
        inputs[f"npc/{home}"] = f'<root BTCPP_format="4">{part}</root>'
    output = optimised(tmp_path, inputs)
    for hp, night in product(range(5), (False, True)):
        assert run_in_btcpp(output, hp, night) == ["Flee" if hp < (3 if night else 1) else "Fight"]


def part_file(part):
    return f'<root BTCPP_format="4">{part}</root>'


@pytest.mark.parametrize("folder", ["npc", "common"], ids=["beside the tree", "apart"])
def test_the_output_works_for_a_game_that_registers_a_folder(tmp_path, folder):
    outer = '<BehaviorTree ID="Outer"><SubTree ID="Part" life="{hp}"/></BehaviorTree>'
    parts = {"outer.xml": outer, "deep/part.xml": PART.format(CALLS["renamed port"][1])}
    registered = [write(tmp_path / folder / name, part_file(part)) for name, part in parts.items()]
    write(tmp_path / folder / "package.xml", "<package><name>npc</name></package>")
    main = write(tmp_path / "npc/tree.xml", in_root('<SubTree ID="Outer" _autoremap="true"/>'))
    world = write(tmp_path / "world.toml", WORLD)
    outputs = []
    for _ in range(2):  # The second run must not take the first one's output for an input.
        result = btopt.optimize(load_tree(main, subtrees=tmp_path / folder), world, tolerance=0)
        output = Path(result.save(tmp_path / folder / "out")["tree"])
        outputs.append(output.read_text())
    assert outputs[0] == outputs[1]
    copies = [path for path in output.parent.rglob("*.xml") if path != output]
    assert {path.read_text() for path in (*registered, *copies)} == set(map(part_file, parts.values()))
    for files, hp, night in product((registered, copies), range(5), (False, True)):
        assert run_in_btcpp(output, hp, night, files) == ["Flee" if hp < (3 if night else 1) else "Fight"]


def test_a_registered_tree_that_two_files_define_is_not_guessed(tmp_path):
    main = write(tmp_path / "tree.xml", main_file('<SubTree ID="Part"/>', ""))
    files = [write(tmp_path / f"parts/{leaf}.xml", part_file(PART.format(f"<{leaf}/>"))) for leaf in "AB"]
    with pytest.raises(InputError, match=r"defined both at \S*A\.xml:1 and \S*B\.xml:1"):
        load_tree(main, subtrees=[tmp_path / "parts"])
    document = load_tree(main, subtrees=files[1:])
    assert (document.tree.root.at((0, 0, 0)).type, document.inputs) == ("B", (main, files[1]))
    with pytest.raises(InputError, match="nowhere: cannot be read"):
        load_tree(main, subtrees=[tmp_path / "nowhere"])


def run_in_py_trees(path, hp):
    ran = []

    class Leaf(PortsMixin, py_trees.behaviour.Behaviour, register=False):
        INPUT_PORTS = OUTPUT_PORTS = {}  # noqa: RUF012

        def update(self):
            if (tag := type(self).__name__) != "Hurt":
                ran.append(tag)
            return py_trees.common.Status["FAILURE" if tag == "Hurt" and hp == 4 else "SUCCESS"]

    leaves = {tag: type(tag, (Leaf,), {}, register=False) for tag in ("Hurt", "Flee", "Fight")}
    parse_behaviour_tree_xml(str(path), node_registry=leaves).tick_once()
    return ran


@pytest.mark.parametrize("home", [None, "part.xml", "../common/part.xml"])
def test_py_trees_own_dialect_still_loads_in_py_trees(tmp_path, home):
    part = """<BehaviorTree ID="Part"><Selector name="choice" memory="false">
      <Sequence name="run" memory="false"><Inverter><Hurt/></Inverter><Flee/></Sequence>
      <Fight/>
    </Selector></BehaviorTree>"""
    body = '<Sequence memory="false"><SubTree ID="Part"/></Sequence>'
    inputs = {"npc/tree.xml": main_file(body, f'<Include src="{home}"/>' if home else part, "")}
    if home:
        inputs[f"npc/{home}"] = f"<root>{part}</root>"
    output = optimised(tmp_path, inputs)
    assert [run_in_py_trees(output, hp) for hp in range(5)] == [["Fight"]] * 5
