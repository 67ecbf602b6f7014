"""Decision processes to learn and solve, and an answer for them that btopt has no part in."""

from bisect import bisect
from random import Random

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Mdp
from btopt.learn.agent import Agent
from btopt.learn.exact import policy_values


def uniform(transitions, rewards, start, discount):
    """The process whose decisions all have the same number of choices."""
    first = np.arange(len(start) + 1) * (len(rewards) // len(start))
    return Mdp(first, csr_array(transitions), np.asarray(rewards, float), np.asarray(start, float), discount)


def random_process(seed, decisions=30, outcomes=3, discount=0.95, ending=0.1, most_choices=5):
    """Any decision may lead anywhere, and a share `ending` of the pairs may end the episode."""
    rng = np.random.default_rng(seed)
    first = np.r_[0, np.cumsum(rng.integers(1, most_choices + 1, decisions))]
    pairs = first[-1]
    chances = rng.dirichlet(np.ones(outcomes), pairs)
    chances *= np.where(rng.random(pairs) < ending, rng.random(pairs), 1)[:, None]
    cells = np.repeat(np.arange(pairs), outcomes), rng.integers(decisions, size=pairs * outcomes)
    transitions = csr_array((chances.ravel(), cells), (pairs, decisions))
    return Mdp(first, transitions, rng.normal(size=pairs), np.eye(1, decisions)[0], discount)


def slippery_grid(side, discount=0.99, slip=0.2, wait=False):
    """Each step costs 1 until the far corner, which is never left. A move may slip to either side."""
    cells = np.arange(side * side, dtype=np.int32)
    row, column = divmod(cells, side)
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    ahead = [np.clip(row + r, 0, side - 1) * side + np.clip(column + c, 0, side - 1) for r, c in moves]
    choices = [[ahead[a], ahead[a - 1], ahead[a - 3]] for a in range(4)] + [[cells] * 3] * wait
    targets = np.array(choices).transpose(2, 0, 1).copy()
    targets[-1] = cells[-1]
    pairs = len(cells) * len(choices)
    chances = np.tile([1 - slip, slip / 2, slip / 2], pairs)
    bounds = np.arange(pairs + 1, dtype=np.int32) * 3
    transitions = csr_array((chances, targets.ravel(), bounds), (pairs, len(cells)))
    transitions.sum_duplicates()
    rewards = np.repeat(np.where(cells == cells[-1], 0.0, -1.0), len(choices))
    return uniform(transitions, rewards, cells == 0, discount)


def ring(decisions, discount, seed=0):
    """One long cycle, in shuffled order: the slowest kind of process to sweep."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(decisions)
    transitions = csr_array((np.ones(decisions), (order, np.roll(order, 1))))
    return uniform(transitions, rng.normal(size=decisions), np.eye(1, decisions)[0], discount)


def from_gymnasium(env, discount=0.99):
    """The table that a toy-text environment publishes."""
    env = env.unwrapped
    states, actions = env.observation_space.n, env.action_space.n
    transitions, rewards = np.zeros((states * actions, states)), np.zeros(states * actions)
    for state, choices in env.P.items():
        for action, outcomes in choices.items():
            for chance, after, reward, ended in outcomes:
                rewards[state * actions + action] += chance * reward
                transitions[state * actions + action, after] += chance * (not ended)
    return uniform(transitions, rewards, env.initial_state_distrib, discount)


def optimal_q(mdp):
    """By textbook policy iteration on dense matrices."""
    moves, policy = mdp.discount * mdp.transitions.toarray(), mdp.first[:-1].copy()
    while True:
        q = mdp.rewards + moves @ np.linalg.solve(np.eye(len(mdp)) - moves[policy], mdp.rewards[policy])
        best = mdp.first[:-1] + [np.argmax(part) for part in np.split(q, mdp.first[1:-1])]
        better = q[best] > q[policy] + 1e-13 * np.abs(q).max()
        if not better.any():
            return q
        policy[better] = best[better]


def play(agent, reset, step, choices, seen=None, until=None):
    """Teach `agent` a world of hashable states. Returns the decision of each state that it met.

    `step(action)` gives Gymnasium's state, reward, terminated and truncated, and `choices(state)` a count.
    """
    seen = {} if seen is None else seen

    def decision(state):
        if state not in seen:
            seen[state] = agent.add_decision(choices(state))
        return seen[state]

    while not agent.finished:
        at, over = decision(reset()), False
        while not (over or agent.finished):
            pair = agent.choose(at)
            state, reward, terminated, truncated = step(pair - agent.first[at])[:4]
            at, over = None if terminated else decision(state), terminated or truncated
            agent.update(pair, reward, at)
            if until and until(seen):
                return seen
        agent.end_episode()
    return seen


class BlackBox:
    """A known process that shows only what happens in it, and cuts its episodes off."""

    def __init__(self, mdp, seed, episode_steps=200):
        self.mdp, self.random, self.episode_steps = mdp, Random(seed).random, episode_steps
        moves = mdp.transitions
        self.sums = [np.cumsum(row).tolist() for row in np.split(moves.data, moves.indptr[1:-1])]
        self.targets = [row.tolist() for row in np.split(moves.indices, moves.indptr[1:-1])]
        self.starts, self.first, self.rewards = (
            np.cumsum(mdp.start).tolist(),
            mdp.first.tolist(),
            mdp.rewards.tolist(),
        )

        stays = np.isclose(moves[np.arange(moves.shape[0]), mdp.owners], 1) & (mdp.rewards == 0)
        self.at_rest = np.logical_and.reduceat(stays, mdp.first[:-1]).tolist()  # As good as ended.

    def choices(self, state):
        return self.first[state + 1] - self.first[state]

    def reset(self):
        self.state, self.steps = bisect(self.starts, self.random() * self.starts[-1]), 0
        return self.state

    def step(self, action):
        pair = self.first[self.state] + action
        outcome = bisect(self.sums[pair], self.random())
        ended = outcome == len(self.sums[pair]) or self.at_rest[self.targets[pair][outcome]]
        self.state, self.steps = None if ended else self.targets[pair][outcome], self.steps + 1
        return self.state, self.rewards[pair], ended, self.steps >= self.episode_steps

    def teach(self, agent, **options):
        return play(agent, self.reset, self.step, self.choices, **options)


def q_by_state(mdp, agent, seen):
    """The agent's Q in the order of the true process, and 0 where it has not been."""
    q, ordered = agent.table().q, np.zeros(len(mdp.rewards))
    for state, decision in seen.items():
        ordered[mdp.first[state] : mdp.first[state + 1]] = q[
            agent.first[decision] : agent.first[decision + 1]
        ]
    return ordered


def greedy_return(mdp, q):
    return mdp.start @ policy_values(mdp, mdp.greedy(q))


def way_through_the_maze(learner, seed):
    """A wall across a 6 by 9 maze has a gap on the far left. One on the right opens at step 6,000."""
    agent, place = Agent(0.95, learner, seed=seed, steps=15_000), [None]

    def move(cell, action):
        down, right = ((-1, 0), (1, 0), (0, -1), (0, 1))[action]
        row, column = min(max(cell[0] + down, 0), 5), min(max(cell[1] + right, 0), 8)
        return cell if row == 3 and column != 0 and (column != 8 or agent.steps < 6000) else (row, column)

    def reset():
        place[0] = (5, 3)
        return place[0]

    def step(action):
        place[0] = move(place[0], action)
        return place[0], float(place[0] == (0, 8)), place[0] == (0, 8), False

    seen, q = play(agent, reset, step, lambda _: 4), agent.table().q.reshape(-1, 4)
    reset()
    return next((steps for steps in range(1, 50) if step(q[seen[place[0]]].argmax())[2]), 50)
