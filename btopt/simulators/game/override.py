"""Standing in at a panel's gates, in the user's own tree, while their loop ticks it.

The pilot *prefers* a unit: it shuts the gates before that unit and opens those on the way to it. Kept
conditions and actions are ticked as ever, so the unit may refuse, and the tick then goes on as written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from btopt.domain.observations import Key
from btopt.simulators.game.episode import GameEpisode, Tick, wrap_tick
from btopt.simulators.game.selectors import LiveBranch, SelectorGroup
from btopt.tree.nodes import Node

NONE = -1
"""In place of a unit: none is preferred, none ran, or none holds the panel."""
LONGEST_STEP = 50
"""The frames after which the pilot chooses again, though nothing has changed."""

FAILURE, INVALID, RUNNING, SUCCESS = Status.FAILURE, Status.INVALID, Status.RUNNING, Status.SUCCESS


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


class BranchOverride:
    def __init__(
        self,
        match: GameEpisode,
        root: Node,
        panel: SelectorGroup,
        look: Callable[[], Key],
        prefer: Callable[[Key, int, int], int],
    ) -> None:
        """`look` gives the state. `prefer` is given that, the holder and the frame, when a choice is due."""
        self.marks: list[Mark] = []
        self._options, self._look, self._prefer, self._frames = panel.options, look, prefer, match.rewards
        self._branches = [match.behaviour(root, option.position) for option in panel.options]
        self._units = [(unit.number, self._branches[unit.number]) for unit in panel.units]
        self._inner = {o.number: match.behaviour(root, o.inner) for o in panel.options if o.inner is not None}
        self._plans = {NONE: (0, 0)} | {unit.number: _plan(panel, unit) for unit in panel.units}
        self._holders = {unit.number for unit in panel.units if panel.passed_over(unit)}
        self._state: Key | None = None
        self._holder = self._preferred = self._ran = NONE
        self._due = self._shut = self._open = self._stopped = self._asked = self._denied = 0
        for option in panel.options:
            bit = 1 << option.number
            for index in option.replaced:
                wrap_tick(match.behaviour(root, (*option.position, index)), self._replaced, bit)
            if option.is_gated and not option.replaced:
                wrap_tick(match.behaviour(root, option.gate), self._body, bit)
        wrap_tick(match.behaviour(root, panel.position), self._panel)

    def _panel(self, selector: Behaviour, tick: Tick) -> Iterator[Behaviour]:
        state, frame, ran = self._look(), len(self._frames), self._ran
        is_running = ran != NONE and self._branches[ran].status is RUNNING
        holder = ran if is_running and ran in self._holders else NONE
        if is_due := state != self._state or holder != self._holder or frame >= self._due:
            self._state, self._holder, self._due = state, holder, frame + LONGEST_STEP
            self._preferred = self._prefer(state, holder, frame)
        self._shut, self._open = self._plans[self._preferred]
        self._stopped = self._asked = self._denied = 0
        if is_running and self._shut:
            self._give_way(ran)
        for node in tick():
            if node is selector:  # A parent reads no further than this.
                self._ran = self._unit_that_ran()
                if is_due or self._ran != ran:
                    self._mark(frame, state)
            yield node

    def _give_way(self, number: int | None) -> None:
        """Of the running options, one whose guard is read again stops at a shut gate. Any other goes on."""
        while number is not None:
            if self._shut >> number & 1 and self._options[number].latches:
                self._shut &= ~(1 << number)
            elif self._shut >> number & 1:
                self._branches[number].stop(INVALID)
            number = self._options[number].parent

    def _unit_that_ran(self) -> int:
        for number, branch in self._units:
            if branch.status is RUNNING or branch.status is SUCCESS:
                return number
        return NONE

    def _mark(self, frame: int, state: Key) -> None:
        if self.marks and self.marks[-1].frame == frame:  # The game ticks more than once a frame.
            self._due = frame
            return
        tried = refused = 0
        for number, branch in enumerate(
            self._branches if self._ran == NONE else self._branches[: self._ran + 1]
        ):
            if branch.status is not INVALID and not self._stopped >> number & 1:
                tried |= 1 << number
                went_in = number in self._inner and self._inner[number].status is not INVALID
                refused |= (branch.status is FAILURE and not went_in) << number
        outcome = Outcome(self._ran, tried, refused, self._asked & ~self._shut, self._denied)
        self.marks.append(Mark(frame, state, self._holder, self._preferred, outcome))

    def _body(self, body: Behaviour, tick: Tick, bit: int) -> Iterator[Behaviour]:
        return self._turned_back(body, bit) if self._shut & bit else tick()

    def _turned_back(self, body: Behaviour, bit: int) -> Iterator[Behaviour]:
        if body.status is SUCCESS:  # As a guard's sequence would, which also clears what lies below.
            body.stop(INVALID)
        self._stopped, body.status = self._stopped | bit, FAILURE
        yield body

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


def _plan(panel: SelectorGroup, unit: LiveBranch) -> tuple[int, int]:
    """The gates to shut and those to open."""
    path = panel.path(unit)
    before = [o for step in path for o in panel.under(step.parent) if o.number < step.number and o.is_gated]
    return sum(1 << option.number for option in before), sum(1 << option.number for option in path)
