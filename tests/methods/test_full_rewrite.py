"""The full rewrite, its limit, and the front of small solutions."""

import pytest

import btopt
from btopt.domain import formulas
from btopt.expressions.syntax import count_tests
from btopt.methods import allow_lists, paper
from btopt.methods.anneal.features import Features
from btopt.methods.full_rewrite import guard_front
from tests.support import forager
from tests.support.quiz import branch, optimize, quiz

REWARDS = {"A": "x", "B": "4.5", "C": "y > 7 ? 20 : 0"}


def test_siblings_are_sorted_by_max_q(tmp_path):
    result = btopt.optimize(forager.write(tmp_path), tolerance=0)
    values = [each.q for each in result.findings.branches]
    assert result.after == pytest.approx(result.optimal) and values == sorted(values, reverse=True)


def test_the_lists_cover_a_state_that_the_best_play_avoids(tmp_path):
    tree = quiz(tmp_path, "<A/><B/>", {"B": "x == 1 ? 0 : 2"}, "x = { min = 0, max = 1 }", 'start = "x == 0"')
    with tree.with_suffix(".toml").open("a") as world:
        world.write('\n[actions.A]\neffects = [{ reward = "x", set = { x = 1 } }]')
    result = optimize(tree, tolerance=0)
    assert result.problem.value_of(result.candidate.root).by_state == pytest.approx([4, 2])


@pytest.mark.parametrize("options", [{"tolerance": 0}, {"method": "paper"}])
def test_lists_over_the_limit_are_given_up_with_a_remark(options, tmp_path, monkeypatch):
    for module in (allow_lists, paper):
        monkeypatch.setattr(module, "FormulaBudget", lambda: formulas.FormulaBudget(tests=1))
    result = optimize(quiz(tmp_path, "<A/><B/><C/>", REWARDS), **options)
    assert "over the limit" in result.candidate.remark
    assert result.changed == ("tolerance" in options)


@pytest.mark.parametrize("fixed", [[], [(0,)]])
def test_the_front_rises_in_size_and_leaves_fixed_branches_alone(fixed, tmp_path):
    problem = optimize(quiz(tmp_path, branch("x > 7", "A") + "<B/><C/>", REWARDS), method="reorder").problem
    front = guard_front(problem, work=1e5, fixed=fixed)
    sizes = [sum(map(count_tests, guards.values())) for _, guards in front]
    assert sizes == sorted(sizes) and sizes[-1] == 2
    features, first = Features(problem.process), problem.process.gated.gates[0]
    for order, guards in front if fixed else ():
        assert order[()][0] == (0,) and guards[first] == features.expression(features.written[first])
