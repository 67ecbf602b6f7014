"""Standing in at a panel's gates, in the user's own tree, while their loop ticks it.

The pilot *prefers* a unit: it shuts the gates before that unit and opens those on the way to it. Kept
conditions and actions are ticked as ever, so the unit may refuse, and the tick then goes on as written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from btopt.decisions.live import Option, Panel
from btopt.tree.nodes import Node
from btopt.worlds.game_match import Match, Tick, wrap_tick
from btopt.worlds.observing import Key

NONE = -1
"""In place of a unit: none is preferred, none ran, or none holds the panel."""
LONGEST_STEP = 50
"""The frames after which the pilot chooses again, though nothing has changed."""

FAILURE, RUNNING, SUCCESS = Status.FAILURE, Status.RUNNING, Status.SUCCESS


class Outcome(NamedTuple):
    """What one tick showed. The masks have a bit for each option."""

    ran: int
    tried: int
    """The options whose gates let the tick in."""
    refused: int
    """Those of them whose kept conditions or bodies failed."""
    asked: int
    """The options whose replaced conditions were ticked."""
    denied: int
    """Those of them in which one failed."""


class Mark(NamedTuple):
    """The start of a step, which lasts until the state or the running unit changes."""

    frame: int
    state: Key
    holder: int
    """The running unit, if it keeps others from starting."""
    preferred: int
    outcome: Outcome


class Pilot:
    def __init__(
        self,
        match: Match,
        root: Node,
        panel: Panel,
        look: Callable[[], Key],
        prefer: Callable[[Key, int, int], int],
    ) -> None:
        """`look` gives the state. `prefer` is given that, the holder and the frame, when a choice is due."""
        self.marks: list[Mark] = []
        self._look, self._prefer, self._frames = look, prefer, match.rewards
        self._plans = {NONE: (0, 0)} | {unit.number: _plan(panel, unit) for unit in panel.units}
        self._holders = {
            unit.number: match.behaviour(root, unit.position)
            for unit in panel.units
            if panel.passed_over(unit)
        }
        self._state: Key | None = None
        self._holder = self._preferred = self._ran = NONE
        self._due = self._shut = self._open = 0
        self._entered = self._stopped = self._refused = self._asked = self._denied = 0
        for option in panel.options:
            self._stand_in(match, root, option, sum(1 << o.number for o in panel.under(option.number)))
        wrap_tick(match.behaviour(root, panel.position), self._panel)

    def _stand_in(self, match: Match, root: Node, option: Option, below: int) -> None:
        branch, bit = match.behaviour(root, option.position), 1 << option.number
        for index in option.replaced:
            wrap_tick(match.behaviour(root, (*option.position, index)), self._replaced, bit)
        if option.is_gated and not option.replaced:
            wrap_tick(match.behaviour(root, option.gate), self._body, bit)
        wrap_tick(branch, self._option, option, below)

    def _panel(self, selector: Behaviour, tick: Tick) -> Iterator[Behaviour]:
        state, frame, ran = self._look(), len(self._frames), self._ran
        holder = ran if ran in self._holders and self._holders[ran].status is RUNNING else NONE
        if state != self._state or holder != self._holder or frame >= self._due:
            self._state, self._holder, self._due = state, holder, frame + LONGEST_STEP
            self._preferred, ran = self._prefer(state, holder, frame), NONE - 1
        self._shut, self._open = self._plans[self._preferred]
        self._ran, self._entered, self._stopped, self._refused, self._asked, self._denied = (
            NONE,
            0,
            0,
            0,
            0,
            0,
        )
        for node in tick():
            if node is selector and self._ran != ran:
                self._mark(frame, state)
            yield node

    def _mark(self, frame: int, state: Key) -> None:
        if self.marks and self.marks[-1].frame == frame:  # The game ticks more than once a frame.
            self._due = frame
            return
        tried = self._entered & ~self._stopped
        outcome = Outcome(self._ran, tried, self._refused & tried, self._asked & ~self._shut, self._denied)
        self.marks.append(Mark(frame, state, self._holder, self._preferred, outcome))

    def _option(self, branch: Behaviour, tick: Tick, option: Option, below: int) -> Iterator[Behaviour]:
        bit = 1 << option.number
        self._entered |= bit
        if self._shut & bit and branch.status is RUNNING:
            if not option.latches:
                branch.stop(Status.INVALID)
                self._stopped, branch.status = self._stopped | bit, FAILURE
                yield branch
                return
            self._shut &= ~bit
        for node in tick():
            if node is branch:  # The selector reads no further once a child has not failed.
                if node.status is FAILURE:
                    self._refused |= 0 if self._entered & below else bit
                elif not below:
                    self._ran = option.number
            yield node

    def _body(self, body: Behaviour, tick: Tick, bit: int) -> Iterator[Behaviour]:
        if self._shut & bit:
            self._stopped, body.status = self._stopped | bit, FAILURE
            yield body
        else:
            yield from tick()

    def _replaced(self, condition: Behaviour, tick: Tick, bit: int) -> Iterator[Behaviour]:
        ticked = list(tick())
        self._asked |= bit
        if condition.status is FAILURE:
            self._denied |= bit
        if (self._shut | self._open) & bit:
            condition.status = FAILURE if self._shut & bit else SUCCESS
        if condition.status is FAILURE:
            self._stopped |= bit
        yield from ticked


def _plan(panel: Panel, unit: Option) -> tuple[int, int]:
    """The gates to shut and those to open."""
    path = panel.path(unit)
    before = [o for step in path for o in panel.under(step.parent) if o.number < step.number and o.is_gated]
    return sum(1 << option.number for option in before), sum(1 << option.number for option in path)
