"""The suspect's first tree, as py_trees code. It chooses as suspect.xml does."""

import operator

from leaves import Action, Condition
from py_trees.behaviour import Behaviour
from py_trees.behaviours import CheckBlackboardVariableValue
from py_trees.common import ComparisonExpression
from py_trees.composites import Selector, Sequence


class Cornered(Condition):
    def holds(self) -> bool:
        return self.read("health") == "low" and self.read("guard_distance") == "near"


class GuardSpotted(Condition):
    def holds(self) -> bool:
        return bool(self.read("guard_spotted"))


class IsSeen(Condition):
    def holds(self) -> bool:
        return bool(self.read("seen"))


class Surrender(Action):
    """Give up to the guard."""


class Flee(Action):
    """Run from the guard."""


class AttackVip(Action):
    """Strike at the VIP."""


class SearchVip(Action):
    """Look for the VIP in the crowd."""


class AttackGuard(Action):
    """Close in on the guard and fight."""


def build() -> Behaviour:
    found = CheckBlackboardVariableValue("found?", ComparisonExpression("vip_found", True, operator.eq))
    return Selector(
        "priorities",
        memory=False,
        children=[
            Sequence("give up", memory=False, children=[Cornered(), Surrender()]),
            Sequence("fight", memory=False, children=[GuardSpotted(), AttackGuard()]),
            Sequence("run", memory=False, children=[IsSeen(), Flee()]),
            Sequence("strike", memory=False, children=[found, AttackVip()]),
            SearchVip(),
        ],
    )
