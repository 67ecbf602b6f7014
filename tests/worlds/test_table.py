import random
import re

import numpy as np
import pytest

from btopt.errors import InputError

WORLD = 'discount = 0.9\nstart = "hp == 2"\ntable = "t.csv"\n'
TABLE = """hp,foe,hid,action,next_hp,next_foe,next_hid,probability,reward,done
2,near,false,Shoot,2,near,false,0.75,1250.5,false
2,near,false,Shoot,1,far,true,0.25,-2,false
1,far,true,Shoot,0,far,true,1,-50,true
1,far,true,Wait,2,near,false,1,0,false
"""
SEMICOLONS = TABLE.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": TABLE,
    "semicolons": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1250", "1.250"),
    "tabs": TABLE.replace(",", "\t"),
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "booleans": TABLE.replace("true", "TRUE").replace("false", "FALSE"),
    "shares": TABLE.replace("0.75", "75%").replace("0.25", "1/4"),
    "title": "Steps of the fight,,\n\n" + TABLE,
    "empty rows": TABLE.replace("\n", "\n\n,,,,,,,,,\n"),
    "spaces": TABLE.replace(",", " , "),
    "headers": TABLE.replace("hp,", "HP,").replace("next_", "Next ").replace("action", "Action"),
    "quotes": TABLE.replace("near", "'near'").replace("Shoot", '"Shoot"').replace("1250.5", '"1,250.5"'),
    "no next state": TABLE.replace("0,far,true", ",,"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', TABLE),
    "texts quoted": re.sub(r"near|far|Shoot|Wait", r'"\g<0>"', TABLE),
    "quoted commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', TABLE),
    "notes": TABLE.replace("\n", ",note\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_is_saved(load, form):
    world = load(WORLD, FORMS[form])
    states = [{"hp": 1, "foe": "far", "hid": True}, {"hp": 2, "foe": "near", "hid": False}]
    assert [world.states.values(s) for s in range(len(world.states))] == states
    assert world.vocabulary.actions == ("Shoot", "Wait")
    assert world.rows.dense().tolist() == [[0, 1], [2, -1], [-1, -1]]
    assert world.transitions.toarray().tolist() == [[0, 0], [0.25, 0.75], [0, 1]]
    assert world.rewards.tolist() == [-50, 937.375, 0]
    assert world.start.tolist() == [0, 1]


def test_an_accent_is_the_same_however_it_is_stored(load):
    table = TABLE.replace("Shoot", "Tire\u0301", 1).replace("Shoot", "Tir\u00e9")
    assert load(WORLD, table).vocabulary.actions == ("Tir\u00e9", "Wait")


def test_rounded_thirds_add_up(load):
    table = "hp,action,next_hp,probability,reward\n" + "".join(f"2,Go,2,0.33,{r}\n" for r in (0, 3, 6))
    assert load(WORLD, table).rewards == pytest.approx([3])


def test_idle_needs_and_end(load):
    world = load(WORLD + 'idle = "Wait"\nactions.Wait.needs = "hid"', TABLE)
    assert world.rows.dense()[-1].tolist() == world.rows.dense()[1].tolist()
    assert list(world.vocabulary.needs) == ["Wait"]
    assert load(WORLD + 'end = "hp < 2"', TABLE).transitions.toarray().tolist() == [[0.75]]
    with pytest.raises(InputError, match=r"w\.toml:4: .*just where the table has rows"):
        load(WORLD + "actions.Wait.needs = true", TABLE)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.replace("0.75", "0.65"), "2: the probabilities of Shoot .* add up to 0.9"),
        (TABLE.replace("0.75", "75"), "2: '75' .* not from 0 to 1"),
        (TABLE.replace("-50,true", "-50,false"), "4: the next state hp=0.* has no rows"),
        (FORMS["empty rows"].replace("-50", "n/a"), "10: 'n/a' under 'reward'"),
        (TABLE.replace("-2,", "-2,5,"), "3: this row has 11 cells"),
        (TABLE.replace("Wait", "shoot"), "5: 'shoot' .* elsewhere written 'Shoot'"),
        (TABLE.replace("Wait,2", "Wait,2O"), "5: '2O' under 'next_hp'"),
        (TABLE.replace("probability", "probabilty"), "1: .*Did you mean 'probability'"),
        (TABLE.replace("action", "move"), "1: the header has no column 'action'"),
        (TABLE.replace("-50", "(50)"), r"4: '\(50\)' under 'reward' is not a finite number"),
        (TABLE.replace("-50,true", "-50,WAHR"), "4: 'WAHR' under 'done' is neither"),
        ("hp,action,next_hp,reward\nFAUX,Go,VRAI,1\n", "2: 'FAUX' .* spreadsheet's own spelling"),
        ("hp,action,next_hp,reward\n(2),Go,(2),1\n", "2: .* spreadsheet's own spelling"),
        ("hp,action,next_hp,reward\n2.5 m,Go,2.5 m,1\n", "2: '2.5 m' .* spreadsheet's own spelling"),
        ("hp,action,next_hp,reward,\n2,Go,2,1,\n2,Run,2,1,5\n", "3: '5' .* has no header"),
        ("hp,action,next_hp,reward", "1: there are no rows"),
        ("hp;action;next_hp;reward\n2;Go;2;1,250\n", "2: '1,250' .* decimals or thousands"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_name_the_line_and_the_cause(load, table, message):
    with pytest.raises(InputError, match=rf"t\.csv:{message}"):
        load(WORLD, table)


def test_a_damaged_table_gives_a_world_or_an_input_error(load):
    rng, refused = random.Random(0), 0
    for _ in range(400):
        at, cut = rng.randrange(len(TABLE)), rng.choice([0, 0, 1, 2, 5, 40, 999])
        typed = bytes(rng.choices(b",;\"'#\r\n .%/e01-\0\xff", k=rng.randrange(4)))
        try:
            world = load(WORLD, TABLE[:at].encode() + typed + TABLE[at + cut :].encode())
        except InputError:
            refused += 1
        else:
            assert np.isfinite(world.rewards).all()
    assert 200 < refused < 380


def test_names_that_begin_with_a_number_are_names(load):
    world = load('discount = 0.9\ntable = "t.csv"', "day,action,next_day,reward\n1 May,Go,1 May,1\n")
    assert world.states.values(0) == {"day": "1 May"}


def test_none_is_a_name_like_any_other_in_a_table(load):
    table = "flag,action,next_flag,reward\nNone,Go,true,1\ntrue,Go,None,1\n"
    assert load('discount = 0.9\ntable = "t.csv"', table).states.variables[0].values.tolist() == [
        "None",
        "true",
    ]
