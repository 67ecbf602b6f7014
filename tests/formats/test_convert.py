import pytest
from typer.testing import CliRunner

from btopt.cli.app import app
from btopt.errors import InputError
from btopt.formats.conversion import as_python, as_xml
from btopt.formats.load import load_tree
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
