import itertools
from pathlib import Path

import numpy as np
import pytest

from btopt.expressions.evaluator import scalar_evaluator
from btopt.expressions.parser import parse_rule

FIGHT = '<Sequence name="fight"><Seen/><Fight/></Sequence>'


@pytest.fixture
def tree(project):
    project.world()
    return project.tree(FIGHT, ("hp < 2", "Flee"), "<Rest/>")


def test_it_says_what_fires_and_why_earlier_branches_do_not(project, tree):
    told = project.json("explain", tree, "hp=1", "enemy=near")
    assert (told["action"], told["position"]) == ("Flee", [1, 1])
    assert [branch["outcome"] for branch in told["branches"]] == ["declines", "fires", "not tried"]
    assert told["branches"][0]["reasons"][-1] == "Fight cannot run: `hp > 1` is false"
    assert project.run("explain", tree, "hp = 1,", "enemy='near'").out.startswith("Flee runs.")


def test_each_q_is_that_of_value_iteration(project):
    def q(values, hp, near):
        def then(hp, near):
            return 0.9 * (values[hp, 1] + values[hp, near]) / 2

        fight = 3 * near + then(hp - 1, near) if hp > 1 else -np.inf
        return [fight, -1 + then(hp, 0), then(min(hp + 1, 5), near)]

    values = np.zeros((6, 2))
    for _, hp, near in itertools.product(range(300), range(1, 6), (0, 1)):
        values[hp, near] = max(q(values, hp, near))
    project.world()
    told = project.json(
        "explain", project.tree(("hp > 4", "Fight"), ("hp < 2", "Flee"), "<Rest/>"), "hp=3", "enemy=near"
    )
    assert [branch["q"] for branch in told["branches"]] == pytest.approx(q(values, 3, 1))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hp=1", "enemi=near"], "Did you mean 'enemy'?"),
        (["hp=1", "enemy=naer"], "Did you mean 'near'?"),
        (["hp=9", "enemy=near"], "from 0 to 5"),
        (["hp=low"], "from 0 to 5"),
        (["hp"], "NAME=VALUE"),
        (["hp=1", "hp=2"], "twice"),
    ],
)
def test_a_bad_state_is_refused(project, tree, words, message):
    run = project.run("explain", tree, *words)
    assert (run.code, message in run.err) == (2, True), run.err


def test_a_variable_that_is_left_out_is_taken_from_the_start(project, tree):
    told = project.json("explain", project.tree(("hp < 2", "Flee"), "<Rest/>"), "hp=4")
    assert (told["action"], told["notes"][0]) == ("Rest", "Not given, so taken to be: enemy='none'.")
    assert all(branch["q"] is not None for branch in told["branches"])


def test_with_no_world_the_user_answers_for_custom_conditions(project):
    tree = project.tree(FIGHT, ("hp < 2", "Flee"))
    assert "Seen (true or false)" in project.run("explain", tree, "hp=1").err
    assert project.json("explain", tree, "Seen=True")["action"] == "Fight"
    assert project.run("explain", tree, "Seen=false", "hp=2.5").out.startswith("No action runs.")


def test_q_comes_from_the_table_beside_an_output(project, tree):
    project.run("optimize", tree, "-o", "out", "--learner", "exact", "--method", "reorder")
    (project.folder / "out/summary.json").unlink()
    exact = project.json("explain", tree, "hp=3", "enemy=near")["branches"]
    saved = project.json("explain", "out/tree.xml", "hp=3", "enemy=near", "Seen=true")["branches"]
    assert {b["name"]: b["q"] for b in saved} == pytest.approx({b["name"]: b["q"] for b in exact})


def test_a_table_says_where_an_action_cannot_run(project):
    rows = ["fuel,action,next_fuel,reward", "0,Wait,1,0", "1,Wait,1,0", "1,Drive,0,1"]
    Path("steps.csv").write_text("\n".join(rows))
    Path("tree.toml").write_text('discount = 0.9\ntable = "steps.csv"')
    told = project.json("explain", project.tree("<Drive/>", "<Wait/>"), "fuel=0")
    assert (told["action"], told["branches"][0]["reasons"]) == (
        "Wait",
        ["Drive cannot run: `fuel == 1` is false"],
    )


def test_a_diff_in_a_world_names_exactly_the_states_that_differ(project, tree):
    new = project.tree(("hp < 3", "Rest"), FIGHT, "<Flee/>", name="new.xml")
    found = project.json("diff", tree, new, "--world", "tree.toml")
    returns = [project.json("evaluate", t, "--world", "tree.toml")["return"] for t in (tree, new)]
    assert [found["before"], found["after"]] == pytest.approx(returns)
    for hp, enemy in itertools.product(range(1, 6), ("none", "near")):
        state = [f"hp={hp}", f"enemy={enemy}", "--world", "tree.toml"]
        was, now = (project.json("explain", t, *state)["action"] for t in (tree, new))
        holding = [
            s
            for s in found["situations"]
            if scalar_evaluator(parse_rule(s["where"]))({"hp": hp, "enemy": enemy})
        ]
        assert [(s["old"], s["new"]) for s in holding] == [(was, now)] * (was != now)
    assert "Rest instead of Fight where" in project.run("diff", tree, new, "--world", "tree.toml").out


def test_a_diff_in_an_environment_plays_pairs_of_episodes(project, examples):
    pytest.importorskip("gymnasium")
    old, new = (
        project.tree((f"angle > {at}", "PushRight"), "<PushLeft/>", name=f"{at}.xml") for at in (0.2, 0.0)
    )
    found = project.json("diff", old, new, "--world", examples / "cartpole/world.py", "--episodes", 30)
    assert 0 < found["gain_interval"][0] < found["gain"] < found["gain_interval"][1]
    assert [(s["old"], s["new"], s["where"]) for s in found["situations"]] == [
        ("PushLeft", "PushRight", "angle > 0.0 && angle <= 0.2")
    ]


@pytest.mark.parametrize(("test", "action"), [("x > 30", "Flee"), ("x", "Rest"), ("x == 'none'", "Rest")])
def test_none_is_nothing_seen(project, test, action):
    assert project.json("explain", project.tree((test, "Flee"), "<Rest/>"), "x=None")["action"] == action
