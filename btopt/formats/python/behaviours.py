"""The behaviours that a rewritten py_trees tree is made of, beside the user's own."""

# Annotations are not postponed here, because py_trees 2.5's XML parser needs Guard's as types.
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Blackboard
from py_trees.common import Status
from py_trees.composites import Selector, Sequence

from btopt.errors import InputError, suggest
from btopt.expressions.evaluator import CompiledExpression, scalar_evaluator
from btopt.expressions.parser import parse_script
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Name, walk
from btopt.formats.python.operators import OPERATIONS, UNSET, BareWord
from btopt.formats.python.versions import XmlLeaf

Observe = Callable[[], Mapping[str, Any]]
SUCCESS, FAILURE = Status.SUCCESS, Status.FAILURE


@lru_cache(maxsize=4096)
def compile_test(code: str) -> tuple[Expression, CompiledExpression, frozenset[str]]:
    """A script's syntax tree, its function, and the names that it compares with other names."""
    script = parse_script(code)
    if script.assigns:
        raise InputError(f"a guard cannot assign, as \"{code}\" does. Compare with '=='.")
    words: set[str] = set()
    for part in walk(script.value):
        match part:
            case Apply(symbol, (Name(left), Name(right))) if symbol in COMPARISONS:
                words |= {left, right}
    return script.value, scalar_evaluator(script.value, OPERATIONS), frozenset(words)


class GuardPredicate(dict[str, Any]):
    """A script over the game's raw values. It is its own mapping of them, read as they are needed."""

    def __init__(self, code: str, observe: Observe | None = None, optional: Collection[str] = ()) -> None:
        self.code = code
        self.observe = observe
        self.optional = optional
        self.find_original: Callable[[], Expression | None] | None = None
        """Gives the test of the user's own tree that this one stands for."""
        self.expression, self._evaluate, self._words = compile_test(code)
        self.observed: Mapping[str, Any] = {}

    def __call__(self) -> bool:
        return self.holds(self.observe() if self.observe else self.observed)

    def holds(self, observed: Mapping[str, Any]) -> bool:
        """Whether the script is true of the observation, with the blackboard for what that lacks."""
        self.observed = observed
        try:
            return bool(self._evaluate(self))
        except KeyError as error:
            if self._is_optional(str(error.args[0])) and self._original is not None:
                return self._original.holds(observed)
            raise self._not_set(str(error.args[0])) from None
        except (TypeError, ValueError, ArithmeticError) as error:
            cause = f'the guard "{self.code}" cannot be worked out: {error}'
            raise InputError(f"{cause}. Check the values that it reads.") from None

    def __missing__(self, name: str) -> Any:
        if name in self.observed:
            return self.observed[name]
        key, _, path = name.removeprefix("@").partition(".")
        try:
            value = self.observed[key] if key in self.observed else Blackboard.storage["/" + key]
            return attrgetter(path)(value) if path else value
        except (KeyError, AttributeError):
            if self._is_optional(name):
                if self._original is None:
                    return UNSET
            elif name in self._words:
                return BareWord(name)
            raise KeyError(name) from None

    @cached_property
    def _original(self) -> "GuardPredicate | None":
        """What answers instead when this one meets an optional key that is not set."""
        test = self.find_original() if self.find_original else None
        return None if test is None else GuardPredicate(to_text(test), optional=self.optional)

    def _is_optional(self, name: str) -> bool:
        return name in self.optional or name.removeprefix("@").partition(".")[0] in self.optional

    def _not_set(self, name: str) -> InputError:
        known = [*self.observed, *(key.removeprefix("/") for key in Blackboard.storage)]
        fix = "Return it from observe()." if self.observe else "Put it on the blackboard, or pass observe."
        cause = f"the guard \"{self.code}\" reads '{name}', which the game has not set"
        return InputError(f"{cause}. {fix}{suggest(name, known)}")


class Guard(XmlLeaf):
    """A condition that succeeds if `code` holds for `observe()`, or else for the blackboard.

    A variable that is not set is an error, unless it is `optional`: then each test of it fails.
    Importing this class registers `<Guard code="..."/>` with py_trees' XML parser, where there is one.
    """

    def __init__(
        self,
        code: str,
        name: str = "",
        observe: Observe | None = None,
        *,
        optional: Collection[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name or code, **kwargs)
        self.test = GuardPredicate(code, observe, optional)
        self.successor: Guard | None = None
        """The guard that is ticked next when this one fails, with nothing in between."""
        self.handed: Mapping[str, Any] | None = None

    def update(self) -> Status:
        test = self.test
        observed = self.handed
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


def predicate_of(behaviour: Behaviour) -> GuardPredicate | None:
    """The script that a Guard tests, or an EternalGuard that was given one."""
    held = behaviour.test if isinstance(behaviour, Guard) else vars(behaviour).get("condition")
    return held if isinstance(held, GuardPredicate) else None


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


class LeafProxy(Behaviour):
    """A stand-in for a leaf that has several places in a tree. The place that ticked it last owns it."""

    def __init__(self, leaf: Behaviour, first: "LeafProxy | None") -> None:
        super().__init__(leaf.name)
        self.leaf = leaf
        self.first = first or self
        self.owner: LeafProxy | None = None
        if first is None:  # So that the leaf is set up, and shut down, once.
            self.children = [leaf]
            leaf.parent = self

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
    root.children = [top]
    top.parent = root


def stood_for(node: Behaviour) -> Behaviour:
    """The behaviour behind a proxy or a handle."""
    node = vars(node).get("btopt_top", node)
    return node.leaf if isinstance(node, LeafProxy) else node
