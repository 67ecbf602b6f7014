"""Rewriting a py_trees tree in place, with the user's own node objects."""

import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.decorators import Decorator

from btopt.expressions.printer import to_text
from btopt.formats.python.behaviours import (
    Guard,
    Observe,
    Predicate,
    Proxy,
    forward,
    predicate_of,
    share_observations,
)
from btopt.formats.python.objects import ObjectReader, argument_attributes, make, parallel_policy
from btopt.formats.python.overlay import Overlay
from btopt.formats.python.settings import (
    BehavioursByPosition,
    changed_values,
    keep_numbers,
    registered_keys,
    write_settings,
)
from btopt.tree.nodes import Kind, Node


def graft(root: Behaviour, overlay_for: Callable[[Node], Overlay], observe: Observe | None) -> None:
    """Give the tree under `root` the shape of the overlay that `overlay_for` finds for it."""
    reader = ObjectReader({})
    overlay = overlay_for(reader.read(root))
    _check(overlay, reader.objects)
    keep_numbers(overlay.original, reader.objects)
    optional = _optional_keys(reader.objects)
    if root.status is Status.RUNNING:
        root.stop(Status.INVALID)
    grafter = _Grafter(root, overlay, reader.objects, observe)
    top = grafter.place(overlay.root, is_top=True)
    if top is not root:
        forward(root, top)
    for behaviour in root.iterate():
        if (predicate := predicate_of(behaviour)) is not None:
            predicate.observe = predicate.observe or observe  # The user's own guards read it too.
            predicate.optional = optional
    share_observations(root)


def _optional_keys(objects: BehavioursByPosition) -> set[str]:
    """The blackboard keys that the user's tree uses, and may find unset: py_trees' checks then just fail."""
    keys: set[str] = set()
    for behaviour in objects.values():
        predicate = predicate_of(behaviour)
        keys.update(registered_keys(behaviour) if predicate is None else predicate.optional)
    return keys


def _check(overlay: Overlay, objects: BehavioursByPosition) -> None:
    """Try out all that can be refused, so that a refusal leaves the user's tree as it was."""
    for _, node in overlay.root.walk():
        if node.origin is None:
            make(node, [Guard("true") for _ in node.children], None)
        elif node.ports == overlay.original.at(node.origin).ports:
            continue
        elif node.kind is Kind.PARALLEL:
            parallel_policy(node, [])
        elif node.spec.ports:
            argument_attributes(node)
        elif not hasattr(objects[node.origin], "btopt_ports"):
            changed_values(objects[node.origin], node)


class _Grafter:
    def __init__(
        self, root: Behaviour, overlay: Overlay, objects: BehavioursByPosition, observe: Observe | None
    ) -> None:
        self.root = root
        self.original = overlay.original
        self.objects = objects
        self.observe = observe
        nodes = (node for _, node in overlay.root.walk() if node.origin is not None)
        self.uses = Counter(objects[node.origin] for node in nodes)
        self.pristine = {behaviour: dict(vars(behaviour)) for behaviour in objects.values()}
        self.placed: set[Behaviour] = set()
        self.proxies: dict[Behaviour, Proxy] = {}
        for behaviour in self.pristine.keys() - {root}:
            behaviour.parent = None

    def place(self, node: Node, is_top: bool = False) -> Behaviour:
        old = None if node.origin is None else self.original.at(node.origin)
        if old is None or (old.kind is Kind.CHECK and node.test != old.test):
            return make(node, list(map(self.place, node.children)), self.observe)
        is_same_leaf = not (old.children or node.children) and node.ports == old.ports
        behaviour = self._take(self.objects[node.origin], is_top, is_same_leaf)
        if not isinstance(behaviour, Proxy):
            self._adopt(behaviour, list(map(self.place, node.children)))
            self._adjust(behaviour, old, replace(node, kind=old.kind, builtin=old.builtin))
        return behaviour

    def _take(self, behaviour: Behaviour, is_top: bool, is_same_leaf: bool) -> Behaviour:
        """The user's object, or what stands for it where it is needed once more."""
        is_taken = behaviour in self.placed or (behaviour is self.root and not is_top)
        self.placed.add(behaviour)
        if not is_same_leaf or self.uses[behaviour] == 1:
            return self._twin(behaviour) if is_taken else behaviour
        first = self.proxies.get(behaviour)
        proxy = Proxy(first.leaf if first else self._twin(behaviour) if is_taken else behaviour, first)
        self.proxies.setdefault(behaviour, proxy)
        return proxy

    def _twin(self, behaviour: Behaviour) -> Behaviour:
        """A second object with the same attributes. It shares the game's objects that they refer to."""
        twin = object.__new__(type(behaviour))
        vars(twin).update(self.pristine[behaviour], id=uuid.uuid4(), parent=None)
        return twin

    def _adopt(self, parent: Behaviour, children: list[Behaviour]) -> None:
        parent.children = children
        for child in children:
            child.parent = parent
        if isinstance(parent, Decorator) and children:
            parent.decorated = children[0]
        if hasattr(parent, "current_child"):
            parent.current_child = None

    def _adjust(self, behaviour: Any, old: Node, node: Node) -> None:
        if node.name != old.name:
            behaviour.name = node.name
        if node.memory != old.memory:
            behaviour.memory = node.memory
        if node.test is not None and node.test != old.test:
            behaviour.condition = Predicate(to_text(node.test), self.observe)
        if node.kind is Kind.PARALLEL and (node.ports != old.ports or node.port("selected")):
            behaviour.policy = parallel_policy(node, behaviour.children)
        elif node.ports != old.ports and not node.spec.ports:
            write_settings(behaviour, node)
        elif node.ports != old.ports:
            vars(behaviour).update(argument_attributes(node))
