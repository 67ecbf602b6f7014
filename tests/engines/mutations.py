"""Small changes to a BehaviorTree.CPP file. Some keep it from loading, and others are harmless.

None makes a subtree call itself, which crashes 4.8, and none depends on what a program registers.
"""

import re

from tests.engines.trees import Element

SCRIPTS = [
    *("", " ", "x <", "(x", "x)", "x === 1", "x and y", "x % 2", "abs(x)", "{x} > 1", "pose.x > 3", "1. < x"),
    *(".5 < x", "x ? 1", "'open", "3x > 1", "x > 1;", "a:=1;;b:=2", "a:=b:=2", "x > 0x1F", "x < 1e-3", "@x"),
    *("1 < x < 3", "!(x)", "-x < -1", "x == 'a b'", "x in (1, 2)", "not x", "x > 1 &&", "x..'a' == 'b'"),
]
WRAPPERS = [
    ("Repeat", {"num_cycles": "2"}),
    ("Repeat", {"num_cycles": "often"}),
    ("Repeat", {"num_cycle": "2"}),
    ("Repeat", {"num_cycles": "{n}"}),
    ("RetryUntilSuccessful", {"num_attempts": "-1"}),
    ("RetryUntilSuccessful", {"num_attemps": "3"}),
    ("RetryUntilSuccesful", {"num_attempts": "3"}),
    ("Timeout", {"msec": "100"}),
    ("Timeout", {"msec": "soon"}),
    ("Delay", {"delay_msec": "5"}),
    ("Delay", {"msec": "5"}),
    ("RunOnce", {"then_skip": "false"}),
    ("RunOnce", {"then_skip": "perhaps"}),
    ("Parallel", {"success_count": "1"}),
    ("Parallel", {"success_threshold": "1"}),
    ("ParallelAll", {"max_failures": "1"}),
    ("Precondition", {"if": "true", "else": "SUCCESS"}),
    ("Precondition", {"if": "true", "else": "fine"}),
    ("SequenceStar", {}),
    ("AsyncSequence", {}),
    ("ReactiveSequence", {}),
    ("KeepRunningUntilFailure", {}),
    ("Switch2", {"variable": "{x}", "case_1": "1", "case_2": "2"}),
    ("IfThenElse", {}),
    ("Control", {"ID": "Sequence"}),
    ("Decorator", {"ID": "Inverter"}),
    ("Control", {}),
]
ATTRIBUTES = [("ID", "steps"), ("speed", "2"), ("_note", "fine"), ("name", "a b"), ("_autoremap", "true")]
_BUILT_IN = re.compile("Sequence|Fallback|Inverter|Force|Else|ScriptCondition")


def mutated(rng, file):
    """The text of the file after one change."""
    trees = [part for part in file.children if part.tag == "BehaviorTree"]
    nodes = [node for tree in trees for node in tree.children[0].walk()]
    tree, node = rng.choice(trees), rng.choice(nodes)
    built_in = rng.choice([node for node in nodes if _BUILT_IN.search(node.tag)] or [tree])
    parent = rng.choice([tree, *(node for node in nodes if node.children)])
    calls = [node for node in nodes if node.tag == "SubTree"]

    def wrap():
        tag, attributes = rng.choice(WRAPPERS)
        parent.children[-1] = Element(tag, dict(attributes), [parent.children[-1]])

    def set_script():
        node.attributes[rng.choice(["_skipIf", "_while", "_post"])] = rng.choice(SCRIPTS)

    def add_check():
        parent.children.append(Element("ScriptCondition", {"code": rng.choice(SCRIPTS)}))

    def drop_id():
        rng.choice([tree, *(node for node in nodes if "ID" in node.attributes)]).attributes.pop("ID", None)

    changes = [
        *(wrap, wrap, wrap, set_script, set_script, add_check, drop_id),
        parent.children.clear,
        parent.children.pop,
        lambda: parent.children.append(Element("AlwaysSuccess")),
        lambda: parent.children.append(Element("Action", {"ID": "Rest"})),
        lambda: parent.children.extend(Element("AsyncSequence", children=[Element("Rest")]) for _ in "ab"),
        lambda: built_in.attributes.update([rng.choice(ATTRIBUTES)]),
        lambda: file.children.append(Element("TreeNodesModel")),
        lambda: file.children.append(Element("BehaviorTree", {"ID": "Spare"}, [Element("Rest")])),
        lambda: file.attributes.pop("main_tree_to_execute", None),
        lambda: file.attributes.update(main_tree_to_execute="Absent"),
        lambda: calls and rng.choice(calls).children.append(Element("Rest")),
    ]
    if rng.random() < 0.1:
        text = file.xml()
        mark = rng.choice(list(re.finditer(r'["/<>]', text)))
        return text[: mark.start()] + text[mark.end() :]
    rng.choice(changes)()
    return file.xml()
