"""An estimate proposes a tree, and leaves the output as it was."""

import json
import shlex
from pathlib import Path

import pytest

import btopt
from btopt import runtime

SPLIT = """<root BTCPP_format="4" main_tree_to_execute="Main"><include path="{}/work.xml"/>
<BehaviorTree ID="Main"><SubTree ID="Work"/></BehaviorTree></root>"""
WORK = (
    '<root BTCPP_format="4"><BehaviorTree ID="Work"><Fallback><Rest/><Dig/></Fallback></BehaviorTree></root>'
)
BUILDER = """from py_trees.composites import Selector
from tests.support.games import Leaf

def build():
    return Selector("top", False, [Leaf(name, lambda: True) for name in ("Rest", "Dig")])
"""


@pytest.fixture
def tree(project):
    return project.tree(project.play())


def is_better(new, old):
    """By the estimate, in the world that each file is found to have."""
    return btopt.score(new).value > btopt.score(old).value + 2


def test_the_output_is_the_input_and_nothing_says_improved(btopt_command, tree, tmp_path):
    out = btopt_command("optimize", "npc.xml", "-o", "my out").out
    folder = tmp_path / "my out"
    summary = json.loads((folder / "summary.json").read_text())
    assert (folder / "npc.xml").read_bytes() == tree.read_bytes()
    assert (summary["changed"], summary["after"], summary["tests"]) == (False, summary["before"], 0)
    assert summary["is_estimate"] and summary["candidate"] > summary["before"] and summary["changes"]
    assert is_better(summary["proposal"], tree)
    assert out.startswith("Proposed.") and "ore ==" in out
    assert shlex.split(out.split("`")[-2]) == ["btopt", "evaluate", "npc.xml", summary["proposal"]]
    pages = {name: (folder / name).read_text(encoding="utf-8") for name in ("after.svg", "report.html")}
    assert "Proposed: estimated" in pages["after.svg"] and "ore ==" in pages["after.svg"]
    assert "btopt evaluate OLD NEW" in pages["report.html"] and "What is proposed" in pages["report.html"]
    assert not any("improve" in text.lower() for text in (out, str(summary), *pages.values()))


def test_force_adopts_it_and_claims_no_more(tree, tmp_path):
    proposed, forced = btopt.optimize(tree), btopt.optimize(tree, force=True)
    assert forced.changed and forced.proposal is None and not forced.verdict.better
    assert forced.outcome == "Written as forced" and "estimated" in forced.verdict.reason
    assert forced.output.files(tmp_path) == proposed.proposal.files(tmp_path)


@pytest.mark.parametrize("subfolder", ["parts", "proposal"])
def test_a_proposal_has_its_own_copy_of_the_includes(tree, tmp_path, subfolder):
    tree.write_text(SPLIT.format(subfolder))
    (tmp_path / subfolder).mkdir()
    (tmp_path / subfolder / "work.xml").write_text(WORK)
    summary = btopt.optimize(tree).save(tmp_path / "out")
    assert (tmp_path / "out" / subfolder / "work.xml").read_text() == WORK
    assert is_better(summary["proposal"], summary["tree"])


def test_a_py_trees_proposal_has_its_own_overlay(tree, tmp_path):
    (tmp_path / "npc.py").write_text(BUILDER)
    result = btopt.optimize(tmp_path / "npc.py")
    summary = result.save(tmp_path / "out")
    roots = [
        runtime.import_file(summary[key]).build(observe=lambda: {"ore": "rich"})
        for key in ("tree", "proposal")
    ]
    roots.append(result.proposal.build(observe=lambda: {"ore": "rich"}))
    for root in roots:
        root.tick_once()
    assert [root.tip().name for root in roots] == ["Rest", "Dig", "Dig"]


def test_a_later_run_removes_a_stale_proposal_and_nothing_else(project, tree, tmp_path):
    folder = tmp_path / "out"
    stale = Path(btopt.optimize(tree).save(folder)["proposal"])
    notes = stale.with_name("notes.txt")
    notes.write_text("mine")
    unsupported = btopt.optimize(project.tree(project.play(exploring=0)))
    assert unsupported.save(folder)["proposal"] is None and not stale.exists() and notes.exists()

    summary = json.loads((folder / "summary.json").read_text())
    for name in ("../play.csv", "proposal/../kept.txt", "kept.txt"):
        (folder / "kept.txt").touch()
        (folder / "summary.json").write_text(json.dumps(summary | {"proposal_files": [name]}))
        unsupported.save(folder)
        assert (folder / name).exists()


def test_a_proposal_never_takes_the_place_of_an_input(tree, tmp_path):
    folder = tmp_path / "out"
    source = Path(btopt.optimize(tree).save(folder)["proposal"])
    source.write_bytes(tree.read_bytes())
    proposal = btopt.optimize(source).save(folder)["proposal"]
    assert source.read_bytes() == tree.read_bytes() and is_better(proposal, tree)
