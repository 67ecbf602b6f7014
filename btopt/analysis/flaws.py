"""Faults in a tree's logic: branches that never run, tests that never vary, and ticks that do nothing."""

from __future__ import annotations

from collections.abc import Iterator

from btopt.analysis.finding import Finding
from btopt.analysis.guesses import with_guessed_leaves
from btopt.analysis.logic import Logic, StateSet
from btopt.analysis.reach import Reach, Sweep
from btopt.expressions.printer import to_text
from btopt.expressions.syntax import FALSE, TRUE, Literal, all_of, names, split
from btopt.tree.branches import actions, branch_name, guard_parts, has_action, nodes_in
from btopt.tree.edit import guard_of, part_test
from btopt.tree.nodes import Kind, Node, Position
from btopt.tree.rules import RUNNING, SUCCESS
from btopt.tree.wording import shortened


class Flaws:
    """Without a world any action may fail, and what holds only if none does is as a rule a warning."""

    def __init__(self, root: Node, logic: Logic) -> None:
        self.root, self.logic = with_guessed_leaves(root), logic
        self._scope = " in this world" * logic.has_world
        self._sweep = sweep = Sweep(self.root, logic, fallible=False)
        self._start = Reach(logic.everything, sweep.nothing)
        self._outcomes = sweep.visit(self.root, (), self._start)
        self._runs = self._can_run = frozenset(sweep.reached)
        if not logic.has_world:
            wary = Sweep(root, logic, fallible=True)
            wary.visit(root, (), self._start)
            self._can_run = frozenset(wary.reached)
        self._told: set[Position] = set()

    def in_branches(self) -> Iterator[Finding]:
        yield from self._dead(self.root, ())
        yield from self._constant_tests()

    def idle_states(self) -> Iterator[Finding]:
        """A tick that succeeds with no action has met its goal, which matters only to a world."""
        for status, reach in self._outcomes.items():
            met = status in (SUCCESS, RUNNING)
            if not has_action(self.root) or (met and not self.logic.has_world):
                continue
            unplanned = reach.fresh & ~self.logic.may_idle
            states = unplanned if unplanned.any() else reach.fresh
            if states.any() and (example := self.logic.example(states)):
                fix = "The tree succeeds there." if met else "Add a last branch with no condition."
                is_fault = self.logic.has_world and not met and bool(unplanned.any())
                yield Finding(
                    "no-action", f"no action runs when {example}. {fix}", self.root.location, is_fault
                )

    def _dead(self, node: Node, position: Position) -> Iterator[Finding]:
        for index, child in enumerate(() if node.kind is Kind.ACTION else node.children):
            here = (*position, index)
            inside = {(*here, *inner) for inner, _ in actions(child)}
            is_dead = inside and inside.isdisjoint(self._runs) and (node.children[1:] or not child.children)
            if is_dead and (finding := self._why_dead(here, certain=inside.isdisjoint(self._can_run))):
                yield finding
                if node.kind is Kind.SEQUENCE:
                    return
            else:
                yield from self._dead(child, here)

    def _why_dead(self, position: Position, certain: bool) -> Finding | None:
        branch, parent = self.root.at(position), self.root.at(position[:-1])
        name, written, own = f"'{shortened(branch_name(branch), 60)}'", guard_of(branch), self._guard(branch)
        guard = f"`{shortened(to_text(written), 100)}`"
        if written == FALSE:
            return Finding(
                "switched-off", f"{name} never runs: its guard is `false`.", branch.location, False
            )
        if not own.any():
            self._told.update((*position, *inner) for inner, _ in branch.walk())
            message = f"{name} never runs: its guard {guard} is never true{self._scope}. Correct it."
            return Finding("never-true", message, branch.location, certain)
        takers, covered = self._takers(position, own) if parent.kind is Kind.SELECTOR else ([], False)
        if not certain and not (covered and written != TRUE):
            return None  # A fallback for when an action fails.
        if not covered:
            cause = "what comes before it rules it out"
            if parent.kind is Kind.SEQUENCE and position[-1]:
                cause = (
                    f"'{parent.children[position[-1] - 1].label}', before it, never lets the sequence go on"
                )
            if position in self._runs or (
                parent.kind is Kind.SELECTOR and position[:-1] in self._runs and self.logic.has_world
            ):
                cause = "wherever it is tried, its guard fails or its action is not available"
            return Finding("unreachable", f"{name} never runs{self._scope}: {cause}.", branch.location)
        above = " or ".join(f"'{branch_name(taker)}'" for taker in takers[:4]) + " or others" * (
            len(takers) > 4
        )
        wide = [self._guard(taker) for taker in takers]
        if len(takers) == 1 and not (self.logic.everything & ~wide[0]).any():
            kind, cause = "unreachable", f"{above} comes first and is always taken"
        else:
            where = "in every state" if written == TRUE else f"wherever {guard} holds"
            kind, cause = "shadowed", f"{where}, {above} is taken first"
        if certain:
            message = f"{name} never runs{self._scope}: {cause}. Move it up, or narrow the guards above it."
            return Finding(kind, message, branch.location)
        # A script that only narrows an earlier one is the usual slip in ordering, and hardly ever a fallback.
        narrower = kind == "shadowed" and len(takers) == 1 and bool((wide[0] & ~own).any())
        slip = narrower and set(names(written)) == set(names(guard_of(takers[0])))
        message = f"{name} runs only if an action fails: {cause}. Move it up, unless it is a fallback."
        return Finding(kind, message, branch.location, slip)

    def _guard(self, branch: Node) -> StateSet:
        test = all_of(part_test(branch, part, self.logic.meaning) for part in guard_parts(branch))
        return self.logic.where(test) & self.logic.everything

    def _takers(self, position: Position, states: StateSet) -> tuple[list[Node], bool]:
        """The earlier siblings that take some of the states, and whether together they take all."""
        takers = []
        for index, sibling in enumerate(self.root.at(position[:-1]).children[: position[-1]]):
            outcomes = self._sweep.visit(sibling, (*position[:-1], index), Reach(states, self._sweep.nothing))
            takers += [sibling] * bool(outcomes.keys() & {SUCCESS, RUNNING})
            left = self._sweep.nothing
            for status in outcomes.keys() - {SUCCESS, RUNNING}:
                left = left | outcomes[status].fresh | outcomes[status].later
            if not (states := left).any():
                return takers, True
        return takers, False

    def _constant_tests(self) -> Iterator[Finding]:
        logic = self.logic
        for position, node in nodes_in(self.root):
            named = node.kind is Kind.CONDITION and node.test is None
            for test in () if position in self._told else [*node.expressions(), *[None] * named]:
                # A part that never varies is a fault even where the whole does.
                terms = [] if test is None else [*split(test, "&&"), *split(test, "||")]
                for part in dict.fromkeys([test, *terms]):
                    holds = logic.where(logic.meaning(node, part))
                    never = not (logic.everything & holds).any()
                    if isinstance(part, Literal) or not (never or not (logic.everything & ~holds).any()):
                        continue
                    text = f"'{node.label}'" if part is None else f"`{shortened(to_text(part), 100)}`"
                    word = "never" if never else "always"
                    message = f"{text} is {word} true{self._scope}. Correct it, or remove it."
                    yield Finding(
                        f"{word}-true", message, node.location, part is test and (never or not named)
                    )
                    break
