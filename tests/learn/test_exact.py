import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import eye_array
from scipy.sparse.linalg import spsolve

from btopt.learn import exact
from btopt.learn.exact import episode_visits, occupancy, policy_values, solve
from tests.support.processes import optimal_q, random_process, ring, slippery_grid


def assert_close(found, expected, share=2e-10):
    assert np.abs(found - expected).max() <= share * np.abs(expected).max()


@pytest.mark.parametrize("small", [exact.SMALL, 0], ids=["factorised", "swept"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    decisions=st.sampled_from([1, 2, 20, 150]),
    outcomes=st.sampled_from([1, 2, 30]),
    discount=st.sampled_from([0.1, 0.9, 0.99, 0.9999]),
    ending=st.sampled_from([0, 0.2]),
)
def test_agrees_with_dense_algebra(small, seed, decisions, outcomes, discount, ending):
    mdp = random_process(seed, decisions, outcomes, discount, ending)
    policy = mdp.first[:-1]
    system = np.eye(decisions) - discount * mdp.transitions.toarray()[policy]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "SMALL", small)
        assert_close(solve(mdp).q, optimal_q(mdp))
        assert_close(policy_values(mdp, policy), np.linalg.solve(system, mdp.rewards[policy]))
        assert_close(occupancy(mdp, policy), np.linalg.solve(system.T, mdp.start), 1e-8)
        steps = (np.linalg.matrix_power(mdp.transitions.toarray()[policy], n) for n in range(9))
        assert_close(episode_visits(mdp, policy, 9), mdp.start @ sum(steps))


@pytest.mark.parametrize("mdp", [slippery_grid(60), slippery_grid(50, 0.9999, 2 / 3), ring(5000, 0.9999)])
def test_solves_large_and_slowly_mixing_processes(mdp):
    q = solve(mdp).q
    policy = mdp.greedy(q)
    system = eye_array(len(mdp)) - mdp.discount * mdp.transitions[policy]
    values = spsolve(system.tocsc(), mdp.rewards[policy])
    assert_close(q, mdp.backup(values))
    assert_close(policy_values(mdp, policy), values)


def test_a_guess_is_left_as_it_was():
    mdp = slippery_grid(40)
    guess = np.ones(len(mdp))
    assert_close(policy_values(mdp, mdp.first[:-1], guess), policy_values(mdp, mdp.first[:-1]))
    assert_close(solve(mdp, guess).q, solve(mdp).q)
    assert (guess == 1).all()
