"""The drafts that a search has met, each with its merit: its return, less the price of its edits."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from btopt.methods.edits.draft import Draft
from btopt.methods.edits.judge import REFUSED, Judge, Standing, Worth
from btopt.methods.edits.pricing import Terms
from btopt.methods.edits.sizes import Size
from btopt.tree.nodes import Node


@dataclass(eq=False)
class Entry:
    """A draft that the search has met."""

    draft: Draft
    size: Size
    worth: Worth
    root: Node | None = None
    """Its finished tree, once its worth is no longer an estimate."""
    is_explored: bool = False
    is_pruned: bool = False
    """Whether each of its edits has been undone, to see if it pays."""

    @property
    def value(self) -> float:
        return self.worth.value

    @property
    def edits(self) -> int:
        return self.size.edits + self.worth.repairs

    @property
    def tests(self) -> int:
        return self.size.tests + self.worth.repairs

    @property
    def cost(self) -> float:
        return self.size.cost + self.worth.extra_cost


class Pool:
    """The entries of one search."""

    def __init__(self, judge: Judge, terms: Terms) -> None:
        self._judge, self._terms = judge, terms
        self._entries: dict[Hashable, Entry] = {}
        self._latest: Standing | None = None
        self.input = self.confirmed(Draft())

    @property
    def hopeful(self) -> list[Entry]:
        """Those that may be written or mended, as far as is known."""
        return [
            e for e in self._entries.values() if e.value > -math.inf and e.edits <= self._terms.most_edits
        ]

    @property
    def writable(self) -> list[Entry]:
        return list(filter(self.may_write, self._entries.values()))

    def may_write(self, entry: Entry) -> bool:
        """In a bare list no choice was meant, so there a blunder is only a cost."""
        fits = entry.value > -math.inf and entry.edits <= self._terms.most_edits
        return fits and (self._terms.is_bare or not entry.worth.blunders)

    def merit(self, entry: Entry) -> float:
        """In edits."""
        return self._judge.pricing.in_edits(entry.value) - entry.cost

    def entry(self, draft: Draft, estimate: Worth) -> Entry:
        """The draft's entry. A new one gets the estimate."""
        if draft.key not in self._entries:
            self._entries[draft.key] = Entry(draft, self._judge.size(draft), estimate)
        return self._entries[draft.key]

    def value_of(self, draft: Draft) -> float:
        """The draft's return, or minus infinity if it has not been met."""
        return self._entries[draft.key].value if draft.key in self._entries else -math.inf

    def confirmed(self, draft: Draft) -> Entry:
        """The draft's entry, with its true worth."""
        entry = self.entry(draft, Worth(0))
        if entry.root is None and entry.value > -math.inf:
            self.standing(entry)
        return entry

    def standing(self, entry: Entry) -> Standing | None:
        """The entry's draft, followed through the whole tree, which confirms its worth or refuses it."""
        if self._latest is None or self._latest.draft is not entry.draft:
            self._latest = self._judge.standing(entry.draft)
        entry.root, entry.worth = (self._latest.root, self._latest.worth) if self._latest else (None, REFUSED)
        return self._latest
