import operator
from enum import IntEnum
from itertools import product

import pytest
from py_trees import behaviours, composites
from py_trees.common import ComparisonExpression
from typer.testing import CliRunner

from btopt import runtime
from btopt.cli.app import app
from btopt.errors import InputError
from btopt.formats.conversion import as_python, as_xml
from btopt.formats.load import load_tree
from tests.support.scripts import run_xml
from tests.support.xml_trees import in_root, load_text

TREE = in_root("""<ReactiveFallback name="by &quot;priority&quot; \\ 巡逻">
  <Sequence name="class">
    <Inverter><Condition ID="Guard"/></Inverter><Action ID="Shoot" at="{enemy}"/></Sequence>
  <ReactiveSequence><ScriptCondition code="hp<3 && enemy=='near'"/>
    <RetryUntilSuccessful num_attempts="3"><Timeout msec="250"><Flee/></Timeout></RetryUntilSuccessful>
  </ReactiveSequence>
  <RunOnce then_skip="false"><AlwaysSuccess/></RunOnce>
</ReactiveFallback>""")


def convert(source, target):
    result = CliRunner().invoke(app, ["convert", str(source), "-o", str(target)], catch_exceptions=False)
    assert result.exit_code == 0
    return target


def test_xml_to_xml_keeps_every_byte(tmp_path):
    path = load_text(tmp_path, "\ufeff" + TREE.replace("\n", "\r\n")).path
    assert convert(path, tmp_path / "copy.xml").read_bytes() == path.read_bytes()


def test_xml_survives_a_trip_through_python(tmp_path):
    document = load_text(tmp_path, TREE)
    back = convert(convert(document.path, tmp_path / "npc.py"), tmp_path / "back.xml")
    assert load_tree(back).tree.root == document.tree.root


def test_any_name_and_depth_give_code_that_runs(tmp_path):
    leaves = """<Action ID="if"/><Action ID="1 &quot;); x"/><Action ID="composites"/><build/>"""
    body = "<Sequence>" * 120 + leaves + "</Sequence>" * 120
    root = load_text(tmp_path, as_python(load_text(tmp_path, in_root(body))), "npc.py").tree.root
    assert [leaf.name for leaf in root.at((0,) * 119).children] == ["if", '1 "); x', "composites", "build"]


def test_what_has_no_equivalent_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="SequenceWithMemory 'route' has no equivalent in py_trees"):
        as_python(load_text(tmp_path, in_root('<SequenceWithMemory name="route"><A/></SequenceWithMemory>')))
    code = "from py_trees import behaviours\nroot = behaviours.Running('wait')"
    with pytest.raises(InputError, match=r"Running 'wait' has no equivalent in BehaviorTree\.CPP"):
        as_xml(load_text(tmp_path, code, "npc.py"))


def python_tree(folder, children):
    code = f"""
import operator
from py_trees import behaviour, behaviours, common, composites, decorators
from btopt.runtime import Guard
def leaf(name, **ports):
    made = type(name, (behaviour.Behaviour,), dict(update=lambda self: common.Status.SUCCESS))(name)
    made.btopt_ports = ports
    return made
def build():
    return composites.Sequence("Eat", True, {children})
"""
    return load_text(folder, code, "npc.py")


def test_leaves_named_like_the_engines_nodes_are_renamed(tmp_path):
    clashing = ["Sleep", "Delay", "Script", "Action", "Condition", "SubTree", "BehaviorTree", "root", "a.b"]
    names, notes = [*clashing, "SleepLeaf", "Eat", "build", "Main"], []
    text = as_xml(python_tree(tmp_path, f"[leaf(name) for name in {names}]"), notes.append).decode()
    leaves = load_text(tmp_path, text).tree.root.children
    assert [leaf.label for leaf in leaves] == names
    types = [leaf.type for leaf in leaves]
    assert run_xml(text, {}, types) == (True, types)
    assert [note.split(":")[0] for note in notes] == [
        f"Register the leaf {old} as {new}" for old, new in zip(clashing, types, strict=False)
    ]


def test_ports_named_like_the_engines_attributes_are_renamed(tmp_path):
    notes = []
    document = python_tree(tmp_path, "[leaf('Go', ID=1, _skipIf=2, speed=3, **{'a b': 4})]")
    [leaf] = load_text(tmp_path, as_xml(document, notes.append)).tree.root.children
    assert dict(leaf.ports) == {"port_ID": "1", "port__skipIf": "2", "speed": "3", "port_a_b": "4"}
    assert len(notes) == 3


def test_leaves_named_like_py_trees_nodes_stay_leaves(tmp_path):
    names = ["Selector", "Success", "Retry", "Count", "Guard", "Leaf", "Behaviour", "runtime"]
    document = load_text(tmp_path, in_root(f"<Sequence>{''.join(f'<{n}/>' for n in names)}</Sequence>"))
    leaves = load_text(tmp_path, as_python(document), "npc.py").tree.root.children
    assert [(leaf.name, leaf.builtin) for leaf in leaves] == [(name, "") for name in names]
    ran = []
    runtime.load(document.path, {name: lambda name=name: ran.append(name) for name in names}).tick_once()
    assert ran == names


def test_the_keys_that_must_now_be_set_are_named(tmp_path):
    check = "behaviours.CheckBlackboardVariableValue('c', common.ComparisonExpression({!r}, -3, operator.lt))"
    notes = []
    text = as_xml(python_tree(tmp_path, f"[{check.format('gap')}]"), notes.append).decode()
    assert notes[0].startswith("Set gap on the blackboard") and run_xml(text, {"gap": -4}) == (True, [])
    with pytest.raises(InputError, match=r"'pose\.x' has a dot"):
        as_xml(python_tree(tmp_path, f"[{check.format('pose.x')}]"), notes.append)


@pytest.mark.parametrize("code", ["n", "!(n && m)", "n || m > 1", "n - 1 && m", "m ? n : 3"])
def test_a_guards_numbers_are_truth_values_in_the_engine_too(tmp_path, code):
    text = as_xml(python_tree(tmp_path, f"[Guard({code!r})]")).decode()
    for n, m in product([True, False, 0, 2, -1, 0.5], [0, 7]):
        values = {"n": n, "m": m}
        assert run_xml(text, values)[0] == runtime.Guard(code).test.holds(values), values


@pytest.mark.parametrize(
    ("loop", "count", "expected"),
    [
        ("Retry", "2**63", "-1"),
        ("Retry", "float('inf')", "-1"),
        ("Retry", "2.5", "3"),
        ("Retry", "-1", "1"),
        ("Repeat", "3.0", "3"),
        ("Repeat", "0", "-1"),
    ],
)
def test_a_loop_keeps_its_count(tmp_path, loop, count, expected):
    document = python_tree(tmp_path, f"[decorators.{loop}('again', leaf('Go'), {count})]")
    [converted] = load_text(tmp_path, as_xml(document)).tree.root.children
    assert [value for _, value in converted.ports] == [expected]


@pytest.mark.parametrize(
    ("otherwise", "values", "expected"),
    [
        ("FAILURE", {"job": "dock"}, ["Charge"]),
        ("FAILURE", {"job": "greet"}, ["Wander"]),
        ("FAILURE", {}, ["Wander"]),
        ("SUCCESS", {"job": "dock"}, ["Charge"]),
        ("SUCCESS", {"job": "greet"}, []),
        ("SUCCESS", {}, []),
    ],
)
def test_a_blackboard_check_keeps_its_test(tmp_path, otherwise, values, expected):
    ports = f'value_A="{{job}}" value_B="dock" return_on_mismatch="{otherwise}"'
    body = f"<Fallback><BlackboardCheckString {ports}><Charge/></BlackboardCheckString><Wander/></Fallback>"
    document, ran = load_text(tmp_path, in_root(body, "")), []
    leaves = {name: lambda name=name: ran.append(name) for name in ("Charge", "Wander")}
    runtime.load(document.path, leaves, observe=lambda: values).tick_once()
    assert ran == expected
    assert b"job == 'dock'" in as_python(document)


@pytest.mark.parametrize(
    ("tag", "count"),
    [("RecoveryNode", 2), ("PipelineSequence", 2), ("RoundRobin", 2), ("RateController", 1), ("Cooldown", 1)],
)
def test_other_controls_are_refused_by_name_with_no_guess(tmp_path, tag, count):
    with pytest.raises(InputError, match=f"{tag} has no equivalent") as refusal:
        as_python(load_text(tmp_path, in_root(f"<{tag}>{'<A/>' * count}</{tag}>")))
    assert "selector" not in refusal.value.message and "sequence" not in refusal.value.message


def test_the_runtimes_conditionals_are_read_back(tmp_path):
    test = '<ScriptCondition code="x == 1"/>'
    body = f"<IfThenElse>{test}<A/><WhileDoElse>{test}<B/><C/></WhileDoElse></IfThenElse>"
    document = load_text(tmp_path, in_root(body))
    back = convert(convert(document.path, tmp_path / "npc.py"), tmp_path / "back.xml")
    assert load_tree(back).tree.root == document.tree.root


def test_an_enum_and_a_leaf_of_py_trees_own_are_pointed_out():
    mode = ComparisonExpression("mode", IntEnum("Mode", "calm angry").angry, operator.eq)
    leaves = [behaviours.CheckBlackboardVariableValue("is", mode), behaviours.Periodic("wait", 3)]
    said = []
    as_xml(load_tree(composites.Sequence("steps", True, leaves)), said.append)
    assert [sentence.split(".")[0].split(":")[0] for sentence in said[1:]] == [
        "Set mode as a text",
        "Write and register Periodic",
    ]
