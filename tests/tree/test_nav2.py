"""Nav2's nodes and format 3's blackboard checks, against their documented cases and a plain model."""

import random

import pytest

from btopt.errors import InputError
from btopt.expressions.evaluator import scalar_evaluator
from btopt.formats.load import load_tree
from btopt.tree.kinds import Kind, Status
from btopt.tree.rules import CLOCK
from btopt.tree.ticking import Ticker

STATUSES = {"S": Status.SUCCESS, "F": Status.FAILURE, "R": Status.RUNNING, "K": Status.SKIPPED}
LETTERS = {status: letter for letter, status in STATUSES.items()}


@pytest.fixture
def load(tmp_path):
    def load(body, version=' BTCPP_format="4"', **options):
        (tmp_path / "t.xml").write_text(f'<root{version}><BehaviorTree ID="M">{body}</BehaviorTree></root>')
        return load_tree(tmp_path / "t.xml", **options).tree

    return load


def play(tree, *ticks):
    """Check each tick, written as the leaves in order with what they return, then the tree's status."""
    ticker = Ticker(tree, in_steps=False)
    point = ticker.start
    for tick in ticks:
        *calls, _, expected = tick.split()

        def answer(question, calls=calls, tick=tick):
            name, _, letter = calls.pop(0).partition(":")
            assert name == (question.key[1] or question.node.type), tick
            return STATUSES[letter]

        end = ticker.tick(point, answer)
        assert (calls, LETTERS[end.status]) == ([], expected), tick
        point = ticker.next_tick(end)


def test_a_recovery_is_tried_after_each_failure_until_the_retries_are_spent(load):
    tree = load('<RecoveryNode number_of_retries="2"><A/><B/></RecoveryNode>')
    play(tree, "A:R = R", "A:F B:R = R", "B:S A:S = S", "A:F B:F = F", "A:F B:S A:F B:S A:F = F", "A:K = K")
    play(load("<RecoveryNode><A/><B/></RecoveryNode>"), "A:F B:S A:F = F", "A:F B:K = F")


def test_a_pipeline_ticks_earlier_children_again_and_ends_with_its_last(load):
    tree = load("<PipelineSequence><A/><B/><C/></PipelineSequence>")
    play(tree, "A:R = R", "A:S B:R = R", "A:R B:S C:R = R", "A:R B:S C:S = S", "A:R = R")
    play(tree, "A:S B:S C:R = R", "A:F = F", "A:R = R", "A:K B:K C:K = K")


def test_a_round_robin_goes_on_after_the_child_that_last_succeeded(load):
    body = "<RoundRobin{}><A/><B/><C/></RoundRobin>"
    wrapping = (
        "A:R = R",
        "A:F B:R = R",
        "B:S = S",
        "C:F A:R = R",
        "A:F B:F = F",
        "A:F B:F C:S = S",
        "A:S = S",
    )
    play(load(body.format(' wrap_around="true"')), *wrapping)
    play(load(body.format(""), version=""), *wrapping)
    play(load(body.format("")), "A:S = S", "B:F C:F = F", "A:F B:F C:S = F", "A:S = S")


def test_a_rate_controller_waits_only_where_its_parent_does_not_reset_it(load):
    rated = '<RateController hz="1"><A/></RateController>'
    tree = load(f"<PipelineSequence>{rated}<B/></PipelineSequence>")
    play(tree, "A:R = R", "A:S B:R = R", "clock:F B:R = R", "clock:S A:R B:R = R", "A:S B:S = S", "A:F = F")
    play(load(f"<KeepRunningUntilFailure>{rated}</KeepRunningUntilFailure>"), "A:S = R", "A:S = R")


def test_a_blackboard_check_is_read_on_every_tick_and_halts_its_child(load):
    check = '<BlackboardCheckInt value_A="{n}" value_B="1" return_on_mismatch="SUCCESS">'
    tree = load(f"{check}<Sequence><A/><B/></Sequence></BlackboardCheckInt>", version="")
    play(tree, "test:S A:S B:R = R", "test:S B:R = R", "test:F = S", "test:S A:F = F")


@pytest.mark.parametrize(
    ("kind", "text", "same", "other"),
    [
        ("Int", "-2", -2, 2),
        ("Double", "0.5", 0.5, 1),
        ("String", "01", "01", "1"),
        ("Bool", "True", True, False),
    ],
)
def test_a_blackboard_check_reads_its_value_as_its_type(load, kind, text, same, other):
    tag = f"BlackboardCheck{kind}"
    tree = load(f'<{tag} value_A="{{x}}" value_B="{text}"><A/></{tag}>', version="")
    (holds,) = map(scalar_evaluator, tree.root.tests())
    assert holds({"x": same}) and not holds({"x": other})
    play(tree, "test:F = F")


def test_only_a_node_that_is_declared_the_users_own_loses_nav2s_meaning(load):
    body = "<RecoveryNode><A/><B/></RecoveryNode>"
    play(load(body, kinds={"RecoveryNode": "selector"}), "A:F B:S A:S = S")
    play(load(body, kinds={"RecoveryNode": "own selector"}), "A:F B:S = S")
    with pytest.raises(InputError, match="does not know how 'RecoveryNode' ticks"):
        Ticker(load(body, kinds={"RecoveryNode": "own"}))
    assert load("<RoundRobin/>").root.kind is Kind.LEAF


class Model:
    """A node as an object that calls its children and keeps a status, as the engine's do."""

    def __init__(self, node, ask):
        self.node, self.ask, self.children = node, ask, [Model(child, ask) for child in node.children]
        self.status, self.index, self.count = None, 0, 0

    def tick(self):
        if self.node.guards and self.status is None and self.ask("_skipIf") == "S":
            return "K"
        result = getattr(self, self.node.type)() if self.children else self.ask(self.node.type)
        if result != "K":
            self.status = result
        return result

    def reset(self):
        if self.status == "R":
            self.halt()
        self.status = None

    def reset_children(self):
        for child in self.children:
            child.reset()

    def halt(self):
        self.reset_children()
        self.status, self.index, self.count = None, 0, 0

    def RecoveryNode(self):  # noqa: N802
        while (result := self.children[self.index].tick()) != "R":
            self.children[self.index].reset()
            if (self.index, result) == (0, "F") and self.count < int(self.node.port("number_of_retries")):
                self.index = 1
            elif (self.index, result) == (1, "S"):
                self.index, self.count = 0, self.count + 1
            elif (self.index, result) == (1, "K"):
                self.index = 0
                return "F"
            else:
                self.halt()
                break
        return result

    def PipelineSequence(self):  # noqa: N802
        results = ""
        for index, child in enumerate(self.children):
            results += child.tick()
            if results[-1] == "R" and index >= self.index:
                self.index = index
                return "R"
            if results[-1] == "F":
                break
        self.reset_children()
        self.index = 0
        return "F" if "F" in results else "K" if set(results) == {"K"} else "S"

    def RoundRobin(self):  # noqa: N802
        skipped, size = 0, len(self.children)
        while self.count + skipped < size:
            if (result := self.children[self.index].tick()) == "R":
                return "R"
            self.index = (self.index + 1) % size
            self.count, skipped = self.count + (result == "F"), skipped + (result == "K")
            if self.index == 0 and self.node.port("wrap_around") == "false":
                break
            if result == "S":
                self.count = 0
                self.reset_children()
                return "S"
        self.halt()
        return "K" if skipped == size else "F"

    def RateController(self):  # noqa: N802
        is_first, self.status = self.status is None, "R"
        if not (is_first or self.children[0].status == "R" or self.ask(CLOCK) == "S"):
            return "R"
        if (result := self.children[0].tick()) in "SF":
            self.children[0].reset()
        return result

    def ReactiveFallback(self):  # noqa: N802
        results, self.status = "", "R"
        for child in self.children:
            results += child.tick()
            if results[-1] == "K":
                child.reset()
            if results[-1] in "RS":
                break
        for other in self.children:
            if other is not child or results[-1] != "R":
                other.reset()
        return results[-1] if results[-1] in "RS" else "F" if "F" in results else "K"


def random_xml(rng, depth, may_skip=True):
    guard = ' _skipIf="x"' if may_skip and rng.random() < 0.2 else ""
    if not depth or rng.random() < 0.2:
        return f"<L{rng.randrange(1000)}{guard}/>"
    tag, count = rng.choice(
        [
            (f'RecoveryNode number_of_retries="{rng.randrange(3)}"', 2),
            (f'RoundRobin wrap_around="{rng.choice(["true", "false"])}"', 3),
            ("PipelineSequence", 3),
            ("RateController", 1),
            ("ReactiveFallback", 2),
        ]
    )
    children = "".join(random_xml(rng, depth - 1, may_skip) for _ in range(count))
    return f"<{tag}{guard}>{children}</{tag.split()[0]}>"


def test_random_nests_tick_as_the_plain_model_does(load):
    for seed in range(500):
        rng, ticks, calls = random.Random(seed), [], []
        body = random_xml(rng, 3, may_skip=seed % 2)

        def ask(name, rng=rng, calls=calls):
            calls.append(f"{name}:{rng.choice('SFR' if name[0] == 'L' else 'SF')}")
            return calls[-1][-1]

        tree = load(body)
        model = Model(tree.root, ask)
        for _ in range(25):
            calls.clear()
            if (status := model.tick()) in "SF":
                model.reset()
            ticks.append(" ".join([*calls, "=", status]))
        play(tree, *ticks)
