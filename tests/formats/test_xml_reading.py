import subprocess
import sys

import pytest

from btopt.errors import InputError
from btopt.expressions.printer import to_text
from btopt.formats.load import load_tree
from btopt.tree.nodes import Engine, Kind
from tests.support.xml_trees import in_root, load_text, script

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
    with pytest.raises(InputError, match=r"tree\.xml:2: expected a value"):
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
