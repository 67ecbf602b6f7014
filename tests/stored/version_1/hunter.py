import operator
import random

from py_trees.behaviour import Behaviour
from py_trees.behaviours import CheckBlackboardVariableValue
from py_trees.blackboard import Blackboard
from py_trees.common import ComparisonExpression, Status
from py_trees.composites import Selector, Sequence

import btopt


class Use(Behaviour):
    def __init__(self, name, game, reach):
        super().__init__(name)
        self.game, self.reach = game, reach

    def update(self):
        self.game.reward = 1 / self.reach if self.game.distance < self.reach else 0
        return Status.SUCCESS


class Hunter(btopt.Game):
    discount = 0.9

    def reset(self, seed):
        self.frame, self.distance = 0, random.uniform(0, 10)
        near = CheckBlackboardVariableValue("near", ComparisonExpression("distance", 0.5, operator.lt))
        stab = Sequence("stab", False, [near, Use("Spear", self, 3)])
        self.root = Selector("hunt", False, [stab, Use("Bow", self, 10)])
        return self.root

    def observe(self):
        return {"distance": self.distance, "day": self.frame % 2 == 0}

    def step(self):
        Blackboard.set("distance", self.distance)
        self.root.tick_once()
        self.frame, self.distance = self.frame + 1, random.uniform(0, 10)
        return self.reward, self.frame == 20
