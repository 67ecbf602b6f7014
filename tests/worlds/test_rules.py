import itertools
import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from btopt.domain.checking import resolve
from btopt.errors import InputError
from btopt.expressions.parser import parse_rule, parse_script

HEAD = """discount = 0.9
[variables]
hp = { min = 0, max = 3 }
foe = ["none", "far", "near"]
hid = "bool"
"""
DOMAINS = {"hp": range(4), "foe": ["none", "far", "near"], "hid": [False, True]}

# These read the same in Python, which is what the plain statement of the rules below runs.
TESTS = ["True", "hid", "not hid", "hp > 1 and foe != 'far'", "foe in ('near', 'none')", "hp and 6 // hp > 2"]
CHANCES = ["0.25", "0.5", "0", "hp / 6", "hid * 0.3"]
SETS = {
    "hp": ["hp - 2", "hp + hid", "(hp * 2) % 3", "hp - randint(0, 2)", "randint(0, hp)", "max(hp, 2)"],
    "foe": ["'near'", "'none'", "foe"],
    "hid": ["not hid", "hp > 1", "randint(0, 1)"],
}


def random_effect(rng):
    def outcome():
        chosen = rng.sample(list(SETS), rng.randint(0, 2))
        sets = {name: rng.choice(SETS[name]) for name in chosen}
        return {"chance": rng.choice(CHANCES), "set": sets, "reward": rng.choice(["1", "-hp", "hid * 2.5"])}

    body = rng.choice([outcome(), outcome() | {"chance": "1"}, {"one_of": [outcome(), outcome()]}])
    return {"when": rng.choice(TESTS), **body}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else f'"{value}"'


def value(text, state):
    return eval(text, {}, state)


def draws(text, state):
    if "randint" not in text:
        return [value(text, state)]
    before, _, bounds = text.partition("randint")
    low, high = value(bounds, state)
    return [value(f"{before}{number}", state) for number in range(low, high + 1)]


def paths(effects, state):
    """Each (chance, reward, state) after these effects, one state and one outcome at a time."""
    if not effects:
        yield 1, 0, state
        return
    effect, steps = effects[0], []
    for outcome in effect.get("one_of", [effect]) if value(effect["when"], state) else []:
        results = list(itertools.product(*(draws(text, state) for text in outcome["set"].values())))
        for result in results:
            after = state | dict(zip(outcome["set"], result, strict=True))
            after["hp"] = min(max(after["hp"], 0), 3)
            steps.append(
                (value(outcome["chance"], state) / len(results), value(outcome["reward"], state), after)
            )
    for chance, reward, after in [*steps, (1 - sum(step[0] for step in steps), 0, state)]:
        for later_chance, later_reward, last in paths(effects[1:], after) if chance > 1e-12 else []:
            yield chance * later_chance, reward + later_reward, last


@pytest.mark.parametrize("seed", range(40))
def test_random_worlds_agree_with_a_plain_statement_of_the_rules(load, seed):
    rng = random.Random(seed)
    end, events = (
        rng.choice(["False", "hp == 0", "hid and hp > 2"]),
        [random_effect(rng) for _ in range(seed % 3)],
    )
    actions = {
        n: {"needs": rng.choice(TESTS), "effects": [random_effect(rng), random_effect(rng)]} for n in "AB"
    }
    world = load(f"end = {toml(end)}\nevents = {toml(events)}\nactions = {toml(actions)}\n{HEAD}")
    every = [dict(zip(DOMAINS, values, strict=True)) for values in itertools.product(*DOMAINS.values())]
    states = [state for state in every if not value(end, state)]
    assert [world.states.values(s) for s in range(len(world.states))] == states
    table = world.transitions.toarray()
    for rows, action in zip(
        world.rows.dense(), [*actions.values(), {"needs": "True", "effects": []}], strict=True
    ):
        for row, state in zip(rows, states, strict=True):
            assert (row >= 0) == bool(value(action["needs"], state))
            if row >= 0:
                chances, total = Counter(), 0
                for chance, reward, after in paths(action["effects"] + events, state):
                    chances[tuple(after.values())] += chance
                    total += chance * reward
                assert np.allclose(table[row], [chances[tuple(s.values())] for s in states])
                assert world.rewards[row] == pytest.approx(total)


NAMED = f"""version = 1
start = "Hurt ? 3 * (foe == near) : 0"
replace = ["Within"]
{HEAD}
[define]
low = "top - 2"
top = 3
[conditions]
Hurt = "hp <= low"
"Within(range = 2)" = "foe in (near, far)"
[nodes]
Priorities = "selector"
[actions."Patrol(speed=2,a='b')"]
needs = "not Hurt"
effects = [{{ reward = 1, one_of = [{{ chance = 0.5, set = {{ foe = "far" }}, reward = 4 }}] }}]
"""


def test_names_ports_and_weights(load):
    world = load(NAMED)
    words = world.vocabulary
    assert words.actions == ("Patrol(a=b, speed=2)",)
    assert words.replaceable == {"Within(range=2)"}
    assert words.kinds == {"Priorities": "selector"}
    starts = world.states.holds(resolve(parse_script("Hurt && foe == near").value, world.states, words))
    assert world.start.tolist() == (starts / 4).tolist()
    assert world.possible.tolist() == starts.tolist()
    assert set(world.rewards[world.rows[0, world.rows.available[0]]]) == {3}


def test_text_values_are_evaluated(load):
    states = load(NAMED).states
    expected = ["away" if s["hid"] else s["foe"] for s in map(states.values, range(len(states)))]
    assert states.evaluate(parse_rule("hid ? 'away' : foe")).tolist() == expected


def test_the_end_of_a_long_corridor_is_possible(load):
    text = 'discount = 0.9\nstart = "x == 5"\nvariables.x = {min = 0, max = 2999}\n'
    assert load(text + 'actions.Go.effects = [{set.x = "x + 1"}]').possible.sum() == 2995


@pytest.mark.parametrize(
    ("effect", "message"),
    [
        ('when = "hpp > 0"', "unknown variable 'hpp' .* Did you mean 'hp'"),
        ("when = \"foe == 'naer'\"", "unknown value 'naer' .* Did you mean 'near'"),
        ('when = "foe == 1"', "text is compared with a number"),
        ('when = "foe < near"', "no order"),
        ('when = "foe"', "is text"),
        ("chanse = 1", "unknown key 'chanse'. Did you mean 'chance'"),
        ('chance = "hp / 2"', "is 1.5 where hp=3"),
        ("one_of = [{ chance = 0.6 }, { chance = 0.6 }]", "add up to 1.2"),
        ('reward = "1 / hp"', "divides by zero where hp=0"),
        ("reward = nan", "'reward' is not"),
        ('reward = "randint(1, 2)"', "outside a `set`"),
        ('set.hp = "hp / 2"', "must be whole"),
        ('set.hp = "randint(2, 1)"', "no number to draw"),
        ('set.hp = "randint(0, 1000000000)"', "more outcomes than the limit"),
        ("set.hid = 2", "none of its values"),
        ("set.foe = \"'gone'\"", "unknown value 'gone'"),
        ("set.ph = 1", "unknown variable 'ph'"),
        ("when = hp", "not valid TOML"),
    ],
)
def test_errors_name_the_line_and_the_cause(load, effect, message):
    text = f'{HEAD}[[events]]\nreward = """1"""  # [x]\n[actions.A]\neffects = [\n{{}},\n{{ {effect} }},\n]'
    with pytest.raises(InputError, match=rf"w\.toml:11: .*{message}"):
        load(text)


def test_an_error_in_a_later_event_has_its_own_line(load):
    with pytest.raises(InputError, match=r"w\.toml:11: unknown variable"):
        load(f'{HEAD}[actions.A]\n[[events]]\nwhen = "hid"\n[[events]]\n[[events.one_of]]\nchance = "x"\n')


BITS = "discount = 0.9\n[actions.A]\n[variables]\n" + "".join(f'b{i} = "bool"\n' for i in range(22))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BITS + "x = { min = 0, max = 999999999999 }", r"over the limit .* x \(1,000,000,000,000 values"),
        (
            BITS + "".join(f"[[events]]\nchance = 0.5\nset.b{i} = '!b{i}'\n" for i in range(22)),
            "outcomes .* b0",
        ),
        (
            HEAD
            + "[actions.A]\n[define]\nd0 = 1\n"
            + "".join(f'd{i + 1} = "d{i} + d{i}"\n' for i in range(60)),
            "parts",
        ),
        (HEAD + '[actions.A]\n[define]\na = "b"\nb = "a"', "circle"),
        (HEAD.replace("0.9", "1") + "[actions.A]", "below 1"),
        ("end = true\n" + HEAD + "[actions.A]", "every state"),
        ('start = "hp > 9"\n' + HEAD + "[actions.A]", "holds in no state"),
        ("a = " + "[" * 5000, "too deeply"),
    ],
    ids=["states", "outcomes", "parts", "circle", "discount", "end", "start", "nesting"],
)
def test_unusable_worlds_are_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


WORDS = [
    "hp",
    "foe",
    "hid",
    "near",
    "low",
    "Hurt",
    "0",
    "1",
    "0.5",
    "1e300",
    "9223372036854775807",
    "''",
    "true",
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "==", "<", "&&", "||", "&", "^", ".."]
EXPRESSIONS = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds(
            str.format,
            st.sampled_from(["({} ? {} : {})", "randint({}, {})", "-{}", "~{}", "abs({})", "min({}, {})"]),
            inner,
            inner,
            inner,
        )
    ),
    max_leaves=6,
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.sampled_from(["when", "chance", "reward", "set.hp", "set.foe", "set.hid"]), EXPRESSIONS)
def test_any_expression_gives_a_sound_world_or_an_input_error(load, key, expression):
    with suppress(InputError):
        world = load(f'{NAMED}[[events]]\n{key} = "{expression}"')
        assert np.allclose(world.transitions.sum(axis=1), 1)
        assert np.isfinite(world.rewards).all()


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.integers(0, len(NAMED)), st.integers(0, 12), st.text("[]{}=,.\"'#\n ab01-", max_size=3))
def test_a_damaged_file_gives_a_world_or_an_input_error(load, at, cut, typed):
    with suppress(InputError):
        assert load(NAMED[:at] + typed + NAMED[at + cut :]).start.sum() == pytest.approx(1)
