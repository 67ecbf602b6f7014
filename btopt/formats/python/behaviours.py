"""The behaviours that a rewritten py_trees tree is made of, beside the user's own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import Any, ClassVar

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Blackboard
from py_trees.common import Status
from py_trees.composites import Selector, Sequence
from py_trees.ports import BehaviourWithPorts, PortInformation, get_ports_registry

from btopt.errors import InputError, suggest
from btopt.expressions.evaluator import Evaluator, scalar_evaluator
from btopt.expressions.parser import parse_script
from btopt.expressions.syntax import Apply, Expression, Literal, Name, walk

Observe = Callable[[], Mapping[str, Any]]
SUCCESS, FAILURE = Status.SUCCESS, Status.FAILURE


@lru_cache(maxsize=4096)
def compile_test(code: str) -> tuple[Expression, Evaluator, dict[str, list[str]]]:
    """A script's syntax tree, its function, and the words that each variable is compared with."""
    script = parse_script(code)
    if script.assigns:
        raise InputError(f"a guard cannot assign, as \"{code}\" does. Compare with '=='.")
    words: dict[str, list[str]] = {}
    for part in walk(script.value):
        match part:
            case Apply(_, (Name(name), Literal(str(word))) | (Literal(str(word)), Name(name))):
                words.setdefault(name, []).append(word)
    return script.value, scalar_evaluator(script.value), words


class Predicate(dict[str, Any]):
    """A script over the game's raw values. It is its own mapping of them, read as they are needed."""

    def __init__(self, code: str, observe: Observe | None = None) -> None:
        self.code, self.observe = code, observe
        self.expression, self._evaluate, self._words = compile_test(code)
        self.observed: Mapping[str, Any] = {}

    def __call__(self) -> bool:
        return self.holds(self.observe() if self.observe else self.observed)

    def holds(self, observed: Mapping[str, Any]) -> bool:
        self.observed = observed
        try:
            return bool(self._evaluate(self))
        except (TypeError, ArithmeticError) as error:
            message = (
                f'the guard "{self.code}" cannot be worked out: {error}. Check the values that it reads.'
            )
            raise InputError(message) from None

    def __missing__(self, name: str) -> Any:
        value = self.observed[name] if name in self.observed else self._look_up(name)
        if type(value) is str or name not in self._words:
            return value
        # Enum members, and None, match by name: exactly, or else in any case.
        words, spelt = self._words[name], value.name if isinstance(value, Enum) else str(value)
        if spelt in words:
            return spelt
        stored = getattr(value, "value", None)
        return next((word for word in words if word.lower() == spelt.lower() or word == stored), spelt)

    def _look_up(self, name: str) -> Any:
        key, _, path = name.removeprefix("@").partition(".")
        try:
            value = self.observed[key] if key in self.observed else Blackboard.storage["/" + key]
            return attrgetter(path)(value) if path else value
        except (KeyError, AttributeError):
            known = [*self.observed, *(key.removeprefix("/") for key in Blackboard.storage)]
            fix = (
                "Return it from observe()." if self.observe else "Put it on the blackboard, or pass observe."
            )
            cause = f"the guard \"{self.code}\" reads '{name}', which the game has not set"
            raise InputError(f"{cause}. {fix}{suggest(name, known)}") from None


class Guard(BehaviourWithPorts, register="Guard" not in get_ports_registry()):
    """Succeeds if `code` holds for `observe()`, or else for the blackboard.

    Importing this class registers `<Guard code="..."/>` with py_trees' XML parser.
    """

    INPUT_PORTS: ClassVar[dict[str, PortInformation]] = {}  # type: ignore[misc]
    OUTPUT_PORTS: ClassVar[dict[str, PortInformation]] = {}  # type: ignore[misc]

    def __init__(self, code: str, name: str = "", observe: Observe | None = None, **kwargs: Any) -> None:
        super().__init__(name=name or code, **kwargs)
        self.test = Predicate(code, observe)
        self.successor: Guard | None = None
        """The guard that is ticked next when this one fails, with nothing in between."""
        self.handed: Mapping[str, Any] | None = None

    def update(self) -> Status:
        test, observed = self.test, self.handed
        if observed is None:
            observed = test.observe() if test.observe else test.observed
        self.handed = None
        holds = test.holds(observed)
        if self.successor is not None:
            self.successor.handed = None if holds else observed
        return SUCCESS if holds else FAILURE

    # A guard has nothing to initialise or terminate, so it skips Behaviour's bookkeeping.
    def tick(self) -> Iterator[Behaviour]:
        self.status = self.update()
        yield self

    def stop(self, new_status: Status) -> None:
        self.status = new_status


def share_observations(root: Behaviour) -> None:
    """Let each guard that fails hand its observation to the next branch's, which saves a call."""
    nodes = list(root.iterate())
    for node in nodes:
        if isinstance(node, Guard):
            node.successor = node.handed = None
    for node in nodes:
        for left, right in pairwise(node.children if type(node) is Selector else ()):
            first, second = _head(left, (Sequence,)), _head(right, (Sequence, Selector))
            if first and second and first.test.observe and first.test.observe is second.test.observe:
                first.successor = second


def _head(node: Behaviour, through: tuple[type, ...]) -> Guard | None:
    while type(node) in through and node.children:
        node = node.children[0]
    return node if isinstance(node, Guard) else None


class Proxy(Behaviour):
    """One of several places of a leaf, which cannot be copied. The place that ticked it last owns it."""

    def __init__(self, leaf: Behaviour, first: Proxy | None) -> None:
        super().__init__(leaf.name)
        self.leaf, self.first = leaf, first or self
        self.owner: Proxy | None = None
        if first is None:  # So that the leaf is set up, and shut down, once.
            self.children, leaf.parent = [leaf], self

    def tick(self) -> Iterator[Behaviour]:
        if self.first.owner is not self and self.leaf.status is Status.RUNNING:
            self.leaf.stop(Status.INVALID)
        self.first.owner = self
        yield from self.leaf.tick()
        self.status = self.update()
        yield self

    def update(self) -> Status:
        return self.leaf.status

    def stop(self, new_status: Status) -> None:
        if self.first.owner is self:
            self.leaf.stop(new_status)
        self.status = new_status

    def tip(self) -> Behaviour | None:
        return None if self.status is Status.INVALID else self.leaf.tip()


def forward(root: Behaviour, top: Behaviour) -> None:
    """Make `root`, which the game holds, a handle for the tree under `top`."""

    def tick() -> Iterator[Behaviour]:
        yield from top.tick()
        root.status = top.status
        yield root

    def stop(new_status: Status = Status.INVALID) -> None:
        top.stop(new_status)
        root.status = new_status

    def nothing(**_: Any) -> None:
        pass

    vars(root).update(tick=tick, stop=stop, tip=top.tip, setup=nothing, shutdown=nothing, btopt_top=top)
    root.children, top.parent = [top], root


def stood_for(node: Behaviour) -> Behaviour:
    """The behaviour behind a proxy or a handle."""
    node = vars(node).get("btopt_top", node)
    return node.leaf if isinstance(node, Proxy) else node
