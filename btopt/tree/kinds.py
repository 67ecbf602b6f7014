"""The engines, dialects, statuses and kinds of node."""

from enum import Enum


class Engine(Enum):
    """The library that runs a tree, and so gives its nodes their meaning."""

    BTCPP = "BehaviorTree.CPP"
    PY_TREES = "py_trees"


class Dialect(Enum):
    """A variety of tree XML."""

    BTCPP_3 = "BehaviorTree.CPP format 3"
    BTCPP_4 = "BehaviorTree.CPP format 4"
    PY_TREES = "py_trees"

    @property
    def engine(self) -> Engine:
        return Engine.PY_TREES if self is Dialect.PY_TREES else Engine.BTCPP


class Status(Enum):
    """The result of ticking a node."""

    SUCCESS = "SUCCESS"
    FAILURE = "FAILURE"
    RUNNING = "RUNNING"
    SKIPPED = "SKIPPED"


SUCCESS, FAILURE, RUNNING, SKIPPED = Status


class Kind(Enum):
    """The broad class of a node."""

    SELECTOR = "selector"
    SEQUENCE = "sequence"
    PARALLEL = "parallel"
    CONDITIONAL = "conditional"
    """A control in which a child's position is its role, such as IfThenElse or RecoveryNode."""
    DECORATOR = "decorator"
    SUBTREE = "subtree"
    """A call. Its one child is the called tree; it has none if that tree was not found."""
    UNKNOWN = "unknown"
    """A composite or decorator whose meaning we do not know."""
    CHECK = "check"
    """A script or blackboard check, with its `test` where that can be read."""
    CONSTANT = "constant"
    """A leaf that always has one status."""
    SCRIPT = "script"
    """A built-in leaf that only writes to the blackboard."""
    CONDITION = "condition"
    ACTION = "action"
    LEAF = "leaf"
    """A custom leaf that is not declared a condition or an action."""
