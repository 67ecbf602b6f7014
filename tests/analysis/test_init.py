import re
import tomllib
from pathlib import Path

from btopt.analysis.draft import draft
from btopt.analysis.logic import compared_values
from btopt.analysis.meanings import LeafMeanings
from btopt.commands.check import check
from btopt.commands.explain import explain
from btopt.errors import InputError
from btopt.formats.load import load_tree
from btopt.options import Options
from btopt.tree.guesses import with_guessed_leaves
from btopt.worlds.load import load_world


def test_the_starter_is_sound_and_optimises_at_once(project):
    assert project.run("init", "new").code == 0
    assert project.run("check", "new/tree.xml", "--strict").code == 0
    summary = project.json("optimize", "new/tree.xml")
    assert summary["changed"] and summary["after"] > 2 * summary["before"] > 0


def test_nothing_is_overwritten(project):
    Path("tree.toml").write_text("mine")
    assert project.run("init").code == 2
    assert not Path("tree.xml").exists()
    assert project.run("init", "--from", project.tree("<Rest/>")).code == 2
    assert Path("tree.toml").read_text() == "mine"


def test_a_draft_lists_what_the_tree_names_and_runs(project):
    tree = project.tree(
        ("hp < 30 && mood == 'calm' && !tired && range > 1.5", "Rest"),
        '<Sequence><IsNear/><Go to="a &quot;b&quot;" speed="2"/></Sequence>',
        '<RecoveryNode><SubTree ID="Elsewhere"/><Wait/></RecoveryNode>',
    )
    assert project.run("init", "--from", tree).code == 0
    world = tomllib.loads(Path("tree.toml").read_text())
    assert list(world["variables"]) == ["hp", "mood", "tired", "range", "is_near"]
    assert list(world["actions"]) == ["Rest", 'Go(speed=2, to=a "b")', "Elsewhere", "Wait"]
    assert (world["conditions"], world.get("nodes")) == ({"IsNear": "is_near"}, None)
    assert project.json("evaluate", tree)["return"] == 0
    assert "never-true" not in project.run("check", tree).out


def test_an_unknown_control_is_listed_and_refused_until_it_is_described(project):
    tree = project.tree("<RandomSelector><Slash/><Stomp/></RandomSelector>", "<Chase/>")
    assert project.run("init", "--from", tree).code == 0
    drafted, refusal = Path("tree.toml").read_text(), project.run("evaluate", tree)
    assert refusal.code == 2 and "does not know how 'RandomSelector' ticks" in refusal.err
    assert not re.search("selector|sequence", drafted + refusal.err + project.run("check", tree).out)
    Path("tree.toml").write_text(
        drafted.replace("# [actions.RandomSelector]\n# ", "[actions.RandomSelector]\n")
    )
    assert project.json("evaluate", tree)["return"] == 0


def test_a_world_that_calls_recovery_a_selector_does_not_get_it_reordered(project):
    Path(project.world()).write_text(Path("tree.toml").read_text() + '[nodes]\nRecoveryNode = "selector"\n')
    tree = project.tree("<Flee/>", "<Fight/>", root="RecoveryNode")
    assert not project.json("optimize", tree, "--method", "reorder", "--learner", "exact")["changed"]
    Path("tree.toml").write_text(Path("tree.toml").read_text().replace('"selector"', '"own selector"'))
    assert project.json("optimize", tree, "--method", "reorder", "--learner", "exact", "-o", "own")["changed"]


def test_every_nav2_tree_is_checked_explained_and_drafted(real_trees, tmp_path):
    paths = [
        path for path in real_trees if "navigation2" in str(path) and path.parent.name == "behavior_trees"
    ]
    evaluated = 0
    for path in paths:
        assert not [f for f in check(path) if f.kind in ("unreachable", "shadowed", "never-true")]
        tree = load_tree(path).tree
        answers = compared_values(LeafMeanings().all_in(with_guessed_leaves(tree.root)))
        assert explain(path, [f"{name}=false" for name in answers]).action
        (tmp_path / "world.toml").write_text(draft(tree, path.name), "utf-8")
        refusals = [f.message for f in check(path, tmp_path / "world.toml") if f.kind == "not-in-world"]
        assert all("does not know how" in message for message in refusals)
        evaluated += not refusals
    assert (len(paths), evaluated) == (28, 17)


def test_every_real_tree_gives_a_draft_that_loads(real_trees, tmp_path):
    drafted = 0
    for path in real_trees:
        try:
            trees = load_tree(path).trees
        except InputError:
            continue
        for tree in trees[:2]:
            (tmp_path / "world.toml").write_text(draft(tree, path.name), "utf-8")
            drafted += len(load_world(tmp_path / "world.toml", Options()).table.states) > 0
    assert drafted > 150
