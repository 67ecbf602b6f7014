import json

import pytest
from typer.testing import CliRunner

import btopt
from btopt.cli.app import app
from btopt.tree import nodes
from tests.benchmarks import logs as benchmark
from tests.logs.conftest import choice

RESTING = 1 / (1 - 0.81)
BEST = 1 + 0.81 * 2 * RESTING


def test_the_best_choices_are_found_and_the_gain_lies_in_its_interval(project):
    result = btopt.optimize(project.tree(project.play()))
    assert (choice(result, ore="rich"), choice(result, ore="poor")) == ("Dig", "Rest")
    low, high = result.verdict.interval
    assert 0 < low < BEST - RESTING < high
    assert result.optimal is None


def test_the_baseline_is_the_tree_and_not_the_logger(project):
    rows = project.play(usual=lambda state: "Dig" if state["ore"] == "rich" else "Rest")
    result = btopt.optimize(project.tree(rows))
    assert result.has_new_tree
    assert result.before == pytest.approx(RESTING, rel=0.15)


def test_logs_with_no_exploration_change_nothing(project):
    result = btopt.optimize(project.tree(project.play(exploring=0)))
    assert not result.has_new_tree
    assert "no exploration" in result.verdict.reason


@pytest.mark.parametrize("method", ["guards", "reorder", "paper"])
def test_nothing_is_claimed_where_the_trees_own_choice_has_no_rows(project, method):
    def generous(state, action, rng):
        return state, {"Dig": 5, "Sing": 1}[action], rng.random() < 0.1

    rows = project.play(generous, usual="Dig", actions=("Dig", "Sing"))
    tree = project.tree(rows, branches="<Rest/><Sing/><Dig/>")
    result = btopt.optimize(tree, method=method)
    assert not result.has_new_tree
    assert "Rest" in result.findings.advice.notes[0]
    assert result.findings.advice.needs_play[0].tries == {"Rest": 0}
    with pytest.raises(btopt.InputError, match=r"cannot tell.*Rest where ore='poor'"):
        btopt.score(tree)


def test_a_reward_whose_sequel_was_never_logged_tempts_nobody(project):
    def trap(state, action, rng):
        return ({"ore": "pit"}, 4, False) if action == "Dig" else (state, 1, False)

    rows = [row for row in project.play(trap, longest=10) if row["ore"] != "pit"]
    assert not btopt.optimize(project.tree(rows)).has_new_tree


def test_an_episode_that_stops_being_logged_has_not_ended(project):
    rows = project.play(lambda state, *_: (state, 1, False), longest=3)
    assert btopt.score(project.tree(rows)).value == pytest.approx(10)
    assert btopt.score(project.tree(rows)).episode_return == pytest.approx(3)
    marked = [row | {"done": n % 3 == 2, "truncated": n % 3 == 2} for n, row in enumerate(rows)]
    assert btopt.score(project.tree(marked)).value == pytest.approx(10)


def test_situations_that_never_came_up_keep_the_trees_choice(project):
    tree = project.tree(project.play(), "[variables]\nore = ['rich', 'cursed', 'poor']")
    assert choice(btopt.optimize(tree), ore="cursed") == "Rest"


def test_a_guard_that_the_logs_never_set_off_still_holds(project):
    rows = [row | {"hp": 9, "next_hp": 9} for row in project.play()]
    flee = """<Sequence><ScriptCondition code="hp &lt; 3 || ore == 'cursed'"/><Flee/></Sequence>"""
    result = btopt.optimize(project.tree(rows, branches=flee + "<Rest/><Dig/>"))
    assert choice(result, ore="rich", hp=9) == "Dig"
    assert choice(result, ore="rich", hp=2) == choice(result, ore="cursed", hp=9) == "Flee"


def test_few_claims_are_made_where_no_choice_matters(project):
    def noise(state, action, rng):
        return {"ore": rng.choice("abcd")}, round(rng.gauss(0, 1), 2), rng.random() < 0.1

    runs = (project.play(noise, {"ore": "a"}, 1000, 0.5, seed=seed) for seed in range(20))
    assert sum(btopt.optimize(project.tree(rows)).has_new_tree for rows in runs) <= 1


def test_one_long_episode_is_enough(project):
    def endless(state, action, rng):
        return (
            {"ore": rng.choice(["rich", "poor"])},
            (action == "Dig") * (-1) ** (state["ore"] != "rich"),
            False,
        )

    result = btopt.optimize(project.tree(project.play(endless, {"ore": "first"})))
    assert (choice(result, ore="rich"), choice(result, ore="poor")) == ("Dig", "Rest")
    assert "few long episodes" in result.findings.advice.notes[0]


def slope(state, action, rng):
    return {"x": round(rng.random(), 6)}, (action == "Dig") * (state["x"] - 0.6), rng.random() < 0.1


@pytest.mark.parametrize("world", ["", "bins.x = 5", "bins.x = [0.6]"])
def test_reals_are_binned(project, world):
    result = btopt.optimize(project.tree(project.play(slope, {"x": 0.1}, 6000), world))
    assert [choice(result, x=x) for x in (0.05, 0.4, 0.8, 0.99)] == ["Rest", "Rest", "Dig", "Dig"]


def test_a_test_that_a_bin_does_not_settle_stays_exact(project):
    branches = '<Sequence><ScriptCondition code="x &gt; 0.6"/><Dig/></Sequence><Rest/>'
    rows = project.play(slope, {"x": 0.1}, 6000, 1)
    assert btopt.score(project.tree(rows, "bins.x = 1", branches)).value == pytest.approx(0.34, rel=0.15)


def test_a_threshold_inside_a_bin_is_not_taken_for_exploration(project):
    rows = project.play(slope, {"x": 0.1}, 6000, 0, lambda state: "Dig" if state["x"] > 0.8 else "Rest")
    result = btopt.optimize(project.tree(rows, "bins.x = 1"))
    assert not result.has_new_tree
    assert "exploration" in result.verdict.reason


def test_a_body_of_several_actions_is_valued_as_a_whole(project):
    tree = project.tree(project.play(exploring=1), branches="<Sequence><Rest/><Dig/></Sequence><Rest/>")
    low, high = btopt.score(tree).interval
    assert low < (1 + 0.81 * 0.5) / (1 - 0.81**2) < high < low + 1.5


def test_the_worlds_declarations_apply(project):
    world = """start = "ore == rich"
end = "Poor"
idle = "Rest"
conditions.Poor = "ore == worst"
define.worst = "'poor'"
actions.Dig.needs = "Poor"
"""
    score = btopt.score(project.tree(project.play(steps=10_000), world, "<Dig/>"))
    assert score.value == pytest.approx(1 / (1 - 0.81 / 2), rel=0.05)


def test_the_summary_says_where_to_play_more(project):
    arguments = ["optimize", str(project.tree(project.play(steps=200))), "-o", str(project.folder / "out")]
    assert "need more play" in CliRunner().invoke(app, arguments).output
    shortages = json.loads((project.folder / "out/summary.json").read_text())["needs_play"]
    assert {(short["situation"], *short["tries"]) for short in shortages} == {
        ("ore='poor'", "Dig"),
        ("ore='rich'", "Dig"),
    }


def test_steps_caps_the_rows_that_are_learned_from(project):
    assert btopt.optimize(project.tree(project.play()), steps=500).steps == 500


@pytest.mark.parametrize("steps", [1, 2, 10])
def test_a_handful_of_rows_changes_nothing(project, steps):
    summary = btopt.optimize(project.tree(project.play(steps=steps))).save(project.folder / "out")
    assert summary["proposal"] is None
    json.dumps(summary, allow_nan=False)


def test_the_referee_finds_most_of_the_sentrys_gain_recovered(tmp_path):
    case = benchmark.Case(None)
    rows = list(case.play(100_000, "tree", 0))
    result = btopt.optimize(case.tree, case.write(tmp_path, rows))
    tree = result.save(tmp_path / "out")["proposal"]
    assert nodes.tests_in(result.candidate.root) <= 10
    assert case.world.tree_return(tree) - case.before > 0.8 * (case.optimal - case.before)
