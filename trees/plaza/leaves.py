"""What the plaza's leaves share. The game writes each variable to the blackboard, and reads `order` back."""

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Blackboard
from py_trees.common import Status


class Condition(Behaviour):
    def __init__(self) -> None:
        super().__init__(type(self).__name__)

    def read(self, variable: str) -> object:
        return Blackboard.get(variable)

    def holds(self) -> bool:
        raise NotImplementedError

    def update(self) -> Status:
        return Status.SUCCESS if self.holds() else Status.FAILURE


class Action(Behaviour):
    def __init__(self) -> None:
        super().__init__(type(self).__name__)

    def update(self) -> Status:
        Blackboard.set("order", self.name)
        return Status.SUCCESS
