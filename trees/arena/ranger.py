"""The ranger's behaviour tree, as it was first written. It knows nothing of btopt either."""

import random

from game import CRATE, FOUNTAIN, SIZE
from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Selector, Sequence


class Node(Behaviour):
    def __init__(self, world):
        super().__init__(type(self).__name__)
        self.world, self.ranger = world, world.ranger


def status(holds):
    return Status.SUCCESS if holds else Status.FAILURE


class SlimeInRange(Node):
    def update(self):
        self.ranger.target = self.world.nearest()
        return status(self.world.distance(self.ranger.target) < self.ranger.RANGE)


class Hurt(Node):
    def update(self):
        return status(self.ranger.health < 70)


class LowOnArrows(Node):
    def update(self):
        return status(self.ranger.arrows < 3)


class Shoot(Node):
    def update(self):
        self.ranger.drawing += 1
        if self.ranger.drawing < 6:
            return Status.RUNNING
        if self.ranger.arrows:
            self.world.shoot(self.ranger.target)
        return Status.SUCCESS

    def terminate(self, new_status):
        self.ranger.drawing = 0


class WalkTo(Node):
    def __init__(self, world, place):
        super().__init__(world)
        self.place = place

    def update(self):
        return Status.SUCCESS if self.ranger.walk(self.place) else Status.RUNNING


class Drink(Node):
    def update(self):
        self.ranger.health = min(self.ranger.health + 5, 100)
        return Status.SUCCESS if self.ranger.health == 100 else Status.RUNNING


class TakeArrows(Node):
    def update(self):
        self.ranger.arrows = self.ranger.QUIVER
        return Status.SUCCESS


class Wander(Node):
    def initialise(self):
        self.place = complex(random.uniform(0, SIZE), random.uniform(0, SIZE))

    def update(self):
        return Status.SUCCESS if self.ranger.walk(self.place) else Status.RUNNING


def build(world):
    fight = Sequence("Fight", False, [SlimeInRange(world), Shoot(world)])
    heal = Sequence("Heal", True, [Hurt(world), WalkTo(world, FOUNTAIN), Drink(world)])
    restock = Sequence("Restock", True, [LowOnArrows(world), WalkTo(world, CRATE), TakeArrows(world)])
    return Selector("Ranger", False, [fight, heal, restock, Wander(world)])
