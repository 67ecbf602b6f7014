"""What a tree does in a world, found by ticking it in a real engine. It uses nothing of btopt's."""

from typing import NamedTuple

from tests.engines.trees import TARGET
from tests.engines.worlds import DISCOUNT, LOW

HORIZON = 34
"""The steps that count. Later ones add less than 1e-8."""


class Step(NamedTuple):
    action: str | None
    reward: float
    state: dict


class Player:
    """The game around a tree: it answers the leaves, and keeps the engine's blackboard up to date.

    `load(player)` gives an engine, which has `tick`, `halt`, `write` and `erase`.
    """

    def __init__(self, load, world, sensed, has_memory):
        self.load, self.world, self.sensed, self.has_memory = load, world, sensed, has_memory
        self.actions_finish = True
        self.state, self.steps, self.has_aimed, self.has_scanned = None, [], False, False
        self.engine = load(self)

    def leaf(self, kind, name, ports):
        """Tick a custom leaf, and return the name of its status. An output port is a function."""
        if kind == "Scan":
            self.has_scanned = True
            ports["into"](self.state[self.sensed])
            return "SUCCESS"
        if kind == "Log":
            return "SUCCESS"
        if kind == "Low":
            return _status(float(ports["value"]) < LOW)
        if kind == "Aim":
            self.has_aimed = self.world.is_available("Attack", self.state)
            return _status(self.has_aimed)
        if kind == "Fire":
            assert self.has_aimed, "Fire ran without Aim"
            self.has_aimed = not self.actions_finish
            return self._act("Attack")
        settings = ", ".join(f"{port}={value}" for port, value in ports.items())
        key = name if kind == "Do" else f"{kind}({settings})" if ports else kind
        if key in self.world.conditions:
            return _status(self.world.conditions[key].holds(self.state))
        return self._act(key)

    def _act(self, action):
        if not self.world.is_available(action, self.state):
            return "FAILURE"
        if not self.actions_finish:
            self.steps.append(Step(action, 0, self.state))
            return "RUNNING"
        self._step(action)
        return "SUCCESS"

    def _step(self, action):
        reward, after = self.world.step(action, self.state)
        self.steps.append(Step(action, reward, after))
        self._enter(after)

    def _enter(self, state):
        self.state = state
        for name, value in state.items():
            if name != self.sensed or self.has_scanned:
                self.engine.write(name, value)

    def _begin(self, state):
        self.steps, self.has_scanned = [], False
        self.engine.erase(TARGET)
        if self.sensed:
            self.engine.erase(self.sensed)
        self._enter(state)

    def run(self, state):
        """The steps from that state until the root finishes."""
        self._begin(state)
        while len(self.steps) < HORIZON:
            count = len(self.steps)
            is_running = self.engine.tick()
            if len(self.steps) == count:
                self._step(None)
            if not is_running:
                return self.steps
        self.engine.halt()
        return self.steps

    def runs(self):
        """What a new tree does in each declared state."""
        return [self._renewed().run(state) for state in self.world.states]

    def _renewed(self):
        if self.has_memory:
            self.engine = self.load(self)
        return self

    def expected_return(self, runs):
        total, states = 0.0, self.world.states
        for state in self.world.starts:
            self._renewed()
            steps = []
            while len(steps) < HORIZON:
                steps += self.run(state) if self.has_memory else runs[states.index(state)]
                state = steps[-1].state
            for time, step in enumerate(steps):
                total += DISCOUNT**time * step.reward
                if step.state == self.world.end:
                    break
        return total / len(self.world.starts)

    def running_after(self, *states):
        """The action that is RUNNING after one tick in each of the states, if no action ever finishes."""
        self.actions_finish = False
        self._renewed()._begin(states[0])
        for state in states:
            self.steps = []
            self._enter(state)
            self.engine.tick()
        self.engine.halt()
        self.actions_finish = True
        return self.steps[-1].action if self.steps else None

    def starting(self):
        """The states in which a new tree starts each action."""
        starting = {}
        for state in self.world.states:
            if state != self.world.end and self.world.start is None:
                starting.setdefault(self.running_after(state), []).append(state)
        return starting

    def handovers(self, pairs):
        """Where one action is RUNNING and a new tree would start another: both, the states, and what runs."""
        starting = self.starting()
        for running, other in pairs:
            for first in _ends(starting.get(running, [])):
                for second in starting.get(other, []):
                    yield (running, other), (first, second), self.running_after(first, second)


def _ends(states):
    return states if len(states) < 3 else [states[0], states[-1]]


def _status(succeeds):
    return "SUCCESS" if succeeds else "FAILURE"
