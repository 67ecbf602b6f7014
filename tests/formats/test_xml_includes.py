"""Which of several definitions counts, and where included files are saved."""

from itertools import product

import pytest

from btopt.expressions.evaluator import scalar_evaluator
from btopt.formats.load import load_tree
from tests.support.outside import behaviortreepy

CALLER = '<BehaviorTree ID="M"><SubTree ID="S"/></BehaviorTree>'


def write(path, includes, content, version=4):
    tags = "".join(f'<include path="{name}"/>' for name in includes)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'<root BTCPP_format="{version}" main_tree_to_execute="M">{tags}{content}</root>')
    return path


def subtree(body):
    return f'<BehaviorTree ID="S">{body}</BehaviorTree>'


def run_in_engine(path):
    bt = behaviortreepy()
    factory = bt.BehaviorTreeFactory()
    ran = []
    for name in "ABC":
        factory.register_simple_action(name, lambda _, name=name: ran.append(name) or bt.NodeStatus.SUCCESS)
    factory.create_tree_from_file(str(path), bt.Blackboard.create()).tick_exactly_once()
    return ran


def test_a_file_is_read_again_at_every_include(tmp_path):
    for name in "AB":
        write(tmp_path / f"{name}.xml", [], subtree(f"<{name}/>"))
    write(tmp_path / "C.xml", ["A.xml"], subtree("<C/>"))
    write(tmp_path / "D.xml", ["B.xml", "A.xml"], '<BehaviorTree ID="D"><A/></BehaviorTree>')
    for names in product("ABCD", repeat=3):
        path = write(tmp_path / "tree.xml", [f"{name}.xml" for name in names], CALLER)
        assert [load_tree(path).tree.root.children[0].type] == run_in_engine(path), names


def test_format_3_keeps_the_first_definition(tmp_path):
    for name in "AB":
        write(tmp_path / f"{name}.xml", [], subtree(f"<{name}/>"), version=3)
    path = write(tmp_path / "tree.xml", ["A.xml", "B.xml", "A.xml", "B.xml"], CALLER, version=3)
    assert load_tree(path).tree.root.children[0].type == "A"


def test_a_subtrees_models_add_up_and_the_last_default_counts(tmp_path):
    for name, defaults in {"a.xml": {"x": 1, "y": 1}, "b.xml": {"x": 2}}.items():
        ports = "".join(f'<input_port name="{port}" default="{value}"/>' for port, value in defaults.items())
        write(tmp_path / name, [], f'<TreeNodesModel><SubTree ID="S">{ports}</SubTree></TreeNodesModel>')
    path = write(
        tmp_path / "tree.xml", ["a.xml", "b.xml"], CALLER + subtree('<A _while="x == 2 &amp;&amp; y == 1"/>')
    )
    [test] = load_tree(path).tree.root.children[0].tests()
    assert scalar_evaluator(test)({})
    assert run_in_engine(path) == ["A"]


@pytest.mark.parametrize("name", ["summary.json", "Report.HTML", "after.svg/part.xml"])
def test_an_include_makes_room_for_the_reports(tmp_path, name):
    write(tmp_path / name, [], subtree("<A/>"))
    folder = tmp_path / "out"
    for path, content in load_tree(write(tmp_path / "tree.xml", [name], CALLER)).files(folder).items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    assert {path.name for path in folder.iterdir()} == {"tree.xml", "included"}
    assert run_in_engine(folder / "tree.xml") == ["A"]
