"""The experiments of Chen, Wang and Ding's paper, on trees/plaza. docs/benchmarks.md gives the method.

python -m tests.benchmarks.paper [--runs N] [--images FOLDER]
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import btopt
from btopt.expressions.parser import parse_rule
from btopt.learn.agent import Agent
from btopt.learn.learners import KnownMdpLearner, learn
from btopt.learn.settings import PAPER, Settings, settings_of
from btopt.options import Options
from btopt.progress import silent
from btopt.worlds.load import load_both
from tests.benchmarks.learning import head, row
from tests.benchmarks.paper_plots import plot_curves, plot_steps
from tests.support.outside import REPOSITORY
from tests.support.processes import BlackBox, greedy_return, optimal_q, q_by_state

PLAZA = REPOSITORY / "trees/plaza"
GOAL, MOST_STEPS = 0.99, 30_000
LOOKS = np.unique(np.geomspace(50, MOST_STEPS, 46).astype(int)).tolist()
BLOCK = 40
"""The episodes behind each point of the paper's curves."""
LEARNERS = {"GQ": ("gq", {}), "SAQ": ("saq", {}), "DP-SAMQ": ("dp-samq", {})}
PARTS = {
    "DP-SAMQ": ("dp-samq", {}),
    "n = 20": ("dp-samq", {"trace": 20}),
    "no multi-step update": ("dp-samq", {"trace": 1}),
    "no Metropolis choice": ("dp-samq", {"choice": "epsilon"}),
    "no backward updates": ("samq", {}),
}


class Npc:
    """A tree's decisions in its world, and a score from 0 for random choices to 1 for the best."""

    def __init__(self, name):
        document, world = load_both(PLAZA / f"{name}.xml", None, Options())
        self.name, self.mdp = name, (mdp := world.process(document).mdp)
        mix = (mdp.owners == np.arange(len(mdp))[:, None]) / np.diff(mdp.first)[:, None]
        system = np.eye(len(mdp)) - mdp.discount * mix @ mdp.transitions.toarray()
        self.random = mdp.start @ np.linalg.solve(system, mix @ mdp.rewards)
        self.best = greedy_return(mdp, optimal_q(mdp))

    def score(self, q):
        return (greedy_return(self.mdp, q) - self.random) / (self.best - self.random)


def in_the_table(npc, learner, settings, seed):
    """The steps to the goal, where planning has the true probabilities of each pair that was tried."""
    run, taken = KnownMdpLearner(npc.mdp, learner, settings_of(learner, settings), seed, None), 0
    for look in LOOKS:
        run.take_steps(look - taken, silent)
        table, taken = run.finished_table(silent), look
        if npc.score(table.q) >= GOAL:
            return table.steps
    return np.inf


def as_a_black_box(npc, learner, settings, seed):
    agent = Agent(npc.mdp.discount, learner, seed=seed, steps=MOST_STEPS, settings=settings)
    looks = set(LOOKS)

    def is_there(seen):
        return (agent.steps in looks or agent.finished) and npc.score(
            q_by_state(npc.mdp, agent, seen)
        ) >= GOAL

    seen = BlackBox(npc.mdp, seed).teach(agent, until=is_there)
    return agent.steps if is_there(seen) else np.inf


ENDLESS = replace(PAPER, episodes=None)
SETUPS = {
    "paper's settings, known table": (in_the_table, ENDLESS, 1),
    "paper's settings, black box": (as_a_black_box, ENDLESS, 5),
    "our settings, known table": (in_the_table, Settings(), 1),
    "our settings, black box": (as_a_black_box, Settings(), 5),
}
"""How each is played, with what settings, and how many times fewer runs it gets."""


def steps_to_the_goal(npcs, runs, images):
    variants, found = LEARNERS | PARTS, {}
    head("tree", "learner", *SETUPS)
    for npc, (name, (learner, changes)) in product(npcs, variants.items()):
        for setup, (steps, settings, fewer) in SETUPS.items():
            seeds = range(max(runs // fewer, 1))
            found[npc.name, setup, name] = [
                steps(npc, learner, replace(settings, **changes), s) for s in seeds
            ]
        row(npc.name, name, *(summary(found[npc.name, setup, name]) for setup in SETUPS))
    for file, names in (("paper-learners.png", LEARNERS), ("paper-parts.png", PARTS)):
        plot_steps(images / file, {key: s for key, s in found.items() if key[2] in names}, MOST_STEPS)


def summary(steps):
    middle, failed = np.median(steps), np.isinf(steps).mean()
    return (f"{middle:,.0f}" if middle < np.inf else "none") + (f" ({failed:.0%} fail)" if failed else "")


def thousand_episodes(npcs, runs, images):
    """The paper's own measure: the steps of an episode, as learning goes."""
    curves = {}
    head("tree", "learner", "steps of the last 40 episodes, mean", "final score, mean")
    for npc, (name, (learner, changes)) in product(npcs, (LEARNERS | {"n = 20": PARTS["n = 20"]}).items()):
        tables = [learn(npc.mdp, learner, seed=s, settings=replace(PAPER, **changes)) for s in range(runs)]
        blocks = np.array([table.episodes.reshape(-1, BLOCK).mean(1) for table in tables])
        if learner == "dp-samq":
            curves[npc.name, f"n = {changes.get('trace', 10)}"] = blocks
        scores = [npc.score(table.q) for table in tables]
        row(npc.name, name, with_error(blocks[:, -1], 2), with_error(scores, 3))
    plot_curves(images / "paper-trace.png", curves, BLOCK)


def with_error(sample, digits):
    return f"{np.mean(sample):.{digits}f} ± {np.std(sample) / len(sample) ** 0.5:.{digits}f}"


def fleeing():
    """What the suspect does when seen, where its first tree attacks the guard."""
    head("suspect's tree", "return", "tests", "flees in")
    seen = parse_rule("seen && guard_spotted && (health != 'low' || guard_distance != 'near')")
    for name, options in {
        "paper's settings and rewrite": {"preset": "paper", "method": "paper"},
        "our settings, paper's rewrite": {"method": "paper"},
        "paper's settings, our rewrite": {"preset": "paper"},
        "our settings and rewrite": {},
    }.items():
        result = btopt.optimize(PLAZA / "suspect.xml", force=True, **options)
        process = result.problem.value_of(result.findings.tree.root).process
        pairs = process.written[process.world.states.holds(seen)[process.state]]
        actions = [process.world.vocabulary.actions[process.choices[c].action] for c in process.choice[pairs]]
        row(name, f"{result.after:.2f}", result.tests, f"{actions.count('Flee')} of {len(actions)} states")
    print(f"\nAs written it returns {result.before:.2f}, and at best {result.optimal:.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--images", type=Path, default=REPOSITORY / "docs/images")
    arguments, both = parser.parse_args(), [Npc("guard"), Npc("suspect")]
    thousand_episodes(both, arguments.runs, arguments.images)
    steps_to_the_goal(both, arguments.runs, arguments.images)
    fleeing()
