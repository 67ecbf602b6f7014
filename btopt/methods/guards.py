"""The default method: the same branches, under the shortest guards and in the order that needs them."""

from btopt.methods.problem import Problem, Proposal


def guards(problem: Problem) -> Proposal:
    has_budget = problem.options.max_tests is not None
    if problem.best - problem.before.value <= problem.noise and not has_budget:
        return Proposal(problem.tree.root, protects_every_state=True)
    from btopt.methods.anneal.smallest import smallest_tree  # It loads numba.

    return smallest_tree(problem, rebuilds=False, protects=not has_budget, work=2.5e6, moves=30)
