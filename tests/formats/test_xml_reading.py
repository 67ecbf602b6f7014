import subprocess
import sys
from dataclasses import replace

import pytest

from btopt.errors import InputError
from btopt.expressions.printer import to_text
from btopt.formats.load import load_tree
from btopt.tree.nodes import Engine, Kind
from tests.support.xml_trees import in_root, load_text, reversed_at, script, text_of

TWO_TREES = """<root BTCPP_format="4" {}>
  <BehaviorTree ID="A"><Rest/></BehaviorTree>
  <BehaviorTree ID="B"><Fallback><Fight/><SubTree ID="A"/></Fallback></BehaviorTree>
</root>"""


def root_of(folder, body, **options):
    return load_text(folder, in_root(body), **options).tree.root


def test_raw_operators_and_dashes_in_comments_are_read(tmp_path):
    root = root_of(
        tmp_path, '<!-- a -- b --><Precondition if="hp<30 && seen" else="FAILURE"><Flee/></Precondition>'
    )
    assert (root.test, root.ports) == (script("hp < 30 && seen"), (("else", "FAILURE"),))


def test_a_file_reads_alike_however_it_was_saved(tmp_path):
    text = in_root(
        '\n<Sequence name="巡逻 &amp; &#65;">\n<ScriptCondition code="dx>-1 \\\n&& a"/>\n</Sequence>'
    )
    saved = load_text(tmp_path, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), "saved.xml").tree
    assert saved == load_text(tmp_path, text).tree
    assert saved.root.name == "巡逻 & A"
    assert to_text(saved.root.children[0].test) == "dx > -1 && a"
    assert saved.root.children[0].location.line == 3


def test_the_main_tree_is_the_named_one_or_the_users_choice(tmp_path):
    assert load_text(tmp_path, TWO_TREES.format('main_tree_to_execute="B"')).tree.name == "B"
    document = load_text(tmp_path, TWO_TREES.format(""))
    assert (document.main, [tree.name for tree in document.trees], document.node_count) == (
        None,
        ["A", "B"],
        4,
    )
    with pytest.raises(InputError, match=r"several trees.*tree\.xml:B"):
        _ = document.tree
    assert load_tree(f"{document.path}:A").tree.root.type == "Rest"
    with pytest.raises(InputError, match=r"no tree 'b'\. Did you mean 'B'"):
        load_tree(document.path, main="b")


def test_kinds_come_from_tags_models_and_the_user_and_are_never_guessed(tmp_path):
    body = '<TakeTurns><IsNear/><Condition ID="Seen"/><Spin/><Shoot/></TakeTurns>'
    kinds = [node.kind for _, node in root_of(tmp_path, body).walk()]
    assert kinds == [Kind.UNKNOWN, Kind.LEAF, Kind.CONDITION, Kind.LEAF, Kind.LEAF]
    (tmp_path / "m.xml").write_text('<root><TreeNodesModel><Action ID="Spin"/></TreeNodesModel></root>')
    root = root_of(
        tmp_path, body, kinds={"TakeTurns": "selector", "Seen": "action"}, models=[tmp_path / "m.xml"]
    )
    assert [node.kind for _, node in root.walk()] == [
        Kind.SELECTOR,
        Kind.LEAF,
        Kind.ACTION,
        Kind.ACTION,
        Kind.LEAF,
    ]
    with pytest.raises(InputError, match="Did you mean 'action'"):
        root_of(tmp_path, body, kinds={"Spin": "acton"})


def test_guard_attributes_keep_their_forms(tmp_path):
    root = root_of(tmp_path, '<Run _while="ok" _failureIf="!ok" _onSuccess="n += 1"/>')
    assert root.guards == (("_failureIf", script("!ok")), ("_while", script("ok")))
    assert root.writes == ("n",)


def test_a_condition_that_assigns_has_no_test(tmp_path):
    root = root_of(tmp_path, '<ScriptCondition code="n := 1; n > 0"/>')
    assert (root.test, root.port("code"), root.writes) == (None, "n := 1; n > 0", ("n",))


def test_scripts_that_depend_on_the_version_are_listed(tmp_path):
    body = '<Sequence _while="a && b">\n<ScriptCondition code="hp - 2 - 1 == 2"/></Sequence>'
    [defect] = load_text(tmp_path, in_root(body)).defects
    assert (defect.kind, defect.location.line) == ("ambiguous-script", 2)
    assert '"hp - 2 - 1 == 2"' in defect.message


@pytest.mark.parametrize(
    ("ports", "meaning", "variable"),
    [
        ("", "S/x > y", "{S/x}"),
        ('_autoremap="true"', "x > y", "{x}"),
        ('x="{hp}"', "hp > y", "{hp}"),
        ('x="{=}"', "x > y", "{x}"),
        ('x="3" _autoremap="true"', "3 > y", "3"),
    ],
)
def test_subtree_scripts_use_the_roots_names(tmp_path, ports, meaning, variable):
    text = f"""<root main_tree_to_execute="M"><BehaviorTree ID="M"><SubTree ID="S" {ports}/></BehaviorTree>
    <BehaviorTree ID="S"><Switch2 variable="{{x}}" _while="x > @y"><A/><B/><C/></Switch2>
    </BehaviorTree></root>"""
    switch = load_text(tmp_path, text).tree.root.children[0]
    assert (to_text(switch.guards[0][1]), switch.port("variable")) == (meaning, variable)


def test_format_3_is_read_with_format_4s_names(tmp_path):
    body = """<SequenceStar><RetryUntilSuccesful num_attempts="2">
    <Parallel success_threshold="1"><A/></Parallel></RetryUntilSuccesful></SequenceStar>"""
    document = load_text(tmp_path, in_root(body, ""))
    nodes = [node for _, node in document.tree.root.walk()]
    assert [node.builtin for node in nodes] == ["SequenceStar", "RetryUntilSuccessful", "Parallel", ""]
    assert (nodes[2].ports, document.takes_scripts) == ((("success_count", "1"),), False)


def test_py_trees_dialect_has_py_trees_meaning(tmp_path):
    body = """<selector memory="1">
    <Parallel _skipIf="x"><A/></Parallel><Fallback><Guard code="a"/></Fallback></selector>"""
    tree = load_text(tmp_path, in_root(body, 'main_tree_to_execute="M"')).tree
    parallel, fallback = tree.root.children
    assert (tree.engine, tree.root.builtin, tree.root.memory) == (Engine.PY_TREES, "Selector", False)
    assert (parallel.port("policy"), parallel.guards) == ("SuccessOnOne", ())
    assert (fallback.memory, fallback.children[0].test) == (True, script("a"))


def test_what_is_missing_does_not_stop_reading(tmp_path):
    text = in_root('<Fallback><SubTree ID="FromGame"/><Rest/></Fallback>').replace(
        ">", '><include path="no.xml"/>', 1
    )
    document = load_text(tmp_path, text)
    call = document.tree.root.children[0]
    assert (call.kind, call.type, call.children) == (Kind.SUBTREE, "FromGame", ())
    assert [path for _, path in document.missing_includes] == ["no.xml"]


def test_a_tree_that_the_engine_refuses_can_be_shown_but_not_used(tmp_path):
    document = load_text(tmp_path, in_root('<Inverter>\n<A/><ScriptCondition code="hp = = 1"/></Inverter>'))
    assert (len(document.main.root.children), len(document.faults)) == (2, 2)
    assert "tree.xml:2: expected a value" in str(document.faults[1])
    with pytest.raises(InputError, match=r"tree\.xml:1: 'Inverter' has 2 child nodes"):
        _ = document.tree


def doubling(levels):
    trees = "".join(
        f'<BehaviorTree ID="T{i}"><Sequence>' + f'<SubTree ID="T{i + 1}"/>' * 2 + "</Sequence></BehaviorTree>"
        for i in range(levels)
    )
    return f'<root main_tree_to_execute="T0">{trees}</root>'


BOMB = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
REFUSED = {
    "holds no XML": "",
    "holds no tree": "<root><TreeNodesModel/></root>",
    "not <root>": "<html/>",
    ":2: found </BehaviorTree> while <A>": in_root("<A>\n"),
    "straight quotes": in_root("<A x=“1”/>"),
    "given twice": in_root('<A x="1" x="2"/>'),
    "'<!--' is never closed": in_root("<!-- <A/>"),
    "entities are never expanded": '<!DOCTYPE r [<!ENTITY x SYSTEM "secret.txt">]>' + in_root('<A x="&x;"/>'),
    ":1: entities are never": f"<!DOCTYPE r [{BOMB}]>" + in_root('<A x="&e12;"/>'),
    "call each other: M -> M": in_root('<SubTree ID="M"/>'),
    r"include each other: tree\.xml -> tree\.xml": '<root><include path="tree.xml"/></root>',
    "nodes nest over the limit": in_root("<Inverter>" * 200 + "<A/>" + "</Inverter>" * 200),
    "subtrees nest over the limit": doubling(2000),
    "expanded, the tree is over the limit": doubling(40),
    "limit of 100,000 tags": "<a/>" * 500_000,
    "not UTF-8": in_root("<!-- é --><A/>").encode("latin-1"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_files_are_refused_with_their_cause(tmp_path, message):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, REFUSED[message])


def test_a_longer_cycle_of_includes_is_named(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.xml").write_text('<root><include path="b.xml"/></root>')
    (tmp_path / "parts/b.xml").write_text('<root><include path="../tree.xml"/></root>')
    with pytest.raises(InputError, match=r"tree\.xml -> \S*a\.xml -> \S*b\.xml -> \S*tree\.xml"):
        load_text(tmp_path, '<root><include path="parts/a.xml"/></root>')


def test_an_external_dtd_is_not_read(tmp_path):
    (tmp_path / "own.dtd").write_text('<!ENTITY x "from the DTD">')
    text = '<!DOCTYPE root SYSTEM "own.dtd">' + in_root('<A name="&x;"/>')
    assert load_text(tmp_path, text).tree.root.name == "&x;"


def test_reading_xml_does_not_import_py_trees(tmp_path):
    path = load_text(tmp_path, in_root("<A/>")).path
    code = "import sys; from btopt.formats.load import load_tree; load_tree(sys.argv[1]); print(*sys.modules)"
    assert "py_trees" not in subprocess.check_output([sys.executable, "-c", code, path], text=True).split()


def with_subtree(body, subtree, attributes='BTCPP_format="4"', rest=""):
    parts = f'<BehaviorTree ID="S">{subtree}</BehaviorTree>{rest}</root>'
    return in_root(body, f'{attributes} main_tree_to_execute="M"').replace("</root>", parts)


def signatures(document, node_type):
    return [node.signature for _, node in document.tree.root.walk() if node.type == node_type]


def test_each_call_of_a_subtree_gives_its_leaves_their_own_ports(tmp_path):
    calls = ('goal="{door}"', 'goal="dock"', '_autoremap="true"', 'goal="1.50"')
    body = "<Sequence>" + "".join(f'<SubTree ID="S" {ports}/>' for ports in calls) + "</Sequence>"
    text = with_subtree(body, '<Go to="{goal}" via="{path}"/>')
    document = load_text(tmp_path, text)
    assert signatures(document, "Go") == [
        "Go(to={door}, via={S[goal=door]/path})",
        "Go(to=dock, via={S[goal='dock']/path})",
        "Go(to={goal}, via={path})",
        "Go(to=1.50, via={S[goal='1.50']/path})",
    ]
    assert document.tree.root.at((0, 0)).written_ports == (("to", "{goal}"), ("via", "{path}"))
    assert text_of(document.rewritten(document.tree.root)) == text


def test_ports_are_resolved_through_nested_calls_and_defaults(tmp_path):
    rest = """<BehaviorTree ID="T"><Repeat num_cycles="{n}"><Go to="{there}"/></Repeat></BehaviorTree>
    <TreeNodesModel><Action ID="Go"><input_port name="to"/><input_port name="from" default="{here}"/></Action>
    <SubTree ID="T"><input_port name="n" default="2"/></SubTree></TreeNodesModel>"""
    inner = '<SubTree ID="T" there="{goal}" here="{@home}"/>'
    document = load_text(tmp_path, with_subtree('<SubTree ID="S" goal="{door}"/>', inner, rest=rest))
    assert signatures(document, "Go") == ["Go(from={home}, to={door})"]
    assert signatures(document, "Repeat") == ["Repeat(num_cycles=2)"]


def test_py_trees_calls_resolve_ports_and_leave_guards_at_the_root(tmp_path):
    body = '<Selector memory="false"><SubTree ID="S" goal="{door}"/><SubTree ID="S" goal="dock"/></Selector>'
    inner = '<Sequence><Guard code="goal"/><Go to="{goal}"/></Sequence>'
    document = load_text(tmp_path, with_subtree(body, inner, ""))
    assert signatures(document, "Go") == ["Go(to={door})", "Go(to=dock)"]
    assert document.tree.root.at((1, 0, 0)).test == script("goal")


def test_a_changed_port_of_a_call_is_not_undone_inside_it(tmp_path):
    text = with_subtree('<SubTree ID="S" speed="1"/>', '<Go speed="{speed}"/>')
    document = load_text(tmp_path, text)
    changed = document.rewritten(replace(document.tree.root, kind=Kind.ACTION, ports=(("speed", "2"),)))
    assert text_of(changed) == text.replace('speed="1"', 'speed="2"')


def test_a_clone_keeps_the_names_of_its_private_keys(tmp_path):
    body = '<Sequence><SubTree ID="S"/><SubTree ID="S"/></Sequence>'
    document = load_text(tmp_path, with_subtree(body, '<Fallback><Go via="{path}"/><Rest/></Fallback>'))
    changed = document.rewritten(reversed_at(document.tree.root, (1, 0)))
    assert [call.type for call in changed.tree.root.children] == ["S", "S_2"]
    assert signatures(changed, "Go") == ["Go(via={S/path})"] * 2


def test_output_ports_are_writes_and_end_a_constant(tmp_path):
    model = """<TreeNodesModel><Action ID="Look"><input_port name="at"/><output_port name="seen"/>
    <inout_port name="count"/></Action></TreeNodesModel>"""
    inner = '<Look at="{target}" seen="{found}" count="{n}" _while="n == 0"/>'
    body = '<SubTree ID="S" target="{door}" found="{foe}" n="0"/>'
    look = load_text(tmp_path, with_subtree(body, inner, rest=model)).tree.root.children[0]
    counter = "S[found=foe,n='0',target=door]/n"
    assert (look.writes, look.inputs) == (("foe", counter), ("door", counter))
    assert to_text(look.guards[0][1]) == f"{counter} == 0"


@pytest.mark.parametrize(
    ("ports", "code", "meaning"),
    [
        ('x="2"', "x == '2'", "'2' == '2'"),
        ('x="10" y="9"', "x < y", "'10' < '9'"),
        ('x="2"', "@hp > x", "hp > 2"),
        ('x="{foe}"', "x == CLOSE || kFar != x", "foe == CLOSE || kFar != foe"),
        ('x="{x}"', "x == limit", "x == S/limit"),
        ('x="{x}"', "x == HP && HP > 3", "x == S/HP && S/HP > 3"),
    ],
)
def test_constants_are_texts_and_enum_members_are_no_keys(tmp_path, ports, code, meaning):
    text = with_subtree(f'<SubTree ID="S" {ports}/>', f'<ScriptCondition code="{code}"/>')
    assert to_text(load_text(tmp_path, text).tree.root.children[0].test) == meaning


@pytest.mark.parametrize(
    ("version", "call", "port"),
    [
        ("3", '<SubTree ID="S" job="task"/>', "{task}"),
        ("3", '<SubTree ID="S"/>', "{S/job}"),
        ("3", '<SubTree ID="S" __autoremap="true"/>', "{S/job}"),
        ("3", '<SubTreePlus ID="S" job="task"/>', "task"),
        ("3", '<SubTreePlus ID="S" job="{task}"/>', "{task}"),
        ("", '<SubTreePlus ID="S" __autoremap="1"/>', "{job}"),
        ("", '<SubTree ID="S" __shared_blackboard="true" job="task"/>', "{job}"),
        ("4", '<SubTree ID="S" __shared_blackboard="true"/>', "{S/job}"),
        ("", '<SubTree ID="S" job="task"/>', "task"),
        ("", '<SubTree ID="S" job="job"/>', "{job}"),
        ("", '<SubTree ID="S" job="{task}"/>', "{task}"),
        ("", '<Sequence><Pick out="{task}"/><SubTree ID="S" job="task"/></Sequence>', "{task}"),
    ],
)
def test_each_format_remaps_in_its_own_way(tmp_path, version, call, port):
    text = with_subtree(call, '<Do what="{job}"/>', version and f'BTCPP_format="{version}"')
    assert signatures(load_text(tmp_path, text), "Do") == [f"Do(what={port})"]


def test_a_port_that_decides_a_branch_is_not_guessed_without_a_format(tmp_path):
    switch = '<Switch2 variable="{job}" case_1="greet" case_2="dock"><A/><B/><C/></Switch2>'
    text = with_subtree('<SubTree ID="S" job="task"/>', switch, "")
    with pytest.raises(InputError, match=r"key in BehaviorTree\.CPP 3 and a text in 4.*--btcpp"):
        _ = load_text(tmp_path, text).tree
    read = [load_text(tmp_path, text, btcpp=version).tree.root.children[0] for version in (3, 4)]
    assert [node.port("variable") for node in read] == ["{task}", "task"]
    document = load_text(tmp_path, text.replace('"task"', '"dock"'))
    assert document.tree.root.children[0].port("variable") == "dock"
    assert "is read as a text" in document.notes[0]


def test_a_blackboard_check_tests_the_callers_key(tmp_path):
    inner = (
        '<BlackboardCheckInt value_A="{n}" value_B="3" return_on_mismatch="FAILURE"><A/></BlackboardCheckInt>'
    )
    document = load_text(tmp_path, with_subtree('<SubTree ID="S" n="ammo"/>', inner, ""))
    assert document.tree.root.children[0].tests() == [script("ammo == 3")]


@pytest.mark.parametrize(
    ("attributes", "body", "btcpp", "takes_scripts"),
    [
        ("", "<Fallback><A/><B/></Fallback>", None, False),
        ("", '<RunOnce><Sleep msec="5"/></RunOnce>', None, False),
        ("", '<Script file="go.sh"/>', None, False),
        ("", "<A/>", 4, True),
        ("", '<A _skipIf="x"/>', None, True),
        ("", "<SequenceWithMemory><A/></SequenceWithMemory>", None, True),
        ("", '<Parallel success_count="1"><A/></Parallel>', None, True),
        ('BTCPP_format="3"', "<A/>", None, False),
        ('BTCPP_format="4"', "<A/>", 3, False),
    ],
)
def test_scripts_need_a_word_for_format_4(tmp_path, attributes, body, btcpp, takes_scripts):
    document = load_text(tmp_path, in_root(body, attributes), btcpp=btcpp)
    assert document.takes_scripts == document.rewritten(document.tree.root).takes_scripts == takes_scripts


def test_an_include_can_give_the_format(tmp_path):
    (tmp_path / "part.xml").write_text('<root BTCPP_format="4"/>')
    assert load_text(
        tmp_path, in_root("<A/>", "").replace(">", '><include path="part.xml"/>', 1)
    ).takes_scripts


@pytest.mark.parametrize(("version", "leaf"), [(3, "First"), (4, "Last")])
def test_a_repeated_tree_id_means_what_the_version_makes_of_it(tmp_path, version, leaf):
    text = with_subtree('<SubTree ID="S"/>', "<First/>", "", '<BehaviorTree ID="S"><Last/></BehaviorTree>')
    assert load_text(tmp_path, text, btcpp=version).tree.root.children[0].type == leaf


def test_a_users_node_may_have_the_name_of_one_that_their_engine_lacks(tmp_path):
    body = """<Sequence><BlackboardCheckBool value_A="{a}"/><RoundRobin/>
    <RateController><A/></RateController></Sequence>"""
    nodes = root_of(tmp_path, body, kinds={"RateController": "own"}).children
    assert [(node.kind, node.builtin) for node in nodes] == [(Kind.LEAF, "")] * 2 + [(Kind.UNKNOWN, "")]


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("run.btlog", b"\x01\x02", "a Groot2 log"),
        ("run.xml", b"BTCPP4-FileLogger2\x01\x10\0\0\0" + in_root("<A/>").encode(), "a Groot2 log"),
        ("run.log", b"SQLite format 3\0\x10\0 CREATE TABLE Transitions (timestamp)", "a Groot2 log"),
        ("run.fbl", b"\x80\x01\0\0", "a Groot log"),
        ("ai.txt", b'[gd_resource type="BehaviorTree" load_steps=4 format=3]', "a LimboAI tree for Godot"),
        (
            "npc.tscn",
            b'[gd_scene format=3]\n[ext_resource path="res://addons/beehave/a.gd"]',
            "a Beehave tree",
        ),
        ("ai.py", b"RSRC\0\0\0\0", "a Godot scene or resource"),
        ("npc.prefab", b"%YAML 1.1\n%TAG !u! tag:unity3d.com,2011:\n", "a Unity asset"),
        (
            "ai.asset",
            b"%YAML 1.1\n  type: {class: BehaviorGraph, ns: Unity.Behavior}",
            "a Unity Behavior graph",
        ),
        (
            "ai.json",
            b'\xef\xbb\xbf{"EntryTask": {"Type": "BehaviorDesigner.Runtime"}}',
            "a Behavior Designer",
        ),
        (
            "ai.xml",
            b'<?xml version="1.0"?><BehaviorSource><EntryTask/></BehaviorSource>',
            "a Behavior Designer",
        ),
        ("BT_Enemy.bin", b"\xc1\x83\x2a\x9e\xf8\xff", "an Unreal Engine asset"),
    ],
)
def test_other_tools_files_are_named(tmp_path, name, content, what):
    with pytest.raises(InputError, match=rf"{name}: is {what}.* (XML|CSV)"):
        load_text(tmp_path, content, name)


def test_a_tree_is_read_whatever_its_suffix_and_comments(tmp_path):
    assert (
        load_text(tmp_path, in_root("<!-- From BehaviorDesigner. --><A/>"), "a.asset").tree.root.type == "A"
    )


def test_round_robin_wraps_around_unless_the_file_may_be_for_the_newest_nav2(tmp_path):
    body = "<RoundRobin><A/><B/></RoundRobin>"
    (tmp_path / "m.xml").write_text(
        '<root><TreeNodesModel><Control ID="RoundRobin"/></TreeNodesModel></root>'
    )
    assert load_text(tmp_path, in_root(body, "")).tree.root.setting("wrap_around") == "true"
    assert root_of(tmp_path, body, models=[tmp_path / "m.xml"]).setting("wrap_around") == "true"
    document = load_text(tmp_path, in_root(body), kinds={"RoundRobin": "selector"})
    assert (document.tree.root.kind, document.tree.root.setting("wrap_around")) == (Kind.CONDITIONAL, "false")
    assert ["not as a selector" in document.notes[0], "--model" in document.notes[1]] == [True, True]


def test_py_trees_own_decorators_write_their_keys(tmp_path):
    body = '<StatusToBlackboard variable_name="seen"><Look/></StatusToBlackboard>'
    assert load_text(tmp_path, in_root(body, "")).tree.root.writes == ("seen",)
