"""`btopt.compare` on logs of each tree's own play."""

import itertools

import numpy as np
import pytest
from scipy.stats import ttest_ind

import btopt
from tests.logs.conftest import TREE

DIG_IF_RICH = """<Sequence><ScriptCondition code="ore == 'rich'"/><Dig/></Sequence><Rest/>"""


def digging(state):
    return "Dig" if state["ore"] == "rich" else "Rest"


def own(project, usual, seed, **how):
    rows = project.play(usual=usual, exploring=0, seed=seed, **how)
    return [row | {"episode": f"{seed}-{row['episode']}"} for row in rows]


def compare(project, files, new=DIG_IF_RICH, old="<Rest/><Dig/>", world=""):
    for stale in project.folder.glob("play*"):
        stale.unlink()
    for number, rows in enumerate(files):
        project.log(rows, f"play{number}.csv")
    (project.folder / "new.xml").write_text(TREE.format(new))
    return btopt.compare(project.tree(world=world, branches=old), project.folder / "new.xml")


def episodes(rows):
    return [list(steps) for _, steps in itertools.groupby(rows, lambda row: row["episode"])]


def returns(rows):
    return [sum(0.9**n * row["reward"] for n, row in enumerate(steps)) for steps in episodes(rows)]


def test_a_file_for_each_tree_gives_welchs_test_and_exploration_is_left_out(project):
    old, new = own(project, "Rest", 1), own(project, digging, 2)
    expected = ttest_ind(returns(new), returns(old), equal_var=False).confidence_interval()
    for files in ([old, new], [new, project.play(), old]):
        verdict = compare(project, files)
        assert verdict.better
        assert verdict.interval == pytest.approx(expected)
    assert not compare(project, [old, new], new="<Rest/><Dig/>", old=DIG_IF_RICH).better


def test_one_file_may_hold_exploration_and_then_both_trees(project):
    verdict = compare(project, [project.play() + own(project, "Rest", 1) + own(project, digging, 2)])
    assert verdict.better
    assert verdict.interval[0] < 0.81 / 0.19 < verdict.interval[1]


@pytest.mark.parametrize("is_one_file", [True, False])
def test_episodes_that_both_trees_would_play_alike_favour_neither(project, is_one_file):
    def vein(state, action, rng):
        """Most episodes end at once with nothing. Digging the rich ore pays 1 less than resting."""
        if state["ore"] == "poor":
            return {"ore": "rich"}, 0, rng.random() < 0.7
        return state, 9 if action == "Dig" else 10, True

    played = episodes(own(project, "Rest", 1, game=vein, steps=300))
    played += episodes(own(project, digging, 2, game=vein, steps=100))
    verdict = compare(project, [sum(played, [])] if is_one_file else played)  # noqa: RUF017
    assert verdict.interval[0] < -0.3 * 0.9 < verdict.interval[1] < 0
    assert verdict.before.interval[0] < 0.3 * 0.9 * 10 < verdict.before.interval[1]


@pytest.mark.parametrize("exploring", [0, 0.01, 0.2, 1])
def test_a_tree_that_was_never_played_is_refused(project, exploring):
    rows = project.play(exploring=exploring, steps=6000)
    with pytest.raises(btopt.InputError, match=r"cannot tell.*own play.*no random actions") as caught:
        compare(project, [rows])
    assert caught.value.location.file.endswith("play0.csv" if exploring else "npc.toml")


def test_exploring_episodes_in_files_of_their_own_are_not_taken_for_own_play(project):
    with pytest.raises(btopt.InputError, match="by luck"):
        compare(project, episodes(project.play(exploring=0.5, steps=1500)))


def test_trees_with_memory_are_followed_from_each_episodes_start(project):
    def counting(state, action, rng):
        return {"turn": state["turn"] + 1}, 2 if action == "Dig" else 1, rng.random() < 0.2

    def play(period, seed):
        def usual(state):
            return "Rest" if state["turn"] % period == 0 else "Dig"

        return own(project, usual, seed, game=counting, start={"turn": 0}, steps=6000)

    old, new = (f"<Sequence><Rest/>{'<Dig/>' * digs}</Sequence>" for digs in (1, 5))
    assert compare(project, [play(2, 1) + play(6, 2)], new=new, old=old).better


def test_a_fall_in_the_episode_score_is_no_gain(project):
    def debt(state, action, rng):
        turn = state["turn"]
        pay = 0 if action == "Rest" else {0: 5, 29: -20}.get(turn, 0)
        return {"turn": turn + 1}, pay, turn == 29

    files = [own(project, usual, 1, game=debt, start={"turn": 0}, steps=600) for usual in ("Rest", "Dig")]
    verdict = compare(project, files, new="<Dig/>")
    assert verdict.gain == pytest.approx(5 - 20 * 0.9**29)
    assert not verdict.better
    assert "episode score falls" in verdict.reason


def test_equal_trees_are_seldom_told_apart(project):
    def noise(state, action, rng):
        return {"ore": rng.choice(["rich", "poor"])}, round(rng.gauss(1, 1), 2), rng.random() < 0.4

    def verdict(seed):
        old = own(project, "Rest", seed, game=noise, steps=600)
        return compare(project, [old + own(project, digging, seed + 100, game=noise, steps=150)])

    verdicts = list(map(verdict, range(40)))
    assert sum(each.better for each in verdicts) <= 1
    assert np.mean([each.interval[0] < 0 < each.interval[1] for each in verdicts]) >= 0.85


def test_play_in_unlike_conditions_is_refused(project):
    old = own(project, "Rest", 1, longest=5)
    assert compare(project, [old, own(project, digging, 2, longest=5)]).better
    with pytest.raises(btopt.InputError, match="same time limit"):
        compare(project, [old, own(project, digging, 2, longest=15)])
    with pytest.raises(btopt.InputError, match="unlike values of 'ore'"):
        compare(project, [old, own(project, digging, 2, longest=5, start={"ore": "rich"})])
    with pytest.raises(btopt.InputError, match="act alike"):
        compare(project, [old], new="<Rest/>")


def test_needs_idle_and_end_apply(project):
    world = "idle = 'Rest'\nactions.Dig.needs = \"ore == 'rich'\"\nend = \"ore == 'gone'\""

    def running_out(state, action, rng):
        ore = "gone" if state["ore"] == "gone" or rng.random() < 0.2 else "rich"
        return {"ore": ore}, 100 if state["ore"] == "gone" else int(action == "Dig"), False

    files = [own(project, usual, 1, game=running_out, longest=40) for usual in ("Rest", digging)]
    verdict = compare(project, files, new="<Dig/>", world=world)
    assert verdict.before.value == 0
    assert verdict.interval[0] < 0.72 / 0.28 < verdict.interval[1]
