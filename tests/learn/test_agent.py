from dataclasses import replace
from random import Random
from statistics import median

import gymnasium
import numpy as np
import pytest

from btopt.errors import InputError
from btopt.learn.agent import Agent
from btopt.learn.settings import LEARNERS
from tests.support.processes import (
    BlackBox,
    from_gymnasium,
    greedy_return,
    optimal_q,
    play,
    q_by_state,
    random_process,
    way_through_the_maze,
)


def share_of_optimum(world, seed, steps=None):
    env, agent = gymnasium.make(world), Agent(0.99, seed=seed, steps=steps)
    env.reset(seed=seed)
    seen, mdp = (
        play(agent, lambda: env.reset()[0], env.step, lambda _: env.action_space.n),
        from_gymnasium(env),
    )
    return agent, greedy_return(mdp, q_by_state(mdp, agent, seen)) / greedy_return(mdp, optimal_q(mdp))


@pytest.mark.parametrize(("world", "steps"), [("Taxi-v4", 13_000), ("FrozenLake8x8-v1", 50_000)])
def test_needs_few_steps(world, steps):
    shares = [share_of_optimum(world, seed, steps)[1] for seed in range(5)]
    assert median(shares) >= 0.99 and min(shares) >= 0.9


@pytest.mark.parametrize("world", ["Taxi-v4", "CliffWalking-v1", "FrozenLake-v1"])
def test_stops_by_itself_with_a_good_policy(world):
    agent, share = share_of_optimum(world, seed=1)
    assert agent.converged and share == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name != "exact"])
def test_every_learner_comes_near_the_optimum(learner):
    mdp, agent = random_process(4, decisions=12, discount=0.9), Agent(0.9, learner, steps=20_000)
    found = greedy_return(mdp, q_by_state(mdp, agent, BlackBox(mdp, 0).teach(agent)))
    aimless = greedy_return(mdp, np.zeros(len(mdp.rewards)))
    assert found - aimless > 0.8 * (greedy_return(mdp, optimal_q(mdp)) - aimless) > 0


def test_the_scale_of_rewards_does_not_matter():
    mdp, agents = random_process(1), [Agent(0.95, steps=3000) for _ in range(2)]
    for agent, scale in zip(agents, (1, 1024), strict=True):
        BlackBox(replace(mdp, rewards=scale * mdp.rewards), 0).teach(agent)
    assert agents[1].table().q == pytest.approx(1024 * agents[0].table().q)


def test_does_not_stop_before_it_has_opened_a_long_lock():
    """Any wrong digit pays a little and starts again."""
    code, agent, depth = Random(0).choices(range(3), k=25), Agent(0.99), [0]

    def step(digit):
        depth[0] = depth[0] + 1 if digit == code[depth[0]] else 0
        opened = depth[0] == len(code)
        state, depth[0] = depth[0], depth[0] % len(code)
        return state, 10 if opened else 0.01 * (state == 0), opened, False

    play(agent, lambda: 0, step, lambda _: 3)
    assert agent.converged and agent.table().q[:3].max() == pytest.approx(10 * 0.99**24)


def test_long_choices_are_discounted_and_truncation_is_not_termination():
    agent = Agent(0.9)
    here = agent.add_decision(3)
    for _ in range(3):
        agent.update(0, 1.0, here, steps=4)
        agent.end_episode()
        agent.update(1, 2.0, None)
        agent.end_episode()
    table, model = agent.table(), agent._evidence().model
    assert table.q[:2] == pytest.approx([1 / (1 - 0.9**4), 2])
    assert table.known.tolist() == [True, True, False] and table.episodes.tolist() == [4, 1] * 3
    assert model.discount * model.transitions.toarray()[:, 0] == pytest.approx([0.9**4, 0, 0])


def test_the_model_holds_the_frequencies_of_many_outcomes():
    agent, rng = Agent(0.9), np.random.default_rng(0)
    for _ in range(40):
        agent.add_decision(1)
    counts = np.zeros((40, 40))
    for pair, following in rng.integers(40, size=(6000, 2)):
        agent.update(pair, 0, following)
        counts[pair, following] += 1
    assert agent._evidence().model.transitions.toarray() == pytest.approx(
        counts / counts.sum(1, keepdims=True)
    )


def test_refuses_what_it_cannot_learn_from():
    agent = Agent(0.9)
    assert len(agent.table().q) == 0
    agent.add_decision(2)
    assert not agent.table().known.any()
    with pytest.raises(InputError, match="not nan"):
        agent.update(0, float("nan"), None)
    with pytest.raises(IndexError):
        agent.update(0, 0, 1)
    with pytest.raises(InputError, match="table is known"):
        Agent(0.9, "exact")


def test_only_the_curious_find_a_shortcut_that_opens():
    assert median(way_through_the_maze("dyna-q-plus", seed) for seed in range(5)) == 10
    assert median(way_through_the_maze("dyna-q", seed) for seed in range(5)) >= 16
