import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import btopt.learn
from btopt.errors import InputError
from btopt.learn.learners import learn
from btopt.learn.qtable import Interrupted
from btopt.learn.settings import LEARNERS, PAPER, Settings
from tests.support.processes import (
    from_gymnasium,
    greedy_return,
    optimal_q,
    random_process,
    slippery_grid,
    uniform,
)

LAKE = from_gymnasium(gymnasium.make("FrozenLake8x8-v1"))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    decisions=st.sampled_from([1, 5, 60]),
    outcomes=st.sampled_from([1, 3]),
    discount=st.sampled_from([0.5, 0.99, 0.9999]),
    scale=st.sampled_from([0, 1e-6, 1, 1e6]),
    learner=st.sampled_from(["dp-samq", "sweeping", "dyna-q", "dyna-q-plus", "exact"]),
)
def test_planners_find_the_q_of_every_pair(seed, decisions, outcomes, discount, scale, learner):
    mdp = random_process(seed, decisions, outcomes, discount)
    mdp = replace(mdp, rewards=scale * mdp.rewards)
    table, expected = learn(mdp, learner, seed=seed), optimal_q(mdp)
    assert table.converged and table.known.all()
    assert np.abs(table.q - expected).max() <= 1e-7 * np.abs(expected).max()


@pytest.mark.parametrize("learner", ["dp-samq", "sweeping"])
def test_steps_and_backward_updates_converge_without_the_solver(learner):
    table = learn(LAKE, learner, settings=Settings(finish=False))
    assert table.converged and table.visits.sum() == table.steps < 50_000
    assert table.q == pytest.approx(optimal_q(LAKE), abs=1e-8)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_finds_a_good_policy_and_repeats_itself(learner):
    mdp = slippery_grid(6, discount=0.9)
    table, again = (learn(mdp, learner, seed=3, steps=200_000) for _ in range(2))
    assert greedy_return(mdp, table.q) == pytest.approx(greedy_return(mdp, optimal_q(mdp)), rel=0.02)
    assert np.array_equal(table.q, again.q) and np.array_equal(table.visits, again.visits)


def test_the_multi_step_update_matches_the_formula():
    corridor = uniform(np.eye(4, k=1), [0, 0, 0, 1], [1, 0, 0, 0], 0.9)
    table = learn(corridor, "samq", settings=replace(PAPER, episodes=1, trace=3))
    assert table.q == pytest.approx([0, 0.4 * (0.9 * 0.85) ** 2, 0.4 * 0.9 * 0.85, 0.4])
    assert table.episodes.tolist() == [4]


def test_the_metropolis_rule_takes_a_worse_choice_as_often_as_it_should():
    bandit = uniform(np.zeros((2, 1)), [0, -1], [1], 0.9)
    steady = Settings(temperature=2, cooling=1, exploring_starts=False, episodes=50_000)
    table = learn(bandit, "saq", settings=steady)
    assert table.visits[1] / table.steps == pytest.approx(np.exp(-1 / 2) / 2, abs=0.01)


def test_without_its_three_parts_dp_samq_is_gq():
    bare = replace(PAPER, trace=1, choice="epsilon", planning="none")
    table = learn(LAKE, settings=bare)
    assert len(table.episodes) == 1000 and table.episodes.sum() == table.steps
    assert np.array_equal(table.visits, learn(LAKE, "gq", settings=PAPER).visits)


@pytest.mark.parametrize("steps", [0, 1, 100])
def test_a_table_cut_short_says_what_it_knows_and_resumes(steps):
    table = learn(LAKE, steps=steps)
    assert table.steps == steps and not table.converged
    assert np.array_equal(table.known, table.visits > 0)
    assert (table.q <= optimal_q(LAKE) + 1e-9).all()
    resumed = learn(LAKE, resume=table)
    assert resumed.converged and resumed.steps == resumed.visits.sum() > steps
    assert learn(LAKE, resume=resumed).steps == resumed.steps


@pytest.mark.parametrize("learner", ["dp-samq", "exact"])
def test_an_interruption_hands_back_what_was_learned(learner):
    def interrupt(task, share):
        if share is not None:
            raise KeyboardInterrupt

    mdp = slippery_grid(40)
    with pytest.raises(Interrupted) as caught:
        learn(mdp, learner, progress=interrupt)
    table = caught.value.table
    assert not table.converged and np.ptp(table.q) > 0
    assert learn(mdp, learner, resume=table).q == pytest.approx(learn(mdp, "exact").q, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn(LAKE, "dpsamq"), "Did you mean 'dp-samq'"),
        (lambda: learn(LAKE, steps=-1), "steps must be 0 or more"),
        (lambda: learn(LAKE, seed=-1), "seed must be 0 or more"),
        (lambda: learn(LAKE, resume=learn(slippery_grid(2))), "has 16 choices"),
        (lambda: Settings(alpha=float("nan")), "alpha must be above 0"),
        (lambda: Settings(trace=10**6), "trace must be a whole number"),
        (lambda: Settings(planning="backwards"), "Did you mean 'backward'"),
    ],
)
def test_bad_requests_are_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_compiling_is_announced_once_even_where_the_install_folder_takes_no_cache(tmp_path):
    package = tmp_path / "btopt"
    shutil.copytree(
        Path(btopt.learn.__file__).parents[1], package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "learn" / "__pycache__").touch()  # A file in the way stops even root.
    script = """if True:
        import numpy as np, scipy.sparse
        from btopt.learn.compiled import announcing
        from btopt.learn.sweeps import SparseRows, relax
        with announcing(lambda task, share: print(task)):
            relax(SparseRows.of(scipy.sparse.csr_array((1, 1))), np.ones(1), np.ones(1))
    """
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True)
        for _ in range(2)
    )
    assert cold.startswith("Compiling") and cold.count("\n") == 1 and not warm
