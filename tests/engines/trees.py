"""Random trees in three dialects. Each leaf that is grown is also described in the world."""

import re
from dataclasses import dataclass, field
from itertools import permutations, product
from typing import NamedTuple
from xml.sax.saxutils import escape

from tests.engines.worlds import (
    DIGITS,
    GOALS,
    LOW,
    NAMED_ACTIONS,
    OPERATORS,
    PLAIN_ACTIONS,
    SPEEDS,
    Test,
    literal,
    random_comparison,
    random_test,
)

ACTION_TYPES = [*PLAIN_ACTIONS, "Do", "Go", "Aim", "Fire", "Scan", "Log"]
CONDITION_TYPES = ["Seen", "Hurt", "Near", "Low"]
PORTS = {"Go": "speed", "Near": "goal", "Low": "value", "Scan": "into"}
TARGET = "target"
BRANCH_NAMES = ["fight", "stay alive", "a<b", "巡逻", 'it\'s "on"', "Sequence", "step"]


@dataclass
class Element:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    """The world's actions that this node itself runs, or the subtree that it calls."""

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def actions(self):
        """The world's actions below, from left to right."""
        return [action for element in self.walk() for action in element.runs]

    def rivals(self):
        """The pairs of actions that are in different arms of an IfThenElse, which remembers its arm."""
        for element in self.walk():
            if element.tag == "IfThenElse":
                for one, other in permutations(element.children, 2):
                    yield from product(one.actions(), other.actions())

    def xml(self, indent=""):
        quotes = {'"': "&quot;"}
        start = self.tag + "".join(f' {k}="{escape(v, quotes)}"' for k, v in self.attributes.items())
        if not self.children:
            return f"{indent}<{start}/>\n"
        inside = "".join(child.xml(indent + "  ") for child in self.children)
        return f"{indent}<{start}>\n{inside}{indent}</{self.tag}>\n"


class Generator:
    """What the dialects have in common. `root` is the tree, and `text()` its file."""

    suffix = ".xml"
    has_memory = False
    """Whether a node remembers anything once the root has finished."""
    scripts = True

    def __init__(self, rng, world):
        self.rng, self.world = rng, world
        self.variables = [variable for variable in world.variables if variable.is_scriptable]
        self.keys = {variable.name: variable.name for variable in self.variables}
        self.unused = rng.sample(PLAIN_ACTIONS, len(PLAIN_ACTIONS))
        self.subtrees, self.calls = {}, 0
        self.sensed = None
        """The variable that is not on the blackboard until `Scan` has put it there."""
        self.root = self.grow()

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def grow(self):
        if self.chance(0.2):
            return self.priorities()
        return self.selector(depth=self.rng.choice([0, 0, 1, 1, 1, 2]))

    def priorities(self):
        """An urgent branch, a group that may find nothing to do, and a catch-all."""
        urgent, *group = (self.sequence([self.condition(), self.action()]) for _ in range(3))
        nested = self.fallback(group)
        return self.fallback([urgent, self.guarded(nested) if self.chance(0.7) else nested, self.action()])

    def with_sensor(self, root):
        self.sensed = self.rng.choice(self.variables).name
        self.world.instant.add("Scan")
        scan = self.scan()
        if self.chance(0.3):
            return self.sequence([scan, root])
        root.children.insert(0, self.sequence([scan, self.condition(), self.action()]))
        return root

    def scan(self):
        return Element("Scan", {"into": f"{{{self.sensed}}}"})

    def selector(self, depth):
        branches = [self.branch(depth) for _ in range(self.rng.choice([1, 1, 2]) + (depth == 0))]
        last = self.action() if self.chance(0.6) else self.branch(depth)
        return self.fallback([*branches, last])

    def branch(self, depth):
        body = self.body(depth)
        if self.chance(0.15):
            return body
        if self.chance(0.25):
            return self.guarded(body)
        children = [self.condition() for _ in range(self.rng.choice([1, 1, 2]))]
        if self.chance(0.1):
            self.world.instant.add("Log")
            children.insert(self.rng.randint(0, len(children)), Element("Log"))
        return self.named(self.sequence([*children, body]))

    def guarded(self, body):
        return self.sequence([self.condition(), body])

    def named(self, composite):
        """Some branches bear the name of one of their own leaves."""
        if self.chance(0.4):
            own = [child.tag for child in composite.children if child.tag in [*PLAIN_ACTIONS, "Log", "Seen"]]
            composite.attributes["name"] = self.rng.choice(own if own and self.chance(0.4) else BRANCH_NAMES)
        return composite

    def body(self, depth):
        if depth == 0 or self.chance(0.4):
            return self.action()
        depth -= 1
        return self.pick(
            lambda: self.named(self.selector(depth)),
            lambda: self.selector(depth),
            lambda: self.sequence([self.body(depth), self.action()], memory=True),
            lambda: self.sequence([self.action(), self.condition(), self.body(depth)], memory=True),
            lambda: self.fallback([self.condition(), self.body(depth)]),
            lambda: self.special(depth),
            lambda: self.special(depth),
            lambda: self.special(depth),
        )

    def action(self):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.1:
            return self.go(rng.choice(SPEEDS))
        if roll < 0.16:
            name = rng.choice(NAMED_ACTIONS)
            leaf = Element("Do", {"name": name})
        elif roll < 0.24:
            name, leaf = "Attack", self.sequence([Element("Aim"), Element("Fire")], memory=True)
            leaf.attributes["name"] = name
        else:
            name = self.unused.pop() if self.unused and self.chance(0.9) else rng.choice(PLAIN_ACTIONS)
            leaf = Element(name, {"name": "step"} if self.chance(0.15) else {})
        self.world.describe_action(name)
        leaf.runs = [name]
        return leaf

    def go(self, speed):
        for other in SPEEDS:
            self.world.describe_action(f"Go(speed={other})")
        return Element("Go", {"speed": speed}, runs=[f"Go(speed={speed})"])

    def near(self, goal):
        for other in GOALS:
            self.world.describe_condition(f"Near(goal={other})")
        return Element("Near", {"goal": goal})

    def condition(self):
        if self.scripts and self.chance(0.55):
            leaf = self.check()
        elif self.chance(0.25):
            leaf = self.near(self.rng.choice(GOALS))
        else:
            leaf = Element(self.rng.choice(["Seen", "Hurt"]))
            self.world.describe_condition(leaf.tag)
        return Element("Inverter", children=[leaf]) if self.chance(0.12) else leaf

    def script(self):
        return random_test(self.rng, self.variables, self.keys).text

    def define(self, body, names):
        name = next(name for name in names if name not in self.subtrees)
        self.subtrees[name] = body
        return name


class BtcppGenerator(Generator):
    """BehaviorTree.CPP's XML."""

    def grow(self):
        self.says_format = self.chance(0.85)
        self.scripts = self.says_format or self.chance(0.4)
        self.defaults = {}
        root = self.latched() if self.chance(0.15) else super().grow()
        if self.scripts and self.chance(0.1):
            self.add_target(root)
        elif self.chance(0.15):
            root = self.with_sensor(root)
        if self.chance(0.06):
            tag, ports = self.rng.choice([("KeepRunningUntilFailure", {}), ("Repeat", {"num_cycles": "2"})])
            root = Element(tag, ports, [root])
        return root

    def latched(self):
        """A guard that is read on every tick, over a node that remembers which arm it took."""
        arms = Element("IfThenElse", children=[self.condition(), self.action(), self.action()])
        guarded = Element("ReactiveSequence", children=[self.condition(), arms])
        return self.fallback([guarded, self.action()])

    def add_target(self, root):
        """The first branch sets a key that is no variable of the world, and a later leaf's port reads it."""
        writer = self.rng.choice(
            [
                Element("Script", {"code": f"{TARGET} := 'door'"}),
                Element("SetBlackboard", {"output_key": TARGET, "value": "door"}),
                Element("AlwaysSuccess", {"_post": f"{TARGET} := 'door'"}),
            ]
        )
        reader = self.near(f"{{{TARGET}}}")
        self.world.conditions[f"Near(goal={{{TARGET}}})"] = self.world.conditions["Near(goal=door)"]
        root.children.insert(self.rng.randrange(2), self.sequence([reader, self.action()]))
        root.children.insert(0, self.sequence([writer, self.condition(), self.action()]))

    def scan(self):
        """Some stand in a subtree, which has the key under another name."""
        if not self.scripts or self.chance(0.7):
            return super().scan()
        self.subtrees["Sense"] = Element("Scan", {"into": "{found}"})
        return Element("SubTree", {"ID": "Sense", "found": f"{{{self.sensed}}}"})

    def fallback(self, children):
        return Element("ReactiveFallback" if self.chance(0.7) else "Fallback", children=children)

    def sequence(self, children, memory=False):
        return Element("Sequence" if memory or self.chance(0.5) else "ReactiveSequence", children=children)

    def check(self):
        return Element("ScriptCondition", {"code": self.script()})

    def script(self):
        variable = self.rng.choice(self.variables)
        if variable.values == DIGITS and self.chance(0.5):
            return f"{self.keys[variable.name]} {self.rng.choice(list(OPERATORS))} 2"
        return super().script()

    def action(self):
        """Some are subtrees that the world describes as one action."""
        leaf = super().action()
        if leaf.runs != ["Attack"] or not self.scripts or self.chance(0.6):
            return leaf
        self.subtrees["Attack"] = Element("Sequence", children=leaf.children)
        return Element("SubTree", {"ID": "Attack"}, runs=leaf.runs)

    def guarded(self, body):
        if not self.scripts:
            return super().guarded(body)
        if self.chance(0.25):
            self.has_memory = True  # Its test stays passed after its child is skipped or halted.
            return Element("Precondition", {"if": self.script(), "else": "FAILURE"}, [body])
        attribute = self.rng.choice(["_while", "_while", "_skipIf", "_failureIf", "_successIf"])
        if attribute in body.attributes or self.chance(0.3):
            body = self.sequence([body])
        body.attributes[attribute] = self.script()
        return body

    def special(self, depth):
        rng = self.rng
        makers = [
            lambda: Element(rng.choice(["ForceSuccess", "ForceFailure"]), children=[self.body(depth)]),
            lambda: Element("Repeat", {"num_cycles": "2"}, [self.action()]),
            lambda: Element("RetryUntilSuccessful", {"num_attempts": "2"}, [self.body(depth)]),
            lambda: Element("Parallel", {}, [self.condition(), self.body(depth)]),
            lambda: self.fallback([self.branch(depth), Element("AlwaysSuccess")]),
            lambda: self.conditional(depth),
            lambda: self.conditional(depth),
        ]
        if self.scripts:
            makers += [
                lambda: self.sequence([self.guarded(self.action()) for _ in range(2)], memory=True),
                lambda: self.switch(depth),
                lambda: self.remembering(depth),
                lambda: self.call(depth),
                lambda: self.call(depth),
                self.two_calls,
                self.two_calls,
            ]
        return self.pick(*makers)

    def conditional(self, depth):
        tag = self.rng.choice(["IfThenElse", "WhileDoElse"])
        return Element(tag, children=[self.condition(), self.body(depth), self.action()])

    def switch(self, depth):
        """Only on texts, since a Switch gives its variable that type on the blackboard."""
        variable = self.rng.choice(self.variables)
        cases = [value for value in variable.values if value != "{x}"]
        if not isinstance(cases[0], str) or self.keys[variable.name].startswith("@"):
            return self.conditional(depth)
        first, second = self.rng.sample(cases, 2)
        attributes = {"variable": f"{{{self.keys[variable.name]}}}", "case_1": first, "case_2": second}
        return Element("Switch2", attributes, [self.body(depth), self.action(), self.action()])

    def remembering(self, depth):
        self.has_memory = True
        if self.chance(0.5):
            return Element("RunOnce", children=[self.action()])
        return Element("SequenceWithMemory", children=[self.action(), self.body(depth)])

    def call(self, depth):
        """A subtree that shares the caller's keys, is passed them under other names, or reads the root's."""
        outer, style = self.keys, self.rng.choice(["shared", "renamed", "root"])
        if style == "shared":
            ports = {"_autoremap": "true"}
        elif style == "renamed":
            self.keys = dict(zip(outer, self.rng.sample(["p", "q", *outer], len(outer)), strict=True))
            ports = {self.keys[name]: f"{{{key}}}" for name, key in outer.items()}
        else:
            self.keys, ports = {name: f"@{name}" for name in outer}, {}
        body = self.selector(depth) if self.chance(0.6) else self.branch(depth)
        self.keys = outer
        name = self.define(body, ["Part", "Part_2", "Teil-ä", *(f"Part{n}" for n in range(99))])
        calls = [self.call_of(name, ports, body.actions()) for _ in range(self.rng.choice([1, 1, 2]))]
        return calls[0] if len(calls) == 1 else self.fallback([self.guarded(calls[0]), calls[1]])

    def call_of(self, name, ports, runs):
        self.calls += 1
        named = {"name": f"call {self.calls}"} if self.chance(0.5) else {}
        return Element("SubTree", {"ID": name, **named, **ports}, runs=runs)

    def two_calls(self):
        """One subtree, whose leaves mean something else in each call."""
        rng = self.rng
        numbers = [variable for variable in self.variables if variable.is_number]
        test = rng.choice(["near", "low", "script"] if numbers else ["near"])
        self.go(SPEEDS[0])
        if test == "near":
            guard, ports = self.near("{goal}"), [{"goal": goal} for goal in GOALS]
        else:
            names = [rng.choice(numbers).name for _ in SPEEDS]
            ports = [{"v": f"{{{self.keys[name]}}}", "limit": str(rng.randint(-1, 1))} for name in names]
            guard = Element("ScriptCondition", {"code": "v < limit"})
            if test == "low":
                guard = Element("Low", {"value": "{v}"})
                for name in names:
                    low = Test(f"{name} < {LOW}", lambda state, name=name: state[name] < LOW)
                    self.world.describe_condition(f"Low(value={{{name}}})", low)
        body = self.sequence([guard, Element("Go", {"speed": "{pace}"})])
        name = self.define(body, (f"Visit{n}" for n in range(99)))
        calls = [
            self.call_of(name, passed | {"pace": speed}, [f"Go(speed={speed})"])
            for passed, speed in zip(ports, SPEEDS, strict=True)
        ]
        if self.chance(0.25):
            self.defaults[name] = calls[0].attributes.pop("pace")
        return self.fallback(calls)

    def file(self):
        """The `root` element. Asking for it settles which tags are in the long form."""
        trees = {"Main": self.root} | self.subtrees
        share = self.rng.choice([0, 0, 0.5, 1])
        for element in [element for body in trees.values() for element in body.walk()]:
            for child in element.children if element.tag != "ReactiveSequence" else ():
                if self.chance(share):
                    _lengthen(child)
        parts = [Element("BehaviorTree", {"ID": name}, [body]) for name, body in trees.items()]
        self.rng.shuffle(parts)
        has_model = self.sensed or self.defaults or self.chance(0.3)
        attributes = {"BTCPP_format": "4"} if self.says_format else {}
        if self.subtrees or self.chance(0.4):
            attributes["main_tree_to_execute"] = "Main"
        elif not has_model and self.chance(0.5):
            del parts[0].attributes["ID"]
        return Element("root", attributes, [*parts, _node_model(self.defaults)] if has_model else parts)

    def text(self):
        """Some files have comments, some are on one line, and some end their lines as Windows does."""
        text = self.file().xml()
        if self.chance(0.2):
            text = re.sub("\n(?=.)", lambda _: " <!-- <Old/> -->\n" if self.chance(0.3) else "\n", text)
        return self.rng.choice([text, text, text.replace("\n", "\r\n"), re.sub("\n *", "", text)])


def _kind(tag):
    return "Action" if tag in ACTION_TYPES else "Condition" if tag in CONDITION_TYPES else None


def _lengthen(element):
    if long_tag := _kind(element.tag) or {"Inverter": "Decorator", "Fallback": "Control"}.get(element.tag):
        element.attributes = {"ID": element.tag} | element.attributes
        element.tag = long_tag


def _node_model(default_paces):
    entries = {tag: Element(_kind(tag), {"ID": tag}) for tag in ACTION_TYPES + CONDITION_TYPES}
    for tag, port in PORTS.items():
        entries[tag].children.append(
            Element("output_port" if tag == "Scan" else "input_port", {"name": port})
        )
    for name, pace in default_paces.items():
        entries[name] = Element(
            "SubTree", {"ID": name}, [Element("input_port", {"name": "pace", "default": pace})]
        )
    return Element("TreeNodesModel", children=list(entries.values()))


class PyTreesGenerator(Generator):
    """What py_trees' XML and its objects have in common."""

    def fallback(self, children):
        return Element("Selector", {"memory": "false" if self.chance(0.7) else "true"}, children)

    def sequence(self, children, memory=False):
        return Element("Sequence", {"memory": "true" if memory or self.chance(0.5) else "false"}, children)

    def decorated(self, depth):
        return Element(self.rng.choice(["FailureIsSuccess", "SuccessIsFailure"]), children=[self.body(depth)])


class PyTreesXmlGenerator(PyTreesGenerator):
    def check(self):
        return Element("Guard", {"code": self.script()})

    def special(self, depth):
        if self.chance(0.5):
            return self.decorated(depth)
        body = self.selector(depth)
        name = self.define(body, (f"Part{n}" for n in range(99)))
        return Element("SubTree", {"ID": name, "name": f"call {name}"}, runs=body.actions())

    def text(self):
        trees = {"Main": self.root} | self.subtrees
        for body in trees.values():
            _make_names_unique(body)
        parts = [Element("BehaviorTree", {"ID": name}, [body]) for name, body in trees.items()]
        return Element("root", {"main_tree_to_execute": "Main"}, parts).xml()


def _make_names_unique(body):
    """py_trees refuses two nodes of one full name, so each later one gets a named parent."""
    seen = set()
    for number, element in enumerate(list(body.walk())):
        name = element.attributes.get("name")
        if name in seen:
            inner = Element(element.tag, element.attributes, element.children)
            element.tag, element.children = "Sequence", [inner]
            element.attributes = {"memory": "true", "name": f"again {number}"}
        elif name:
            seen.add(name)


class Comparison(NamedTuple):
    """One of py_trees' blackboard comparisons."""

    variable: str
    symbol: str
    value: object

    def test(self):
        text = f"{self.variable} {self.symbol} {literal(self.value)}"
        return Test(text, lambda state: OPERATORS[self.symbol](state[self.variable], self.value))

    def code(self):
        function = OPERATORS[self.symbol].__name__
        return f"ComparisonExpression({self.variable!r}, {self.value!r}, operator.{function})"

    def settings(self, number):
        value = self.value if isinstance(self.value, str) else literal(self.value)
        function = OPERATORS[self.symbol].__name__
        return f"variable_{number}={self.variable}, operator_{number}={function}, value_{number}={value}"


class PythonGenerator(PyTreesGenerator):
    """py_trees objects, built by a function in a Python file."""

    suffix = ".py"

    def grow(self):
        self.variables = self.world.variables
        root = super().grow()
        root = self.with_sensor(root) if self.chance(0.12) else root
        idioms = [element for element in root.walk() if element.tag == "either_or"]
        for number, idiom in enumerate(idioms, 1):  # btopt numbers their random namespaces in this order.
            for option, comparison in enumerate(idiom.attributes["comparisons"], 1):
                key = f"/either_or/{number}/conditions/{option}"
                self.world.conditions[f"CheckBlackboardVariableValue(variable={key})"] = comparison.test()
        return root

    def comparison(self):
        variable = self.rng.choice(self.variables)
        return Comparison(variable.name, *random_comparison(self.rng, variable))

    def exclusive_pair(self):
        """Two comparisons. btopt cannot see into their xor, so the world describes it by its settings."""
        first, second = self.comparison(), self.comparison()
        one, other = first.test(), second.test()
        key = f"CheckBlackboardVariableValues(operator=xor, {first.settings(1)}, {second.settings(2)})"
        self.world.conditions[key] = Test(
            f"({one.text}) != ({other.text})", lambda state: one.holds(state) != other.holds(state)
        )
        return first, second

    def check(self):
        if self.chance(0.8):
            return Element(
                "CheckBlackboardVariableValue", {"name": "check", "code": self.comparison().code()}
            )
        joined = self.rng.choice(["and_", "or_", "xor"])
        first, second = self.exclusive_pair() if joined == "xor" else (self.comparison(), self.comparison())
        code = f"[{first.code()}, {second.code()}], operator.{joined}"
        return Element("CheckBlackboardVariableValues", {"name": "check", "code": code})

    def special(self, depth):
        """The first option of `either_or` never acts and then fails, so what the idiom stores stays true."""
        if self.chance(0.4):
            return self.decorated(depth)
        options = [self.pick(self.action, lambda: self.selector(0)), self.body(depth)]
        return Element("either_or", {"comparisons": self.exclusive_pair()}, options)

    def text(self):
        return (
            f"from tests.engines.py_trees_engine import *\n\n\ndef build():\n    return {_code(self.root)}\n"
        )


def _code(element, indent="    "):
    tag, attributes = element.tag, element.attributes
    name = repr(attributes.get("name", tag.lower() if element.children else tag))
    inside = "".join(f"{indent}    {_code(child, indent + '    ')},\n" for child in element.children)
    if tag == "either_or":
        conditions = ", ".join(comparison.code() for comparison in attributes["comparisons"])
        return f"either_or([{conditions}], [\n{inside}{indent}])"
    if "memory" in attributes:
        return f"{tag}({name}, {attributes['memory'].title()}, [\n{inside}{indent}])"
    if element.children:
        return f"{tag}({name},\n{inside}{indent})"
    if "code" in attributes:
        return f"{tag}({name}, {attributes['code']})"
    ports = "".join(f", {key}={value!r}" for key, value in attributes.items() if key != "name")
    return f"{tag}({name}{ports})"
