"""The best small tree over the same actions, free to nest and repeat branches."""

from btopt.methods.problem import Problem, Proposal


def rebuild(problem: Problem) -> Proposal:
    from btopt.methods.anneal.smallest import smallest_tree  # It loads numba.

    moves = min(3 * len(problem.process.mdp.rewards), 1000)
    return smallest_tree(problem, rebuilds=True, protects=False, work=6e6, moves=moves)
