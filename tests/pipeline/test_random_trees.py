"""Random trees in random worlds, checked by playing them in the real BehaviorTree.CPP."""

import random

import pytest

import btopt
from tests.support.outside import behaviortreepy

DISCOUNT, STEPS = 0.7, 70
STATES = [{"x": x, "y": y} for x in range(5) for y in range(3)]
ACTIONS, CONDITIONS = ["A", "B", "C", "D"], ["Kept", "Pure"]


def random_test(rng):
    name = rng.choice("xy")
    return f"{name} {rng.choice(['<', '>', '==', '!='])} {rng.randrange(3 if name == 'y' else 5)}"


class World:
    """Deterministic, so that one playthrough gives the exact return. Its expressions are Python's too."""

    def __init__(self, rng):
        def mixed(modulus):
            return f"({rng.randrange(1, 4)} * x + {rng.randrange(3)} * y + {rng.randrange(5)}) % {modulus}"

        self.actions = {
            name: (
                random_test(rng) if rng.random() < 0.3 else "x >= 0",
                mixed(5),
                mixed(3),
                f"{mixed(7)} - 3",
            )
            for name in ACTIONS
        }
        self.conditions = {name: random_test(rng) for name in CONDITIONS}

    def toml(self):
        lines = [f'discount = {DISCOUNT}\nreplace = ["Pure"]\n[variables]']
        lines += ["x = { min = 0, max = 4 }\ny = { min = 0, max = 2 }\n[conditions]"]
        lines += [f'{name} = "{test}"' for name, test in self.conditions.items()]
        for name, (needs, x, y, reward) in self.actions.items():
            lines += [f'[actions.{name}]\nneeds = "{needs}"']
            lines += [f'effects = [{{ set = {{ x = "{x}", y = "{y}" }}, reward = "{reward}" }}]']
        return "\n".join([*lines, '[[events]]\nset = { y = "(y + 1) % 3" }'])

    def play(self, path, start):
        """The discounted return, and the first action."""
        bt = behaviortreepy()
        factory, board, state, taken = bt.BehaviorTreeFactory(), bt.Blackboard.create(), {}, []

        def status(holds):
            return bt.NodeStatus.SUCCESS if holds else bt.NodeStatus.FAILURE

        def enter(x, y):
            state.update(x=x, y=y)
            for name in "xy":
                board.set_int(name, state[name])

        def act(name):
            needs, x, y, reward = (eval(text, {}, state) for text in self.actions[name])
            if needs:
                taken.append((name, reward))
                enter(x, (y + 1) % 3)
            return status(needs)

        for name in ACTIONS:
            factory.register_simple_action(name, lambda *_, name=name: act(name))
        for name, test in self.conditions.items():
            factory.register_simple_condition(name, lambda *_, test=test: status(eval(test, {}, state)))
        enter(**start)
        tree = factory.create_tree_from_file(str(path), board)
        while (count := len(taken)) < STEPS:
            tree.tick_exactly_once()
            if len(taken) == count:
                taken.append((None, 0))
                enter(state["x"], (state["y"] + 1) % 3)
        return sum(DISCOUNT**step * reward for step, (_, reward) in enumerate(taken)), taken[0][0]

    def returns(self, path):
        return [self.play(path, state)[0] for state in STATES]


def escaped(rng):
    return random_test(rng).replace("<", "&lt;")


def random_condition(rng):
    script = f'<ScriptCondition code="{escaped(rng)}"/>'
    return rng.choice([script, script, "<Kept/>", "<Pure/>", "<Inverter><Pure/></Inverter>"])


def random_body(rng, depth):
    action = f"<{rng.choice(ACTIONS)}/>"
    if depth == 0 or rng.random() < 0.5:
        return action
    first, second = random_body(rng, depth - 1), random_body(rng, depth - 1)
    arms = rng.choice(["IfThenElse", "WhileDoElse"])
    skipping = "".join(f'<{name} _skipIf="{escaped(rng)}"/>' for name in rng.sample(ACTIONS, 2))
    return rng.choice(
        [
            random_selector(rng, depth - 1),
            random_selector(rng, depth - 1),
            f"<Sequence>{first}{second}</Sequence>",
            f"<Sequence>{first}{random_condition(rng)}{second}</Sequence>",
            f"<Sequence>{skipping}</Sequence>",
            f'<Repeat num_cycles="2">{first}</Repeat>',
            f"<ForceSuccess>{first}</ForceSuccess>",
            f"<Fallback>{random_condition(rng)}{first}</Fallback>",
            f"<{arms}>{random_condition(rng)}{first}{second}</{arms}>",
        ]
    )


def random_branch(rng, depth):
    body, sequence = random_body(rng, depth), rng.choice(["Sequence", "Sequence", "ReactiveSequence"])
    attribute = rng.choice(["_while", "_skipIf", "_failureIf"])
    return rng.choice(
        [
            body,
            f"<{sequence}>{random_condition(rng)}{body}</{sequence}>",
            f"<{sequence}>{random_condition(rng)}{random_condition(rng)}{body}</{sequence}>",
            f'<Sequence {attribute}="{escaped(rng)}">{body}</Sequence>',
            f'<Precondition if="{escaped(rng)}" else="FAILURE">{body}</Precondition>',
        ]
    )


def random_selector(rng, depth):
    tag = rng.choice(["Fallback", "ReactiveFallback"])
    return f"<{tag}>{''.join(random_branch(rng, depth) for _ in range(rng.randint(2, 3)))}</{tag}>"


def write_case(seed, folder):
    rng = random.Random(seed)
    world, tree = World(rng), folder / "tree.xml"
    body = random_selector(rng, depth=seed % 3)
    tree.write_text(f'<root BTCPP_format="4"><BehaviorTree ID="M">{body}</BehaviorTree></root>')
    tree.with_suffix(".toml").write_text(world.toml())
    return world, tree


def mean(values):
    return sum(values) / len(values)


@pytest.mark.parametrize("seed", [*range(30), 58, 71, 205, 211])
def test_guards_are_worth_what_is_reported_reach_the_optimum_and_are_never_worse_anywhere(seed, tmp_path):
    world, tree = write_case(seed, tmp_path)
    result = btopt.optimize(tree, tolerance=0)
    before, after = world.returns(tree), world.returns(result.save(tmp_path / "out")["tree"])
    assert (result.before, result.after) == pytest.approx((mean(before), mean(after)), abs=1e-7)
    assert all(new >= old - 1e-7 for old, new in zip(before, after, strict=True))
    assert result.after == pytest.approx(result.optimal, abs=1e-7)


@pytest.mark.parametrize("method", ["paper", "reorder"])
@pytest.mark.parametrize("seed", range(100, 112))
def test_other_methods_are_worth_what_is_reported_and_never_worse(method, seed, tmp_path):
    world, tree = write_case(seed, tmp_path)
    result = btopt.optimize(tree, method=method, learner="exact")
    after = mean(world.returns(result.save(tmp_path / "out")["tree"]))
    assert result.after == pytest.approx(after, abs=1e-7)
    assert after >= mean(world.returns(tree)) - 1e-7
