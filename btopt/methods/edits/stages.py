"""A draft as a story: its changes, the weightiest first, each with those that it needs."""

import math

from btopt.methods.candidate import Stage
from btopt.methods.edits.draft import DraftChange
from btopt.methods.edits.pool import Entry
from btopt.methods.edits.search import NEGLIGIBLE, EditSearch
from btopt.methods.edits.sentences import Narrator, repairs_in, spellings_in

_MOST_REWEIGHED = 8
"""So many changes are weighed again each time that one is undone."""


def stages_of(entry: Entry, search: EditSearch, narrator: Narrator) -> list[Stage]:
    """The changes are undone from the lightest on, and then told in the other order."""
    editor, pool, plain = search.editor, search.pool, search.judge.tree(entry.draft)
    spellings = spellings_in(plain, entry.root or plain)
    undone = search.undone(entry)
    reasons = {change: reason for change, other in undone.items() if (reason := _why_needed(other, search))}

    def weight(change: DraftChange) -> tuple[bool, float]:
        """What a change needs is undone with it, and so comes last by itself."""
        other = undone.get(change)
        is_allowed = other is not None and pool.allows(other)
        return change in reasons, -other.value if other and is_allowed else math.inf

    stages: list[Stage] = []
    now = entry
    while changes := editor.changes(now.draft):
        if now.root and len(changes) <= _MOST_REWEIGHED:
            undone = search.undone(now)
        draft, told = now.draft, []
        for change in (lightest := min(changes, key=weight), *reasons):
            if change is lightest or (
                change in editor.changes(draft) and _is_free(change, pool.confirmed(draft), search)
            ):
                reason = "" if change is lightest else reasons[change]
                told.append(narrator.sentence(draft, change, spellings) + reason)
                draft = editor.undone(draft, change)
        if now is entry and entry.worth.repairs and entry.root:
            told.append(repairs_in(plain, entry.root))
        if now.root:
            stages.append(Stage("; ".join(told), now.root, now.value - pool.input.value))
        else:  # No tree has only the changes so far, so they are told with the next.
            stages[-1] = stages[-1]._replace(sentence="; ".join([*told, stages[-1].sentence]))
        now = pool.confirmed(draft)
    return stages[::-1]


def _why_needed(without: Entry | None, search: EditSearch) -> str:
    """Why a change is there, if the draft would not be allowed without it."""
    if without is None or not search.pool.allows(without):
        return " (so that no action is tried in vain)"
    return "" if search.pool.may_write(without) else " (to avoid a blunder)"


def _is_free(change: DraftChange, entry: Entry, search: EditSearch) -> bool:
    """Whether the draft has no need of the change."""
    without = search.pool.confirmed(search.editor.undone(entry.draft, change))
    least = entry.value - NEGLIGIBLE * search.judge.price
    return bool(without.root) and without.worth.blunders <= entry.worth.blunders and without.value >= least
