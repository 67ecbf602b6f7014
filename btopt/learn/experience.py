"""The arrays that an agent keeps: how they begin, grow, and come back from a saved table."""

from collections.abc import Mapping

import numpy as np

from btopt.errors import InputError
from btopt.learn.counts import OUTCOME
from btopt.learn.memory import DECISION, PAIR, Records, new_run

GROWING = ("decisions", "pairs", "outcomes", "links")
"""The arrays with room to spare. The run counts how much of each is in use."""


def blank(seed: int) -> dict[str, Records]:
    """Beside the memory's arrays: how often each decision began an episode, and its last reviewed value."""
    kinds = zip(
        (*GROWING, "starts", "values"), (DECISION, PAIR, OUTCOME, np.uint32, float, float), strict=True
    )
    return {"run": new_run(seed)} | {name: np.zeros(0, kind) for name, kind in kinds}


def grown(entries: Records, needed: int) -> Records:
    larger = np.zeros(2 * needed, entries.dtype)
    larger[: len(entries)] = entries
    return larger


def restored(saved: Mapping[str, Records]) -> dict[str, Records]:
    """A copy of saved arrays, which are checked because compiled code trusts every index in them."""
    kinds = {name: entries.dtype for name, entries in blank(0).items()}
    shaped = all(
        name in saved and saved[name].dtype == kinds[name] and saved[name].ndim == 1 for name in kinds
    )
    if not (shaped and len(saved["run"]) == 1 and _is_sound(saved)):
        raise InputError(
            "this Q-table holds no counts of played steps that this version can resume. Learn afresh."
        )
    return {name: saved[name].copy().view(kinds[name]) for name in kinds}


def _is_sound(saved: Mapping[str, Records]) -> bool:
    decisions, pairs, outcomes, links = (saved[name] for name in GROWING)
    choices = decisions["choices"].astype(np.int64)
    return bool(
        all(saved["run"][name][0] == len(saved[name]) for name in GROWING)
        and len(saved["starts"]) == len(saved["values"]) == len(decisions)
        and choices.all()
        and choices.sum() == len(pairs)
        and np.array_equal(decisions["first"], np.cumsum(choices) - choices)
        and np.array_equal(pairs["owner"], np.repeat(np.arange(len(decisions)), choices))
        and all((targets < len(decisions)).all() for targets in (outcomes["target"], links))
        and _fits(pairs, len(outcomes), len(decisions))
        and _fits(decisions, len(links), len(decisions))
    )


def _fits(spans: Records, length: int, longest: int) -> bool:
    """Whether each span, with the room that it has yet to fill, lies within so many entries."""
    room = np.where(spans["size"], 2 ** np.ceil(np.log2(np.maximum(spans["size"], 1))), 0)
    return bool((spans["size"] <= longest).all() and (spans["begin"] + room <= length).all())
