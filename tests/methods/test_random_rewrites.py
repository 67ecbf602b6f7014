"""Random trees in random worlds. Returns are checked by playing the output in the real BehaviorTree.CPP."""

from statistics import mean

import pytest

import btopt
from btopt.methods.anneal.schedule import SearchBudget
from btopt.methods.anneal.slots import slots_of
from btopt.methods.anneal.smallest import SizeSearch
from btopt.tree.branches import actions, branches
from tests.pipeline.test_random_trees import STATES, write_case


def played(world, tree, folder, **options):
    result = btopt.optimize(tree, learner="exact", **options)
    written = result.save(folder / "out")["tree"]
    before, after = world.returns(tree), world.returns(written)
    assert result.after == pytest.approx(mean(after), abs=1e-7)
    assert mean(after) >= mean(before) - 1e-7
    return result, before, after


@pytest.mark.parametrize("seed", range(200, 212))
def test_the_full_rewrite_is_optimal_from_every_state(seed, tmp_path):
    result, before, after = played(*write_case(seed, tmp_path), tmp_path, tolerance=0)
    if seed % 3 == 0:
        assert result.after == pytest.approx(result.optimal)
        assert all(new >= old - 1e-7 for old, new in zip(before, after, strict=True))


@pytest.mark.parametrize("method", ["guards", "rebuild"])
@pytest.mark.parametrize("seed", range(300, 309))
def test_a_budget_of_tests_is_honoured(method, seed, tmp_path):
    world, tree = write_case(seed, tmp_path)
    free = btopt.optimize(tree, learner="exact", tolerance=0.5)
    result, _, _ = played(world, tree, tmp_path, method=method, max_tests=6)
    assert result.tests <= 6 if result.changed else not (free.changed and free.tests <= 6)


@pytest.mark.parametrize("seed", range(400, 409))
def test_edits_are_few_and_their_worths_add_up(seed, tmp_path):
    result, _, _ = played(*write_case(seed, tmp_path), tmp_path, method="edits", max_edits=2)
    assert len(result.edits) <= 2
    assert sum(worth for _, worth in result.edits) == pytest.approx(result.after - result.before)
    assert result.tests <= result.summary()["tests_before"] + 2


@pytest.mark.parametrize(
    "options", [{}, {"method": "rebuild", "max_tests": 9}, {"method": "edits", "max_edits": 2}]
)
@pytest.mark.parametrize("seed", range(501, 519, 3))
def test_a_pinned_branch_fires_wherever_it_did(options, seed, tmp_path):
    world, tree = write_case(seed, tmp_path)
    result, _, _ = played(world, tree, tmp_path, keep="2", **options)
    pinned = result.problem.tree.root.children[1]
    assert pinned in [branch for _, branch in branches(result.findings.tree.root)]
    name = next(actions(pinned))[1].type
    process, written = result.problem.process, tmp_path / "out" / tree.name
    for choice, where in next(iter(process.offers.values())).written.items():
        for state in where if choice.leaf and choice.leaf[0] == 1 else ():
            assert process.world.states.values(state) in STATES
            assert world.play(written, process.world.states.values(state))[1] == name


@pytest.mark.parametrize("seed", range(600, 612))
def test_the_search_values_each_plan_as_its_tree_is_worth(seed, tmp_path):
    _, tree = write_case(seed, tmp_path)
    problem = btopt.optimize(tree, learner="exact", method="paper").problem
    run = SizeSearch(problem, slots_of(problem.process, rebuilds=False), allowance=problem.allowance)
    run.candidates(SearchBudget(work=1e5, moves=30))
    for solution in run.annealer.best.values():
        value = problem.value_of(run.writer.tree(solution.plans)).value
        assert problem.best - solution.loss.value == pytest.approx(value, abs=1e-3)
