from py_trees.behaviours import Success
from py_trees.composites import Selector, Sequence


def build():
    pairs = [("WolfNear", "Hide"), ("Tired", "Nap")]
    branches = [Sequence(action.lower(), True, [leaf(test), leaf(action)]) for test, action in pairs]
    return Selector("needs", False, [*branches, leaf("Eat"), leaf("Pick")])


def leaf(name):
    return type(name, (Success,), {"update": lambda self: Success.update(self)})(name)
