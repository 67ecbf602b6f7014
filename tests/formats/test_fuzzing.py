"""Whatever a reader is given, it answers with a result or an InputError. FUZZ_EXAMPLES sets the effort."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from py_trees import behaviours, composites, decorators

from btopt.errors import InputError, Location
from btopt.expressions.parser import parse_rule, parse_script
from btopt.expressions.printer import to_text
from btopt.formats.conversion import as_python
from btopt.formats.document import LoadOptions
from btopt.formats.load import load_tree
from btopt.formats.python.grafting import graft
from btopt.formats.python.overlay import parse_overlay
from btopt.formats.xml.document import XmlDocument
from tests.support.xml_trees import random_rewrite

fuzzing = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)), deadline=None, derandomize=True)
XML = """<root BTCPP_format="4" main_tree_to_execute="M"> <BehaviorTree ID="M"> <Fallback> <!--c-->
 <Action ID="A" _while="a<1" />
 <SubTree ID="S" x="{y}" /> <Repeat num_cycles="2" > <B/> </Repeat> </Fallback> </BehaviorTree>
 <BehaviorTree ID="S"> <Sequence> <ScriptCondition code="x" /> <C/> </Sequence> </BehaviorTree> </root>"""
XML_PIECES = [
    *XML.split(" "),
    *"<>&\"'=/\0\r",
    "<![CDATA[",
    "<?",
    "&#0;",
    "&#xD800;",
    'memory="false"',
    "<Guard/>",
]
XML_PIECES += [
    '<include path="\0"/>',
    "<SubTree/>",
    "<BehaviorTree/>",
    "<Switch2/>",
    "<TreeNodesModel/>",
    "<Action/>",
]
TOKENS = [*"abx01.'\"()!-~?:;<>=+*/&|^@ ", "&&", "||", "==", "..", "true", "0x", "1e9", "min(", " in ", ","]
JSON = st.recursive(
    st.sampled_from(
        [None, True, 1, "", "/", "/0", "/1/0", "Guard", "Retry", "Parallel", "EternalGuard", "x > 1"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["node", "new", "test", "children", "ports", "memory", "name"]), inner
        )
    ),
    max_leaves=8,
)


@fuzzing
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 2), st.sampled_from(XML_PIECES)), max_size=3))
def test_xml_that_is_read_is_written_back_unchanged(edits):
    words, path = XML.split(" "), Path("tree.xml")
    for index, removed, piece in edits:
        words[index % len(words) : index % len(words) + removed] = [piece]
    content = " ".join(words).encode()
    try:
        document = XmlDocument(path, LoadOptions(), {path: content})
        assert all(defect.location.line for defect in document.defects)
        tree = document.tree
    except InputError:
        assert edits
        return
    assert document.rewritten(tree.root).xml == content
    document.rewritten(random_rewrite(tree, random.Random(0), 3, document.takes_scripts))
    with suppress(InputError):  # Not every node has an equivalent in py_trees.
        compile(as_python(document), "tree.py", "exec")


@fuzzing
@given(st.lists(st.sampled_from(TOKENS), max_size=8).map("".join))
def test_a_script_that_is_read_is_printed_so_that_it_reads_the_same(text):
    with suppress(InputError):
        parse_rule(text)
    try:
        value = parse_script(text).value
    except InputError:
        return
    assert parse_script(to_text(value)).value == value


def build():
    return composites.Selector(
        "root", False, [behaviours.Failure("a"), decorators.Retry("r", behaviours.Success("b"), 2)]
    )


OVERLAY = json.loads(load_tree(build).files(Path())[Path("overlay.json")])


@fuzzing
@given(st.sampled_from(["tree", "original"]), JSON, st.sampled_from([{}, {"node": "/"}, {"node": "/1"}]))
def test_an_overlay_is_applied_or_leaves_the_tree_alone(key, value, base):
    root, text = build(), json.dumps(OVERLAY | {key: base | value if isinstance(value, dict) else value})
    try:
        graft(
            root, lambda original: parse_overlay(text, original, Location("overlay.json")), lambda: {"x": 1}
        )
    except InputError:
        assert load_tree(root).tree == load_tree(build).tree
    else:
        root.tick_once()
