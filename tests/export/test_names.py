"""Leaves that differ get different callbacks and answers."""

import inspect
import itertools

import py_trees
import pytest

from btopt.export.source import source

MODEL = '<TreeNodesModel><Condition ID="IsOpen"/><Action ID="Go"/></TreeNodesModel>'
VISITS = f"""<root BTCPP_format="4" main_tree_to_execute="Main"><BehaviorTree ID="Main"><Fallback>
  <SubTree ID="Visit" goal="{{kitchen}}"/><SubTree ID="Visit" goal="garage"/>
</Fallback></BehaviorTree><BehaviorTree ID="Visit"><Sequence>
  <IsOpen name="open" goal="{{goal}}"/><Go name="go" goal="{{goal}}"/>
</Sequence></BehaviorTree>{MODEL}</root>"""
WORLD = 'discount = 0.9\nvariables.a = "bool"\nconditions.{} = "a"\nactions.{} = {{}}'


def answers(code, **state):
    """What is answered when the callbacks say yes and yes, yes and no, and so on."""
    exec(code, scope := {})
    asked = [
        name for name in inspect.signature(scope["decide"]).parameters if name not in (*state, "_others")
    ]
    rows = itertools.product([lambda: True, lambda: False], repeat=len(asked))
    return [scope["decide"](**state, **dict(zip(asked, row, strict=True))) for row in rows]


@pytest.mark.parametrize(
    ("entries", "go"), [(None, "Go"), (("IsOpen", "Go"), "Go"), (("IsOpen", "go"), "go")]
)
def test_two_calls_of_a_subtree(tmp_path, entries, go):
    (tmp_path / "t.xml").write_text(VISITS)
    if entries:
        (tmp_path / "t.toml").write_text(WORLD.format(*entries))
    kitchen, garage = f"{go}(goal={{kitchen}})", f"{go}(goal=garage)"
    assert answers(source(tmp_path / "t.xml", "python"), a=True) == [kitchen, kitchen, garage, None]


class Near(py_trees.behaviour.Behaviour):
    def __init__(self, name, within):
        super().__init__(name)
        self.within = within

    def update(self):
        return py_trees.common.Status.SUCCESS


class Hit(Near):
    pass


class Shoot(Near):
    pass


@pytest.mark.parametrize(
    ("second", "names"),
    [
        (Hit, ["attack(within=1)", "attack(within=5)"]),
        (Shoot, ["attack: Hit(within=1)", "attack: Shoot(within=5)"]),
    ],
)
def test_python_leaves_that_share_a_name(second, names):
    branches = [
        py_trees.composites.Sequence("try", False, [Near("near", within), action("attack", within)])
        for action, within in ((Hit, 1), (second, 5))
    ]
    code = source(py_trees.composites.Selector("top", False, branches), "python", kinds={"Near": "condition"})
    assert answers(code) == [names[0], names[0], names[1], None]


def test_guards_that_share_a_name_differ_and_an_action_keeps_a_name_that_only_others_share():
    def guarded(condition, action):
        return py_trees.decorators.EternalGuard("allowed", action, condition)

    timed = py_trees.decorators.Timeout("hit", Hit("hit", 1))
    branches = [guarded(lambda: True, timed), guarded(lambda: False, Shoot("allowed", 1))]
    code = source(py_trees.composites.Selector("top", False, branches), "python")
    assert answers(code) == ["hit", "hit", "allowed", None]


def test_a_blackboard_check_of_format_3_is_its_test(tmp_path):
    (tmp_path / "t.xml").write_text("""<root><BehaviorTree ID="T"><Fallback>
      <BlackboardCheckString value_A="{mode}" value_B="1"><Go/></BlackboardCheckString>
      <BlackboardCheckInt value_A="{n}" value_B="3" return_on_mismatch="SUCCESS"><Stop/></BlackboardCheckInt>
      <Wait/></Fallback></BehaviorTree></root>""")
    code = source(tmp_path / "t.xml", "python")
    states = [("1", 3), ("01", 3), ("01", 4)]
    assert [answers(code, mode=mode, n=n) for mode, n in states] == [["Go"], ["Stop"], [None]]
