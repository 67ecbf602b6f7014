"""What `check` says of a file is what BehaviorTree.CPP does with it. 4.8 is run, and the others were read."""

import pytest

from btopt.analysis.source import in_source, unknown_nodes
from btopt.errors import InputError
from btopt.formats.load import load_tree
from tests.support.outside import behaviortreepy, outside
from tests.support.xml_trees import in_root, load_text


def file(body, rest="", attributes='BTCPP_format="4"'):
    return in_root(body, f'{attributes} main_tree_to_execute="M"').replace("</root>", f"{rest}</root>")


def tree(body, name="S"):
    return f'<BehaviorTree ID="{name}">{body}</BehaviorTree>'


def model(entries):
    return f"<TreeNodesModel>{entries}</TreeNodesModel>"


def called(ports, code):
    return file(f'<SubTree ID="S" {ports}/>', tree(f'<ScriptCondition code="{code}"/>'))


def in_engine(text):
    bt = behaviortreepy()
    factory = bt.BehaviorTreeFactory()
    factory.register_simple_action("A", lambda *_: bt.NodeStatus.SUCCESS)
    outcome = "does-not-load"
    try:
        created = factory.create_tree_from_text(text, bt.Blackboard.create())
        outcome = "throws"
        created.tick_exactly_once()
    except (RuntimeError, IndexError):
        return outcome
    return None


ASYNC = "<AsyncSequence><A/></AsyncSequence>"
GOAL = model('<SubTree ID="S"><input_port name="goal"/></SubTree>')
REFUSED = {
    "directly under a ReactiveSequence": file('<ReactiveSequence><Action ID="A"/></ReactiveSequence>'),
    "one asynchronous child": file(f"<ReactiveSequence>{ASYNC * 2}</ReactiveSequence>"),
    "Write SequenceWithMemory": file("<SequenceStar><A/></SequenceStar>"),
    "misspelt": file('<RetryUntilSuccesful num_attempts="2"><A/></RetryUntilSuccesful>'),
    "Did you mean 'success_count'": file('<Parallel success_threshold="1"><A/></Parallel>'),
    "<SubTreePlus> is of format 3": file('<SubTreePlus ID="S"/>', tree("<A/>")),
    "not 'soon'": file('<Timeout msec="soon"><A/></Timeout>'),
    "not '-1'": file('<Delay delay_msec="-1"><A/></Delay>'),
    "not '4294967296'": file('<Sleep msec="4294967296"/>'),
    "not 'yes'": file('<RunOnce then_skip="yes"><A/></RunOnce>'),
    "not '1;x'": file('<LoopInt queue="1;x"><A/></LoopInt>'),
    "needs 'queue'": file("<LoopInt><A/></LoopInt>"),
    "needs 'entry'": file('<WasEntryUpdated entry=""/>'),
    "takes no ID": file('<Sequence ID="steps"><A/></Sequence>'),
    "does not say which node": file('<Action name="A"/>'),
    "which the call leaves out": file('<SubTree ID="S"/>', tree("<A/>") + GOAL),
    "'_autoremap' takes true or false": file('<SubTree ID="S" _autoremap="yes"/>', tree("<A/>")),
    "only one <TreeNodesModel>": file("<A/>", model("") * 2),
    "the port has no name": file("<A/>", model('<SubTree ID="S"><input_port/></SubTree>')),
    "Did you mean 'goal'": file('<A goall="x"/>', model('<Action ID="A"><input_port name="goal"/></Action>')),
    "'Sleep' has the name of a node": file("<A/>", tree("<A/>", "Sleep")),
    "'S' is the name of a tree": file("<S/>", tree("<A/>")),
    "'S' is a subtree": file("<S/>", tree("<A/>") + model('<SubTree ID="S"/>')),
    "needs an ID": f'<root BTCPP_format="4"><BehaviorTree><A/></BehaviorTree>{model("")}</root>',
    "inside another": file(f"<Sequence>{tree('<A/>')}</Sequence>"),
    "'Inverter' has 2 child nodes": file("<A/>", tree("<Inverter><A/><A/></Inverter>")),
    "the action 'A' has 1 child": file("<A><A/></A>", model('<Action ID="A"/>')),
    "'_post' is empty": file('<A _post=""/>'),
    "has a dot": file('<A _skipIf="pose.x > 3"/>'),
    "Use two keys": file('<Repeat num_cycles="{n}"><Timeout msec="{n}"><A/></Timeout></Repeat>'),
    "'n' is a text here": file(
        '<Repeat num_cycles="{n}"><Switch2 variable="{n}"><A/><A/><A/></Switch2></Repeat>'
    ),
    "must come first": '<!-- Licence. --><?xml version="1.0"?>' + file("<A/>"),
    "text after </root>": file("<A/>") + "end",
}
THROWING = {
    "needs 'num_cycles'": file("<Repeat><A/></Repeat>"),
    "needs 'value'": file('<SetBlackboard output_key="a"/>'),
    "'IfThenElse' has 1 child": file("<IfThenElse><A/></IfThenElse>"),
    "there are 1 children": file('<Parallel failure_count="2"><A/></Parallel>'),
    "takes a status": file('<Precondition if="false" else="failure"><A/></Precondition>'),
    "2 is no truth value": file('<A _while="true && 2"/>'),
    "loud == 'true'": called('loud="true"', "!loud"),
    "'far' is text": called('range="far"', "range > 2"),
    "'fast' is text": called('speed="fast"', "step := speed * 2; true"),
    "'ammo' is private": called("", "left := ammo - 1; true"),
    "there are 2 children": file('<Parallel success_count="3rd"><A/><A/></Parallel>'),
    "not 'IDLE'": file('<Precondition if="false" else="IDLE"><A/></Precondition>'),
    "'hp' is private": called("", "hp > 2"),
    "'ok' is private to the subtree 'T'": file(
        '<SubTree ID="T"/>', tree('<SubTree ID="S" go="{ok}"/>', "T") + tree('<A _while="go"/>')
    ),
    "'n' is private": file('<SubTree ID="S"/>', tree('<Repeat num_cycles="{n}"><A/></Repeat>')),
    "the call passes 'many'": file('<SubTree ID="S" n="many"/>', tree('<Sleep msec="{n}"/>')),
    "'=' is text": called('hp="="', "hp > 0"),
    "'${hp}' is text": called('hp="${hp}"', "hp > 0"),
    "takes whole numbers": file('<A _skipIf="1.5 &amp; 1"/>'),
    "joins two numbers": file('<Script code="a := 2 .. 3"/>'),
    "gives a text": called('n="1"', "n .. 'st'"),
    "'many' is text": called('n="many"', "2 * 3 == n"),
}
RUNNING = [
    file('<A _while="true && 0.5"/>'),
    file('<A _while="(2.0 &amp; 2) == 2"/>'),
    called('n="1"', "(n .. 0) > 9"),
    file('<Repeat num_cycles="3 times" _note="x"><A/></Repeat>'),
    file('<Script code=""/>'),
    file(f"<ReactiveSequence>{ASYNC.replace('Sequence', 'Fallback') * 2}</ReactiveSequence>"),
    file('<ReactiveFallback><Action ID="A"/></ReactiveFallback>'),
    file('<SubTree ID="S" _autoremap="true"/>', tree("<A/>") + GOAL),
    file("<A/>", tree('<Repeat typo="1"><SubTree ID="Lost" _while="("/></Repeat>')),
    file("<A/>", tree('<SubTree ID="S"/>')),
    file("<A/>") + "<root/>",
    file('<SubTree ID="S"/>', tree('<Sequence><Script code="n := 1"/><A _while="n > 0"/></Sequence>')),
    called('loud="true" n="2"', "loud == true && n > 1"),
]


def findings_in(folder, text, **options):
    document = load_text(folder, text, **options)
    unknown = (finding for own in document.trees for finding in unknown_nodes(own, document))
    return [*in_source(document), *unknown]


@pytest.mark.parametrize("words", REFUSED | THROWING)
def test_what_the_engine_refuses_or_throws_on_is_an_error(tmp_path, words):
    text, kind = (REFUSED[words], "does-not-load") if words in REFUSED else (THROWING[words], "throws")
    errors = [finding for finding in findings_in(tmp_path, text) if finding.is_fault]
    assert [finding.kind for finding in errors if words in finding.message] == [kind]
    assert in_engine(text) == kind


@pytest.mark.parametrize("text", RUNNING)
def test_what_the_engine_runs_has_no_error(tmp_path, text):
    assert [finding for finding in findings_in(tmp_path, text) if finding.is_fault] == []
    assert in_engine(text) is None


@pytest.mark.parametrize(
    ("version", "text"),
    [
        ("4.10", file('<SubTree ID="Go Home"/>', tree("<A/>", "Go Home"))),
        ("4.10", file("<A/>", tree("<A/>", "Root"))),
        ("4.10", file("<Sequence>" + '<SubTree ID="S" name="leg"/>' * 2 + "</Sequence>", tree("<A/>"))),
        ("4.10", file('<Script code="énergie := 3"/>')),
        ("4.8", file("<TryCatch><A/><A/></TryCatch>")),
        ("4.8", called('n="1"', "n + 1 == 2")),
        ("4.8 and 4.10", file('<ReactiveSequence><Action ID="A"/></ReactiveSequence>', attributes="")),
        ("3.8", file('<A _note="x"/>', attributes="")),
    ],
)
def test_what_only_some_versions_refuse_is_a_warning_that_names_them(tmp_path, version, text):
    [finding] = findings_in(tmp_path, text)
    assert (finding.kind, finding.severity) == ("engine-version", "warning")
    assert f"BehaviorTree.CPP {version}:" in finding.message
    assert (in_engine(text) is None) == ("4.8" not in version)
    assert load_text(tmp_path, text).tree.name == "M"


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("the spaces in { hp }", called('hp="{ hp }"', "hp > 0")),
        ("the spaces in {n }", file('<Repeat num_cycles="{n }"><A/></Repeat>')),
        ("gives a text", file("""<Script code="hp := 1; low := hp + 'a' > 1"/>""")),
        ("test is skipped", file('<IfThenElse><A _skipIf="true"/><A/></IfThenElse>')),
        ("test is skipped", file('<IfThenElse><SubTree ID="S"/><A/></IfThenElse>', tree('<A _while="0"/>'))),
        (
            "test is skipped",
            file(
                '<WhileDoElse><Precondition if="0" else="SKIPPED"><A/></Precondition><A/><A/></WhileDoElse>'
            ),
        ),
    ],
)
def test_a_throw_that_depends_on_the_blackboard_is_a_warning(tmp_path, words, text):
    [finding] = findings_in(tmp_path, text)
    assert (finding.kind, finding.severity) == ("throws", "warning")
    assert words in finding.message
    assert in_engine(text) == "throws"


def test_format_3_points_to_a_key_with_a_dollar_too(tmp_path):
    def tree_with(pointer):
        test = f'value_A="{pointer % "x"}" value_B="0" return_on_mismatch="FAILURE"'
        inside = tree(f'<BlackboardCheckInt {test}><A to="{pointer % "x"}"/></BlackboardCheckInt>')
        body = f'<Repeat num_cycles="{pointer % "n"}"><SubTreePlus ID="S" x="{pointer % "hp"}"/></Repeat>'
        assert findings_in(tmp_path, file(body, inside, attributes="")) == []
        return [(node.ports, node.tests()) for _, node in load_tree(tmp_path / "tree.xml").tree.root.walk()]

    assert tree_with("${%s}") == tree_with("{%s}")


def test_format_3_has_no_scripts(tmp_path):
    findings = findings_in(tmp_path, file('<Sequence _while="x"><Script code="a := 1"/></Sequence>'), btcpp=3)
    assert [(finding.kind, finding.severity) for finding in findings] == [("does-not-load", "error")] * 2


def test_a_file_for_py_trees_that_claims_a_format_is_warned_of(tmp_path):
    text = file('<Sequence memory="false"><A/></Sequence>')
    assert [finding.kind for finding in findings_in(tmp_path, text)] == ["engine-version"]
    assert in_engine(text) == "does-not-load"


def test_a_bad_tree_that_nothing_calls_leaves_the_main_one_usable(tmp_path):
    text = file("<A/>", tree('<A _while="("/>'))
    assert [finding.kind for finding in findings_in(tmp_path, text)] == ["does-not-load", "not-checked"]
    assert load_text(tmp_path, text).tree.root.type == "A"


def test_an_outdated_model_gives_one_warning_for_each_port(tmp_path):
    body = '<Sequence><A to="x" speed="1"/>\n<A speed="2"/></Sequence>'
    findings = findings_in(tmp_path, file(body, model('<Action ID="A"><input_port name="goal"/></Action>')))
    assert [(finding.location.line, finding.severity) for finding in findings] == [(1, "warning")] * 2


def test_a_refused_file_that_has_a_meaning_is_usable_with_a_note(tmp_path):
    document = load_text(tmp_path, REFUSED["Write SequenceWithMemory"])
    assert document.tree.root.type == "SequenceStar"


def test_nav2s_own_trees_have_no_error():
    folder = outside("data/real-trees/ros-navigation__navigation2")
    documents = []
    for path in folder.rglob("*.xml"):
        try:
            documents.append(load_tree(path, models=folder.rglob("nav2_tree_nodes.xml")))
        except InputError as error:
            assert "holds no tree" in error.message
    assert len(documents) > 20
    assert [defect for document in documents for defect in document.defects if defect.is_error] == []
