"""The guard's first tree, as py_trees code. It chooses as guard.xml does."""

import operator

from leaves import Action, Condition
from py_trees.behaviour import Behaviour
from py_trees.behaviours import CheckBlackboardVariableValue
from py_trees.common import ComparisonExpression
from py_trees.composites import Selector, Sequence


class SuspectInSight(Condition):
    def holds(self) -> bool:
        return self.read("suspect_distance") != "far"


class BadlyHurt(Condition):
    def holds(self) -> bool:
        return self.read("health") == "low"


class PartnerFar(Condition):
    def holds(self) -> bool:
        return self.read("partner_distance") == "far"


class Chase(Action):
    """Close in on the suspect and try for an arrest."""


class Flee(Action):
    """Break off from the suspect."""


class Patrol(Action):
    """Walk the round."""


class FindPartner(Action):
    """Head for the other guard."""


class FindSuspect(Action):
    """Comb the crowd."""


def build() -> Behaviour:
    fit = CheckBlackboardVariableValue("fit?", ComparisonExpression("health", "high", operator.eq))
    return Selector(
        "priorities",
        memory=False,
        children=[
            Sequence("pursue", memory=False, children=[SuspectInSight(), Chase()]),
            Sequence("survive", memory=False, children=[BadlyHurt(), Flee()]),
            Sequence("regroup", memory=False, children=[PartnerFar(), FindPartner()]),
            Sequence("sweep", memory=False, children=[fit, FindSuspect()]),
            Patrol(),
        ],
    )
