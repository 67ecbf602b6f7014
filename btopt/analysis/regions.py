"""Sets of states that are too many to list, as reduced decision diagrams over finite variables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

MAX_WORK = 1_000_000
_LEAF = 1 << 30


class TooTangledError(Exception):
    """The tests combine in too many ways to be followed."""


class DecisionDiagramStore:
    """A store of diagrams. Vertex 0 is the empty set, 1 is everything, and equal sets share a vertex."""

    def __init__(self) -> None:
        self.vertices: list[tuple[int, tuple[int, ...]]] = [(_LEAF, ()), (_LEAF, ())]
        self._numbers: dict[tuple[int, tuple[int, ...]], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        self._work = 0
        self.everything = Region(self, 1)

    def region(self, variable: int, members: Iterable[bool]) -> Region:
        """The states in which a variable has one of the marked values."""
        return Region(self, self._vertex(variable, tuple(map(int, members))))

    def choose(self, test: int, yes: int, no: int) -> int:
        """If, then, else: the one operation from which the others follow."""
        if test < 2 or yes == no:
            return yes if test else no
        if (yes, no) == (1, 0):
            return test
        if (key := (test, yes, no)) not in self._choices:
            variable, widest = min(self.vertices[vertex] for vertex in key)
            self._work += len(widest)
            if self._work > MAX_WORK:
                raise TooTangledError
            rows = [
                self.vertices[v][1] if self.vertices[v][0] == variable else [v] * len(widest) for v in key
            ]
            self._choices[key] = self._vertex(variable, tuple(map(self.choose, *rows)))
        return self._choices[key]

    def _vertex(self, variable: int, children: tuple[int, ...]) -> int:
        if len(set(children)) == 1:
            return children[0]
        if (variable, children) not in self._numbers:
            self._numbers[variable, children] = len(self.vertices)
            self.vertices.append((variable, children))
        return self._numbers[variable, children]


@dataclass(frozen=True, slots=True)
class Region:
    """A set of states in a `DecisionDiagramStore`. It combines as a numpy mask does."""

    space: DecisionDiagramStore
    vertex: int

    def __and__(self, other: Region) -> Region:
        return Region(self.space, self.space.choose(self.vertex, other.vertex, 0))

    def __or__(self, other: Region) -> Region:
        return Region(self.space, self.space.choose(self.vertex, 1, other.vertex))

    def __invert__(self) -> Region:
        return Region(self.space, self.space.choose(self.vertex, 0, 1))

    def any(self) -> bool:
        return self.vertex != 0

    def member(self) -> dict[int, int]:
        """A value for each variable that matters, of one state in the set."""
        values, vertex = {}, self.vertex
        while vertex > 1:
            variable, children = self.space.vertices[vertex]
            codes = [*range(1, len(children)), 0]  # The first of a number's values is the least likely.
            values[variable], vertex = next((code, children[code]) for code in codes if children[code])
        return values
