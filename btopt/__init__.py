"""Author and optimise behaviour trees.

The names below are imported when they are first used, so that a game which imports
`btopt.runtime` loads none of the training code.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from btopt.errors import InputError as InputError
    from btopt.pipeline.line import optimize as optimize
    from btopt.pipeline.line import score as score
    from btopt.pipeline.result import Result as Result
    from btopt.report.notebook import show as show
    from btopt.worlds.gym import GymWorld as GymWorld
    from btopt.worlds.live.game import Game as Game

_HOMES = {
    "Game": "btopt.worlds.live.game",
    "GymWorld": "btopt.worlds.gym",
    "InputError": "btopt.errors",
    "Result": "btopt.pipeline.result",
    "optimize": "btopt.pipeline.line",
    "show": "btopt.report.notebook",
    "score": "btopt.pipeline.line",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "runtime":
        return import_module("btopt.runtime")
    if name not in _HOMES:
        raise AttributeError(f"module 'btopt' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
