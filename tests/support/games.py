"""Small games, each in another of the styles in which people write py_trees NPCs."""

import operator
import random
from enum import Enum

import numpy as np
from py_trees import behaviours, decorators
from py_trees.behaviour import Behaviour
from py_trees.blackboard import Blackboard
from py_trees.common import ComparisonExpression, ParallelPolicy, Status
from py_trees.composites import Parallel, Selector, Sequence
from py_trees.trees import BehaviourTree

import btopt


class Leaf(Behaviour):
    """Conditions and actions alike: a function that gives a status, or true or false."""

    def __init__(self, name, function):
        super().__init__(name)
        self.function = function

    def update(self):
        result = self.function()
        return result if isinstance(result, Status) else Status.FAILURE if result is False else Status.SUCCESS


class Timed(Behaviour):
    """Runs for some frames, and then has its effect. It insists on being stopped before it starts again."""

    def __init__(self, name, frames, effect, applies=lambda: True):
        super().__init__(name)
        self.frames, self.effect, self.applies, self.left = frames, effect, applies, None

    def initialise(self):
        assert self.left is None, f"{self.name} was started twice"
        self.left = self.frames

    def update(self):
        if not self.applies():
            return Status.FAILURE
        self.left -= 1
        if self.left:
            return Status.RUNNING
        self.effect()
        return Status.SUCCESS

    def terminate(self, new_status):
        self.left = None


def check(variable, compare, value):
    return behaviours.CheckBlackboardVariableValue(variable, ComparisonExpression(variable, value, compare))


class Foe(Enum):
    NEAR = 1
    FAR = 2


class Duel(btopt.Game):
    """Blackboard checks with bad thresholds, a nested selector, an enum and a BehaviourTree."""

    discount = 0.95

    def reset(self, seed):
        self.hp, self.foe, self.frame, self.score = 10, Foe.FAR, 0, 0
        engage = Selector(
            "Engage",
            False,
            [
                Sequence("Retreat", True, [check("hp", operator.lt, 2), Leaf("Flee", self.flee)]),
                Leaf("Strike", self.strike),
            ],
        )
        combat = Sequence("Combat", False, [check("foe", operator.eq, Foe.NEAR), engage])
        rest = Sequence("Recover", True, [check("hp", operator.lt, 3), Leaf("Rest", self.rest)])
        self.tree = BehaviourTree(Selector("Duel", False, [combat, rest, Leaf("Seek", self.seek)]))
        return self.tree

    def strike(self):
        if self.foe is Foe.NEAR:
            self.score += 1
            self.hp -= random.choice([0, 1, 4])

    def flee(self):
        self.foe = Foe.FAR

    def rest(self):
        self.hp = min(self.hp + (2 if self.foe is Foe.FAR else -2), 10)

    def seek(self):
        self.foe = Foe.NEAR

    def observe(self):
        return {"hp": self.hp, "foe": self.foe}

    def step(self):
        Blackboard.set("hp", self.hp)
        Blackboard.set("foe", self.foe)
        self.frame, self.score = self.frame + 1, 0
        self.tree.tick()
        return self.score - 10 * (self.hp <= 0), self.hp <= 0 or self.frame == 40


class Miner(btopt.Game):
    """No conditions, a selector with memory, long actions, numpy's generator, and a score at the end."""

    def reset(self, seed):
        self.load, self.sold, self.frame = 0, 0, 0
        sell = Timed("Sell", 6, self.sell, applies=lambda: self.load > 0)
        dig = Timed("Dig", 2, self.dig, applies=lambda: self.load < 8)
        self.root = Selector("Miner", True, [sell, dig])
        return self.root

    def dig(self):
        self.load = min(self.load + int(np.random.randint(1, 3)), 8)

    def sell(self):
        self.sold, self.load = self.sold + self.load, 0

    def observe(self):
        return {"load": self.load, "sold": self.sold}

    def step(self):
        self.root.tick_once()
        self.frame += 1
        return (self.sold, True) if self.frame == 50 else (0, False)


class InTurn(Selector):
    """A sequence that subclasses Selector, as one project's does."""

    def tick(self):
        for child in self.children:
            yield from child.tick()
            if child.status is not Status.SUCCESS:
                break
        self.status = child.status
        yield self


class Hunter(btopt.Game):
    """A condition that stores what its action reads, unseen prey, and a composite that overrides tick."""

    discount = 0.95

    def reset(self, seed):
        self.energy, self.prey, self.target, self.frame, self.caught = 1.0, None, None, 0, 0.0
        hunt = Sequence("Hunt", False, [Leaf("SeesPrey", self.look), Leaf("Pounce", self.pounce)])
        choice = Selector("Choose", False, [hunt, Leaf("Doze", self.doze)])
        self.root = InTurn("Hunter", False, [Leaf("Breathe", lambda: True), choice])
        return self.root

    def look(self):
        self.target = self.prey
        return self.target is not None

    def pounce(self):
        assert self.target is self.prey is not None, "pounced past a failed condition"
        self.caught, self.energy = self.energy**2, max(self.energy - 0.3, 0.0)

    def doze(self):
        self.energy = min(self.energy + 0.1, 1.0)

    def observe(self):
        return {"energy": self.energy}

    def step(self):
        self.prey = object() if random.random() < 0.7 else None
        self.frame, self.caught = self.frame + 1, 0.0
        self.root.tick_once()
        return self.caught, self.frame == 40


class Tank(btopt.Game):
    """Two selectors that run side by side, and a brain that thinks only on every other frame."""

    discount = 0.97

    def reset(self, seed):
        self.heat, self.mines, self.frame, self.firing, self.fast = 0.0, False, 0, False, False

        def order(name, **settings):
            return Leaf(name, lambda: vars(self).update(settings) or Status.RUNNING)

        fire = decorators.EternalGuard("Cool", order("Fire", firing=True), lambda: self.heat < 9.5)
        gun = Selector("Gun", False, [fire, order("Vent", firing=False)])
        tracks = Selector("Tracks", False, [order("Dash", fast=True), order("Creep", fast=False)])
        self.root = Parallel("Tank", ParallelPolicy.SuccessOnAll(), [gun, tracks])
        return self.root

    def observe(self):
        return {"heat": self.heat, "mines": self.mines}

    def step(self):
        if self.frame % 2 == 0:
            self.mines ^= random.random() < 0.2
            self.root.tick_once()
        self.frame += 1
        self.heat = max(self.heat + (random.uniform(0.5, 1) if self.firing else -1), 0)
        reward = self.firing * (1 if self.heat < 6 else -1) + self.fast * (-1 if self.mines else 0.5)
        return reward, self.frame == 50


class Courier(btopt.Game):
    """Already right, in the style "goal met, else achieve it"."""

    def reset(self, seed):
        self.at, self.parcel, self.door = 0, random.randint(2, 6), random.randint(-5, -1)
        self.holding = self.delivered = False

        def goal(name, met, *steps):
            return Selector(name, False, [Leaf(f"{name}?", met), Sequence(f"Get {name}", False, steps)])

        def walk(name, place):
            return goal(name, lambda: self.at == place, Leaf("Walk", lambda: self.walk(place)))

        take = Leaf("Take", lambda: setattr(self, "holding", self.at == self.parcel))
        drop = Leaf("Drop", lambda: setattr(self, "delivered", self.holding and self.at == self.door))
        holding = goal("Holding", lambda: self.holding, walk("AtParcel", self.parcel), take)
        self.root = goal("Delivered", lambda: self.delivered, holding, walk("AtDoor", self.door), drop)
        return self.root

    def walk(self, place):
        self.at += 1 if place > self.at else -1
        return Status.RUNNING

    def observe(self):
        return {"at": self.at, "holding": self.holding}

    def step(self):
        self.root.tick_once()
        return (10, True) if self.delivered else (-0.1, False)


class Lottery(btopt.Game):
    """No choice matters, though each draws from `random` and so changes the luck that follows."""

    discount = 0.9

    def reset(self, seed):
        self.mood, self.frame = 0, 0
        cheer = Sequence(
            "Cheer", False, [Leaf("Happy", lambda: self.mood > 1), Timed("Dance", 2, random.random)]
        )
        self.root = Selector("Lottery", False, [cheer, Timed("Hum", 1, random.random), Timed("Sit", 3, list)])
        return self.root

    def observe(self):
        return {"mood": self.mood}

    def step(self):
        self.root.tick_once()
        self.mood, self.frame = random.randrange(4), self.frame + 1
        return random.gauss(0, 1), self.frame == 10
