import enum
import operator
from dataclasses import replace

import pytest
from py_trees import behaviours, composites, decorators, trees
from py_trees.common import ComparisonExpression, OneShotPolicy, ParallelPolicy, Status

from btopt.errors import InputError
from btopt.files import write_files
from btopt.formats.load import load_tree
from btopt.tree.nodes import Kind
from tests.support.xml_trees import load_text, reversed_at, script

NPC = """
import py_trees
from py_trees.common import Status

class Act(py_trees.behaviour.Behaviour):
    def update(self):
        return Status.SUCCESS

def make(label="root"):
    print("building")
    return py_trees.composites.Selector(label, False, [Act("a"), Act("b")])
"""
GAME = """
class Arena:
    def reset(self, seed): return make()
    def observe(self): return {}
    def step(self): return 0, True
"""


class Enemy(enum.Enum):
    NEAR = 1


def checking(variable, function, value):
    return behaviours.CheckBlackboardVariableValue("check", ComparisonExpression(variable, value, function))


@pytest.mark.parametrize(
    ("variable", "function", "value", "code"),
    [
        ("/hp", operator.le, 3, "hp <= 3"),
        ("enemy.range", operator.is_, Enemy.NEAR, "enemy.range == 'NEAR'"),
        ("seen", operator.eq, True, "seen == true"),
        ("hp", operator.lt, lambda: 3, None),
        ("hp", lambda a, b: a < b, 3, None),
        ("hp", operator.lt, float("inf"), None),
        ("name", operator.lt, "m", None),
        ("/npc/hp", operator.lt, 3, None),
    ],
)
def test_a_blackboard_check_has_a_test_only_where_it_is_plain(variable, function, value, code):
    root = load_tree(checking(variable, function, value)).tree.root
    assert (root.kind, root.test) == (Kind.CHECK, code and script(code))


def test_checks_of_several_variables_are_read():
    checks = [ComparisonExpression("a", 1, operator.gt), ComparisonExpression("b", "x", operator.ne)]
    several = behaviours.CheckBlackboardVariableValues("several", checks, operator.or_)
    assert load_tree(trees.BehaviourTree(several)).tree.root.test == script("a > 1 || b != 'x'")
    if hasattr(behaviours, "CompareBlackboardVariables"):
        two = behaviours.CompareBlackboardVariables("two", "a", "b", operator.ge)
        assert load_tree(two).tree.root.test == script("a >= b")


def test_a_subclass_has_its_bases_meaning_unless_it_overrides_it():
    class Logged(composites.Selector):
        def initialise(self):
            pass

    class Shuffled(composites.Selector):
        def tick(self):
            yield self

    class Sulky(decorators.Inverter):
        def update(self):
            return Status.FAILURE

    waits = behaviours.WaitForBlackboardVariableValue("waits", ComparisonExpression("a", 1, operator.eq))
    root = load_tree(Logged("root", True, [Shuffled("s", False), Sulky("i", waits)])).tree.root
    assert [node.kind for _, node in root.walk()] == [Kind.SELECTOR, Kind.UNKNOWN, Kind.UNKNOWN, Kind.LEAF]
    assert (root.type, root.builtin, root.memory, root.location) == ("Logged", "Selector", True, None)
    assert root.children[1].location.file == __file__


def test_settings_become_ports():
    once = decorators.OneShot("once", behaviours.Success("s"), OneShotPolicy.ON_COMPLETION)
    children = [decorators.Retry("retry", behaviours.Running("r"), 3), once]
    root = load_tree(
        composites.Parallel("root", ParallelPolicy.SuccessOnSelected([once], False), children)
    ).tree.root
    assert root.signature == "Parallel(policy=SuccessOnSelected, selected=1, synchronise=false)"
    assert [child.signature for child in root.children] == [
        "Retry(num_failures=3)",
        "OneShot(policy=ON_COMPLETION)",
    ]


@pytest.mark.parametrize(
    ("ending", "name"), [("", ""), ("root = make()", ":root"), ("build = make", ""), (GAME, "")]
)
def test_the_written_module_builds_the_rewritten_tree(tmp_path, capsys, ending, name):
    (tmp_path / "npc.py").write_text(NPC + ending)
    document = load_tree(f"{tmp_path / 'npc.py'}{name}")
    for folder, names in ((tmp_path / "out", "ba"), (tmp_path / "again", "ab")):
        files = document.rewritten(reversed_at(document.tree.root)).files(folder)
        assert [path.name for path in files] == ["npc.py", "overlay.json"]
        write_files(files, document.inputs)
        document = load_tree(folder / "npc.py")
        root = document.build()
        root.tick_once()
        assert ([child.name for child in root.children], root.tip().name) == (list(names), names[0])
    assert capsys.readouterr().out == ""


def test_rewriting_leaves_the_users_objects_alone_until_they_are_built(tmp_path):
    root = composites.Selector("root", False, [behaviours.Success("a"), behaviours.Success("b")])
    document = load_tree(root)
    changed = document.rewritten(reversed_at(document.tree.root))
    changed = changed.rewritten(replace(changed.tree.root, memory=True))
    assert ([child.name for child in root.children], root.memory) == (["a", "b"], False)
    assert list(changed.files(tmp_path)) == [tmp_path / "overlay.json"]
    assert changed.build() is changed.build() is root
    assert ([child.name for child in root.children], root.memory) == (["b", "a"], True)


def test_each_file_imports_its_own_neighbours(tmp_path):
    for version in ("old", "new"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "npc_labels.py").write_text(f"LABEL = {version!r}")
        code = NPC + "from npc_labels import LABEL\nroot = make(LABEL)"
        assert load_text(tmp_path / version, code, "npc.py").tree.root.name == version


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("\ndef build(:", r"npc\.py:2: SyntaxError"),
        ("import json\ndef build():\n    json.loads('')", r"npc\.py:3: JSONDecodeError"),
        ("raise SystemExit", r"npc\.py:1: the code exits"),
        ("def build(): pass", "build gives NoneType"),
        ("def build(game): pass", r"build needs arguments \(game\)"),
        ("def one(): pass\ndef two(): pass", r"several.*npc\.py:one"),
        ("x = 1", "holds no tree"),
    ],
)
def test_mistakes_in_the_users_module_are_placed(tmp_path, code, message):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, code, "npc.py")
