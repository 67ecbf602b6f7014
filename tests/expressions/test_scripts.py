"""The parser, printer and evaluator, against BehaviorTree.CPP 4.8.2 itself."""

import math
import random

import pytest

from btopt.errors import InputError
from btopt.expressions.evaluator import array_evaluator, scalar_evaluator
from btopt.expressions.parser import BEFORE_4_9, SINCE_4_9, parse_script
from btopt.expressions.printer import to_script, to_text
from btopt.expressions.rounding import roundest
from btopt.expressions.syntax import COMPARISONS, Apply, Literal, Name, all_of
from tests.support.scripts import REFUSED, run_script

VALUES = {"t": -5, "n": 2, "h": 0.5, "y": True, "d": False, "s": "a"}
ATOMS = [*VALUES, "1", "3", "2.5", "0x2", "1e1", "true", "'a'", "'5'"]
OPERATORS = ["+", "-", "*", "/", "&", "|", "^", "..", "==", "!=", "<", ">=", "&&", "||", "&&", "||"]
ODDITIES = [*";;=?:()+.\n@é ", ";;", ":=", "+=", "\\\n", "true_x", "'é'", '"a"', "x.y"]


def random_text(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS)
    a, b, c = (random_text(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"{a} {rng.choice(OPERATORS)} {b}"] * 5
    return rng.choice([*forms, f"({a})", rng.choice("-!~") + a, f"{a} ? {b} : {c}", f"n := {a}", f"{a}; {b}"])


def random_number(rng, depth):
    if depth == 0:
        return rng.choice([*map(Name, "tnhyd"), *map(Literal, (1, -4, 2.5, -0.5, 1e-7, 1e22, True))])
    a, b = (random_number(rng, rng.randrange(depth)) for _ in range(2))
    bits = Apply(rng.choice("&|^"), (Name("t"), rng.choice([Literal(-3), Apply("~", (Name("n"),))])))
    choice = Apply("?", (random_test(rng, depth - 1), a, b))
    sums = [Apply(operator, (a, b)) for operator in "+-*"]
    return rng.choice(
        [*sums, Apply("/", (a, Literal(-4))), Apply("-", (a,)), bits, choice, choice.operands[0]]
    )


def random_test(rng, depth):
    if depth == 0:
        return rng.choice([Name("y"), Name("d"), Apply("==", (Name("s"), Literal("a")))])
    operator = rng.choice(["&&", "||", "!", "?", *rng.sample(sorted(COMPARISONS), 3)])
    make = random_number if operator in COMPARISONS else random_test
    count = {"!": 1, "?": 3, "&&": 3}.get(operator, 2)
    return Apply(operator, tuple(make(rng, rng.randrange(depth)) for _ in range(count)))


def test_the_parser_knows_which_scripts_the_engine_loads(cases=3000):
    rng, loaded = random.Random(0), 0
    for _ in range(cases):
        words = random_text(rng, 4).split(" ")
        if rng.random() < 0.4:
            words.insert(rng.randrange(len(words) + 1), rng.choice(ODDITIES))
        text = rng.choice([" ", " ", ""]).join(words)
        loads = run_script(text, VALUES) != REFUSED
        try:
            assert (BEFORE_4_9 not in parse_script(text).refusals) == loads, text
        except InputError as error:  # The engine loads such an assignment, and throws when it runs it.
            assert not loads or "follows what is no variable" in error.message, text
        loaded += loads
    assert cases / 4 < loaded < cases * 3 / 4


def test_what_is_printed_means_the_same_in_the_engine(cases=2000):
    rng = random.Random(0)
    for _ in range(cases):
        test = random_test(rng, 4)
        script = parse_script(to_script(test))
        assert not script.refusals and not script.ambiguous
        expected = scalar_evaluator(test)(VALUES)
        assert run_script(to_script(test), VALUES) == expected, to_script(test)
        assert scalar_evaluator(script.value)(VALUES) == expected


@pytest.mark.parametrize("term", ["t + -1 < -2 * -1", "!d", "t < 0"])
@pytest.mark.parametrize("count", [25, 50, 3000])
def test_long_chains_load(term, count):
    assert run_script(to_script(all_of([parse_script(term).value] * count)), VALUES) is True


def test_only_scripts_get_the_parentheses_that_old_engines_need():
    test = parse_script("t < -4 && !d").value
    assert (to_text(test), to_script(test)) == ("t < -4 && !d", "(t < -4) && !d")
    assert to_script(parse_script("t < -4 && t + 1 > -9").value) == "t < -4 && t + 1 > -9"


@pytest.mark.parametrize(
    ("text", "assigns", "refusing"),
    [
        ("a:=0; n > 1 ? (a:=1) : (b:=2)", "aab", []),
        ("a:=b:=2", "ab", [BEFORE_4_9]),
        ("a:=1;;b:=2;", "ab", [BEFORE_4_9]),
        ("a:=1\n b:=2", "ab", [BEFORE_4_9]),
        ("y ? 1 : d ? 2 : 3", "", [BEFORE_4_9]),
        ("true_x || s == 'é'", "", [BEFORE_4_9]),
        ("y && " * 257 + "y", "", [BEFORE_4_9]),
        ('s == "a"', "", [SINCE_4_9]),
        ("énergie > 1", "", [SINCE_4_9]),
        ("n > +1", "", [SINCE_4_9]),
        ("y \\\n && d", "", [SINCE_4_9]),
        ("pose.x > 1", "", [BEFORE_4_9, SINCE_4_9]),
    ],
)
def test_a_script_says_which_versions_refuse_it(text, assigns, refusing):
    script = parse_script(text)
    assert (script.assigns, list(script.refusals)) == (tuple(assigns), refusing)
    assert (run_script(text, VALUES) == REFUSED) == (BEFORE_4_9 in refusing)


@pytest.mark.parametrize(
    ("text", "fix"),
    [("y and d", "'&&'"), ("not y", "'!'"), ("abs(t) < 1", "no 'abs'"), ("y && n = 1", "'=='")],
)
def test_python_is_not_taken_for_a_list_of_statements(text, fix):
    with pytest.raises(InputError, match=fix):
        parse_script(text)


@pytest.mark.parametrize("text", ["5", "5.0", "-1", " 5", "5e0", "0x5", "5 m", "true", "false"])
@pytest.mark.parametrize("script", ["s == 5", "s != 5.0", "s > 3", "0 >= s", "s == true", "s == '5'"])
def test_text_meets_a_number_as_in_the_engine(text, script):
    assert scalar_evaluator(parse_script(script).value)({"s": text}) == run_script(script, {"s": text})


def test_a_threshold_below_infinity_is_finite():
    assert [roundest(low, math.inf) for low in (-7.5, 0.0, 28.0)] == [0, 1, 60]


@pytest.mark.parametrize("compiled", [scalar_evaluator, array_evaluator])
def test_two_infinities_are_equal(compiled):
    assert compiled(parse_script("a == b").value)({"a": math.inf, "b": math.inf})
