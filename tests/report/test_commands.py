import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.outside import outside

PYTHON_TREE = """
from py_trees import behaviours, composites

def build():
    return composites.Selector("top", memory=False, children=[behaviours.Running(n) for n in {names}])
"""


def changes(btopt, old, new):
    code, output, _ = btopt("diff", old, new, "--json")
    found = json.loads(output)["changes"]
    assert code == bool(found)
    return [(change["tree"], change["kind"]) for change in found]


def test_show_prints_an_outline(btopt, old):
    lines = btopt("show", old, "--node", "EnemySeen=condition")[1].splitlines()
    assert lines[2:4] == ["├─ 1: fight  (Sequence · memory)", "│  ├─ 1: EnemySeen  (condition)"]


def test_a_model_says_what_nodes_are(btopt, old, tmp_path):
    model = tmp_path / "model.xml"
    model.write_text('<root><TreeNodesModel><Condition ID="LowHealth"/></TreeNodesModel></root>')
    assert "LowHealth  (condition)" in btopt("show", old, "--model", model)[1]


def test_diff_tells_each_change_and_exits_1(btopt, old, new):
    code, output, _ = btopt("diff", old, new)
    assert code == 1
    assert "Moved 'survive' from rank 3 to rank 1 of 'priorities'." in output
    assert "test was `ammo == 0`, now `ammo < 2`" in output


def test_formatting_is_no_change(btopt, xml):
    a = xml("a.xml", '<Sequence><Go a="1" b="2" _while="x>1&&y"/><Script code="x:=1"/></Sequence>')
    go = "<Action b='2' ID='Go'\n a = '1' _while='(x &gt; 1) &amp;&amp; y'></Action>"
    b = xml("b.xml", f'<Sequence>\n<!-- note -->{go}\n<Script code=" x := 1 "/></Sequence>')
    assert changes(btopt, a, b) == []


def test_a_subtree_changes_once_however_often_it_is_called(btopt, xml):
    calls = '<Sequence><SubTree ID="Part"/><SubTree ID="Part"/></Sequence>'
    a, b = xml("a.xml", calls, Part='<Go to="1"/>'), xml("b.xml", calls, Part='<Go to="2"/>', Spare="<Go/>")
    assert changes(btopt, a, b) == [("Part", "changed"), ("Spare", "added")]


def test_another_main_tree_is_a_change(btopt, xml, tmp_path):
    a, b = xml("a.xml", "<Go/>", Other="<Stop/>"), tmp_path / "b.xml"
    b.write_text(a.read_text().replace('execute="Main"', 'execute="Other"'))
    assert changes(btopt, a, b) == [("Other", "changed")]


def test_python_trees(btopt, tmp_path):
    a, b = tmp_path / "a.py", tmp_path / "b.py"
    a.write_text(PYTHON_TREE.format(names="'xyz'"))
    b.write_text(PYTHON_TREE.format(names="'zxy'"))
    assert json.loads(btopt("show", a, "--json")[1])["nodes"] == 4
    assert [kind for _, kind in changes(btopt, f"{a}:build", b)] == ["moved"]


@pytest.mark.parametrize(("name", "start"), [("x.svg", b"<svg"), ("x.DOT", b"digraph")])
def test_the_extension_picks_the_format(btopt, old, tmp_path, name, start):
    assert btopt("show", old, "-o", tmp_path / name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "old.xml", "-o", "x.pdf"], "End it with one of .svg, .png, .dot"),
        (["show", "old.xml", "--node", "Shoot"], "takes TYPE=KIND"),
        (["diff", "old.xml"], "takes two trees"),
        (["diff", "old.xml", "absent.xml"], "absent.xml: cannot be read"),
    ],
)
def test_mistakes_exit_2(btopt, old, monkeypatch, arguments, message):
    monkeypatch.chdir(old.parent)
    code, _, errors = btopt(*arguments)
    assert code == 2 and message in errors


def test_git_runs_it_as_the_docs_say(old, new, xml, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull}

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
        return done.stdout.decode()

    git("init")
    git("config", "diff.btopt.command", "btopt diff --")
    git("config", "difftool.btopt.cmd", 'btopt diff "$LOCAL" "$REMOTE"')
    (tmp_path / ".gitattributes").write_text("*.xml diff=btopt\n")
    (tmp_path / "part.inc").write_text('<root><BehaviorTree ID="Part"><Go/></BehaviorTree></root>')
    (tmp_path / "package.xml").write_text("<package/>")
    body, include = '<Sequence><SubTree ID="Part"/>{}</Sequence>', '<include path="part.inc"/>'
    xml("tree.xml", body.format(""), include)
    git("add", ".")
    git("commit", "-m", "First")

    xml("tree.xml", body.format("<Stop/>"), include)
    xml("added.xml", "<Wave/>")
    (tmp_path / "package.xml").write_text("<package></package>")
    new.unlink()
    git("add", "added.xml")
    git("mv", "old.xml", "renamed.xml")
    output = git("diff", "HEAD")
    assert "a/tree.xml → b/tree.xml: 1 change\n  + Added Stop" in output
    assert "a/old.xml → b/renamed.xml: no changes" in output
    assert "Added Wave" in output and "Removed 'priorities'" in output and "--no-ext-diff" in output
    assert "1 change\n  + Added Stop" in git("difftool", "-y", "-t", "btopt", "HEAD", "--", "tree.xml")


def test_other_peoples_files(btopt, tmp_path):
    trees = outside("data/real-trees")
    with (trees / "manifest.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    for row in rows:
        path = trees / row["path"]
        code, output, errors = btopt("show", path, "--json")
        if row["n_behaviortree"] == "0":
            assert code == 2 and "holds no tree" in errors
            continue
        assert json.loads(output)["nodes"] == int(row["n_nodes"]), path
        assert changes(btopt, path, path) == []
        code, output, _ = btopt("check", path, "--json")
        assert code == bool(json.loads(output)["errors"]), path
        assert btopt("convert", path, "-o", tmp_path / "copy.xml")[0] == 0, path
        assert (tmp_path / "copy.xml").read_bytes() == path.read_bytes(), path


def test_awkward_names_stay_text_in_a_draft_and_an_explanation(btopt, awkward):
    names, path = awkward
    assert btopt("init", "--from", path)[0] == btopt("check", path)[0] == 0
    assert btopt("explain", path)[1].startswith(f"{names[0]} runs.")
