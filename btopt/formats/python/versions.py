"""What differs between the releases of py_trees, of which the game or ROS chooses one."""

import re
from types import FunctionType
from typing import TYPE_CHECKING, Any

import py_trees
from py_trees.behaviour import Behaviour

from btopt.errors import InputError

OLDEST = (2, 2)
VERSION = py_trees.version.__version__

if tuple(map(int, re.findall(r"\d+", VERSION))) < OLDEST:
    where = f"{py_trees.__path__[0]} is {VERSION}"
    raise InputError(f"btopt needs py_trees 2.2 to 2.6, and {where}. Run `pip install -U py_trees`.")

if TYPE_CHECKING or not hasattr(py_trees, "ports"):  # Ports and the XML parser came in 2.5.
    XmlLeaf = Behaviour
else:

    class XmlLeaf(py_trees.ports.BehaviourWithPorts, register=False):
        """A behaviour without ports that py_trees' XML parser knows by its class's name, if that is free."""

        INPUT_PORTS = OUTPUT_PORTS = {}  # noqa: RUF012
        input_ports = output_ports = staticmethod(dict)  # 2.5 asks these instead.

        def __init_subclass__(cls, **options: Any) -> None:
            is_free = cls.__name__ not in py_trees.ports.get_ports_registry()
            super().__init_subclass__(**{"register": is_free} | options)


def compared_value(check: Any) -> Any:
    """The value of a ComparisonExpression, or the user's function that gives it. 2.4 added the function."""
    return constant_of(check.value_generator) if hasattr(check, "value_generator") else check.value


def constant_of(generator: Any) -> Any:
    """The constant that py_trees has wrapped in a function of its own. Anything else is returned as it is."""
    is_lambda = isinstance(generator, FunctionType) and generator.__name__ == "<lambda>"
    return generator() if is_lambda and str(generator.__module__).startswith("py_trees.") else generator
