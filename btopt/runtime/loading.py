"""An XML tree as a py_trees tree, with the game's behaviours for its leaves."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from btopt.errors import InputError, suggest
from btopt.formats.python.behaviours import LeafProxy, Observe, share_observations
from btopt.formats.python.objects import make
from btopt.tree.nodes import Kind, Node


class _Call(Behaviour):
    """A leaf that calls a function on every tick."""

    def __init__(self, name: str, function: Callable[[], Any], is_condition: bool) -> None:
        super().__init__(name)
        self.function = function
        self.is_condition = is_condition

    def update(self) -> Status:
        result = self.function()
        if isinstance(result, Status):
            return result
        if isinstance(result, Behaviour):
            fix = "To make a behaviour with arguments, bind functools.partial(TheClass, ...)."
            raise InputError(f"the function for '{self.name}' returned a behaviour, not a status. {fix}")
        return Status.SUCCESS if result or (result is None and not self.is_condition) else Status.FAILURE


class BehaviourBuilder:
    """A maker of py_trees behaviours for the nodes of a translated tree."""

    def __init__(self, behaviours: Mapping[str, Any], observe: Observe | None) -> None:
        self.behaviours = behaviours
        self.observe = observe
        self.uses: Counter[int] = Counter()
        self.proxies: dict[int, LeafProxy] = {}

    def assemble(self, root: Node) -> Behaviour:
        """The root, ready to tick."""
        self.uses.update(id(self._bound(node)) for _, node in root.walk() if not node.builtin)
        top = self._behaviour(root)
        share_observations(top)
        return top

    def _bound(self, leaf: Node) -> Any:
        for key in (leaf.name, leaf.signature, leaf.type):
            if key in self.behaviours:
                return self.behaviours[key]
        message = f"no behaviour is given for '{leaf.type}'.{suggest(leaf.type, self.behaviours)}"
        raise InputError(message, leaf.location)

    def _behaviour(self, node: Node) -> Behaviour:
        if not node.builtin:
            return self._leaf(node)
        return make(node, list(map(self._behaviour, node.children)), self.observe)

    def _leaf(self, node: Node) -> Behaviour:
        bound = self._bound(node)
        name = node.name or node.type
        if isinstance(bound, Behaviour):
            if self.uses[id(bound)] == 1:
                return bound
            proxy = LeafProxy(bound, self.proxies.get(id(bound)))
            self.proxies.setdefault(id(bound), proxy)
            return proxy
        if not callable(bound):
            message = f"'{node.type}' is bound to {bound!r}. Give a Behaviour, its class, or a function."
            raise InputError(message, node.location)
        # What is bound to one leaf, by its name or with its ports, has no need to be told them.
        is_general = node.name not in self.behaviours and node.signature not in self.behaviours
        ports = {key: value for key, value in node.ports if is_general and not key.startswith("_")}
        target = bound.func if isinstance(bound, partial) else bound
        if not (isinstance(target, type) and issubclass(target, Behaviour)):
            return _Call(name, partial(bound, **ports), node.kind is Kind.CONDITION)
        try:
            behaviour: Behaviour = bound(name=name, **ports)
        except TypeError as error:
            wanted = ", ".join(["name", *ports])
            message = f"cannot make '{node.type}': {error}. Its class must take the keywords {wanted}."
            raise InputError(message, node.location) from error
        return behaviour
