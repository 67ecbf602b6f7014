"""Learning a tree's choices in a Gymnasium environment, step by step."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

import numpy as np

from btopt.decisions.fit import Experience, estimate
from btopt.decisions.gates import GatedTree
from btopt.decisions.index import QTableIndex, choice_label, place_label
from btopt.decisions.mdp import Floats, Mask
from btopt.decisions.playing import Offers
from btopt.decisions.process import Process, compile_process, facts_of
from btopt.decisions.routing import IDLE, Choice
from btopt.domain.binding import Binding
from btopt.domain.observations import Observation, Observer, choose_edges, plain
from btopt.evaluate.rollouts import SeedStream, horizon, ticket
from btopt.learn.agent import Agent
from btopt.learn.exact import policy_values
from btopt.learn.qtable import QTable
from btopt.learn.replay import END, ReplayBuffer
from btopt.pipeline.checkpoint import Checkpoint
from btopt.pipeline.options import Options
from btopt.pipeline.studies.gym.sampling import Sampler
from btopt.progress import Progress
from btopt.simulators.gym.environment import Environment, GymWorld
from btopt.simulators.user_errors import in_episode
from btopt.tree.flow import Place

HOLD = 10
"""The most steps that a choice is held for."""


class GymLearning:
    def __init__(
        self,
        world: GymWorld,
        gated: GatedTree,
        binding: Binding,
        options: Options,
        earlier: Checkpoint | None,
        progress: Progress,
    ) -> None:
        self.world, self.gated, self.binding = world, gated, binding
        self.options, self.progress = options, progress
        self.offers = Offers(gated, binding, world.idle_action)
        self.decisions: dict[tuple[Place, int], int] = {}
        self.choices: list[Choice] = []
        """Of each of the agent's pairs."""
        self._moves: list[tuple[int, Place]] = []
        self.sampled = 0
        if earlier:
            self._resume(earlier)
        else:
            self.observer, self.journal = self._new_observer(), ReplayBuffer()
            self.agent = self._new_agent(options.steps and options.steps - self.sampled)

    def run(self) -> None:
        agent, most, number = self.agent, self.options.steps, self.journal.episodes
        first = agent.steps
        with closing(Environment(self.world)) as environment:
            while not agent.finished:
                episode = ticket(self.options.seed, SeedStream.learning, number)
                with in_episode(str(episode)):
                    self._play(environment, number, episode.seed)
                number, done = number + 1, agent.steps - first
                self.progress(
                    f"Learning: {done:,} steps, {len(self.observer):,} states", most and done / most
                )

    def _play(self, environment: Environment, episode: int, seed: int) -> None:
        """Within a bin a choice is held, as a tree would hold it, so that it has time to lead somewhere."""
        agent, discount, longest = self.agent, self.world.discount, HOLD if self.observer.is_coarse else 1
        decision, over = self._arrive(self.offers.start, environment.reset(seed)), False
        end = min(agent.steps + horizon(discount), agent.last_step)
        while not (over or agent.finished) and agent.steps < end:
            pair, origin, earned, length = agent.choose(decision), decision, 0.0, 0
            action, place = self._moves[pair]
            while decision == origin and not over and length < longest and agent.steps + length < end:
                variables, reward, over = environment.step(action)
                decision = END if variables is None else self._arrive(place, variables)
                earned += discount**length * reward
                length += 1
            self.journal.teach(agent, pair, earned, decision, length, episode)
        agent.end_episode()

    def _action(self, choice: Choice) -> int:
        return (self.world.idle_action or 0) if choice.action == IDLE else choice.action

    def _arrive(self, place: Place, variables: Observation) -> int:
        state = self.observer.number(variables)
        if (decision := self.decisions.get((place, state))) is None:
            decision = self._add(place, state, self.offers.at(place, plain(variables)))
        return decision

    def _add(self, place: Place, state: int, choices: tuple[Choice, ...]) -> int:
        self.choices += choices
        self._moves += [(self._action(choice), choice.then) for choice in choices]
        self.decisions[place, state] = self.agent.add_decision(len(choices))
        return self.decisions[place, state]

    def on_model(self, learned: Checkpoint) -> tuple[Process, QTable]:
        """The tree's decisions in the world that the steps describe, with the agent's Q for each pair."""
        layout, steps = learned.layout, learned.played
        state = np.repeat(layout.state, np.diff(layout.first))[steps["pair"]]
        seen = Experience(
            state,
            np.array([action for action, _ in self._moves])[steps["pair"]],
            np.append(layout.state, END)[steps["following"]],
            steps["reward"],
            steps["length"],
            starts=state[np.diff(steps["episode"], prepend=-1) > 0],
        )
        world = self.world
        model = estimate(layout.states, world.vocabulary, world.discount, seen, world.idle_action).world
        model = replace(model, start=_with_unseen(model.start, len(seen.starts)))
        process = compile_process(self.gated, model, facts_of(model))
        table = learned.table_for(QTableIndex.of(process))
        return process, replace(table, known=_known(process, table))

    def learned(self) -> Checkpoint | None:
        if not len(self.journal):
            return None
        places, states = zip(*self.decisions, strict=True)
        place_numbers = {place: number for number, place in enumerate(dict.fromkeys(places))}
        choice_numbers = {choice: number for number, choice in enumerate(dict.fromkeys(self.choices))}
        layout = QTableIndex(
            self.observer.states(),
            tuple(map(place_label, place_numbers)),
            tuple(choice_label(choice, self.world.vocabulary.actions) for choice in choice_numbers),
            np.array([place_numbers[place] for place in places]),
            np.array(states),
            np.array(self.agent.first),
            np.array([choice_numbers[choice] for choice in self.choices]),
        )
        table = self.agent.table()
        played = self.journal.columns() | {"observer": self.observer.to_text(), "tree": self.offers.signature}
        return Checkpoint(
            layout,
            replace(table, steps=table.steps + self.sampled),
            {k: np.asarray(v) for k, v in played.items()},
        )

    def _new_agent(self, steps: int | None) -> Agent:
        options, discount = self.options, self.world.discount
        return Agent(
            discount,
            options.learner,
            seed=options.seed,
            steps=steps,
            settings=options.settings,
            is_coarse=self.observer.is_coarse,
            progress=self.progress,
        )

    def _resume(self, earlier: Checkpoint) -> None:
        """A table that had converged is used as it is, unless more steps are asked for."""
        layout, played = earlier.layout, earlier.played
        if str(played.get("tree")) != self.offers.signature:
            raise earlier.mismatch("another tree or world, or with other --keep or --only")
        places, choices = self.offers.by_label()
        more = 0 if self.options.steps is None and earlier.table.converged else self.options.steps
        try:
            self.observer, self.journal = (
                Observer.from_text(str(played["observer"]), self.offers.tests),
                ReplayBuffer(played),
            )
            self.agent = self._new_agent(None if more is None else self.journal.steps + more)
            offered = np.split(layout.choice, layout.first[1:-1])
            for place, state, numbers in zip(layout.place, layout.state.tolist(), offered, strict=True):
                self._add(
                    places[layout.places[place]], state, tuple(choices[layout.choices[n]] for n in numbers)
                )
            self.journal.replay(self.agent)
        except (LookupError, TypeError, ValueError):
            raise earlier.mismatch("steps that do not fit its own states and choices") from None
        self.sampled = earlier.table.steps - self.journal.steps

    def _new_observer(self) -> Observer:
        variables = self.binding.variables
        sample = [{variable.name: variable.values[0].item() for variable in variables}]
        edges, asked = choose_edges(sample, self.world.bins, self.offers.tests), self.world.bins
        if any(not isinstance(asked, dict) or isinstance(asked.get(name, 0), int) for name in edges):
            sampler = Sampler(self.world, self.binding.needs, self.options.seed, self.options.steps)
            edges = choose_edges(sampler.sample(list(edges)) or sample, asked, self.offers.tests)
            self.sampled = sampler.steps
        return Observer([variable.name for variable in variables], edges, self.offers.tests)


def _known(process: Process, table: QTable) -> Mask:
    """The learner soon leaves a choice that does badly, which must not keep the input's choice in place.

    So that one needs only one try, where the best choice is known, or has had two and beats the input even
    though its Q is marked down for them.
    """
    written, best, known = process.written, process.mdp.greedy(table.q), table.known.copy()
    beats = (table.visits[best] > 1) & (table.q[best] > policy_values(process.mdp, written))
    is_clear = (table.visits[written] > 0) & (known[best] | beats)
    known[written[is_clear]] = known[best[is_clear]] = True
    return known


def _with_unseen(start: Floats, episodes: int) -> Floats:
    """The share of starts that were seen only once is the chance of a new one, which may be anywhere."""
    unseen = np.count_nonzero(np.isclose(start * episodes, 1)) / (episodes + 1)
    return (1 - unseen) * start + unseen / len(start)
