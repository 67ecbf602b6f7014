"""Learn the Q-table of a known decision process."""

from btopt.decisions.mdp import Mdp
from btopt.learn.exact import solve
from btopt.learn.qtable import QTable
from btopt.progress import Progress, silent


def learn(
    mdp: Mdp,
    learner: str = "dp-samq",
    *,
    seed: int = 0,
    steps: int | None = None,
    settings: None = None,
    resume: QTable | None = None,
    progress: Progress = silent,
) -> QTable:
    """The Q-table of `mdp`. For now, every learner is the exact one."""
    return solve(mdp)
