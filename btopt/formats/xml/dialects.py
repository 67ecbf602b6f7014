"""The three dialects of tree XML: their built-in nodes, and how to tell them apart."""

from collections.abc import Iterable, Mapping
from enum import Enum

from btopt.errors import InputError, suggest
from btopt.formats.xml.markup import Element
from btopt.tree.nodes import GUARD_ATTRIBUTES, Engine, Kind


class Dialect(Enum):
    BTCPP_3 = "BehaviorTree.CPP format 3"
    BTCPP_4 = "BehaviorTree.CPP format 4"
    PY_TREES = "py_trees"

    @property
    def engine(self) -> Engine:
        return Engine.PY_TREES if self is Dialect.PY_TREES else Engine.BTCPP


def _by_name(names: Mapping[Kind, str]) -> dict[str, Kind]:
    return {name: kind for kind, words in names.items() for name in words.split()}


BTCPP_NODES = _by_name(
    {
        Kind.SELECTOR: "Fallback AsyncFallback ReactiveFallback",
        Kind.SEQUENCE: "Sequence AsyncSequence ReactiveSequence SequenceWithMemory SequenceStar",
        Kind.PARALLEL: "Parallel ParallelAll",
        Kind.CONDITIONAL: "IfThenElse WhileDoElse TryCatch Switch2 Switch3 Switch4 Switch5 Switch6",
        Kind.DECORATOR: """Inverter ForceSuccess ForceFailure Repeat RetryUntilSuccessful RunOnce Timeout
            KeepRunningUntilFailure Delay Precondition LoopInt LoopBool LoopDouble LoopString
            SkipUnlessUpdated WaitValueUpdate""",
        Kind.CHECK: "ScriptCondition WasEntryUpdated",
        Kind.CONSTANT: "AlwaysSuccess AlwaysFailure",
        Kind.SCRIPT: "Script SetBlackboard UnsetBlackboard",
        Kind.ACTION: "Sleep",
    }
)
PY_TREES_NODES = _by_name(
    {
        Kind.SELECTOR: "Selector",
        Kind.SEQUENCE: "Sequence",
        Kind.PARALLEL: "Parallel",
        Kind.DECORATOR: """Condition Count EternalGuard FailureIsRunning FailureIsSuccess ForEach Inverter
            OneShot PassThrough Repeat Retry RunningIsFailure RunningIsSuccess StatusToBlackboard
            SuccessIsFailure SuccessIsRunning Timeout""",
        Kind.CHECK: "Guard",
    }
)
PY_TREES_TAGS = {name.lower(): name for name in PY_TREES_NODES} | {"fallback": "Selector"}
LONG_FORMS = {
    "Action": Kind.ACTION,
    "Condition": Kind.CONDITION,
    "Control": Kind.UNKNOWN,
    "Decorator": Kind.UNKNOWN,
}
"""Tags that give a node's kind, and leave its type to `ID`."""
FORMAT_3_SPELLINGS = {
    "RetryUntilSuccesful": "RetryUntilSuccessful",
    "success_threshold": "success_count",
    "failure_threshold": "failure_count",
}
TEST_ATTRIBUTES = {"ScriptCondition": "code", "Guard": "code", "Precondition": "if"}
AFTER_ATTRIBUTES = ("_onSuccess", "_onFailure", "_onHalted", "_post")

_FORMAT_3_MARKS = {"SequenceStar", "SubTreePlus", "__autoremap", "__shared_blackboard", *FORMAT_3_SPELLINGS}
_FORMAT_3_MARKS |= {f"BlackboardCheck{name}" for name in ("Int", "Double", "String", "Bool")}
_FORMAT_4_MARKS = {"Script", "ScriptCondition", "Precondition", "SequenceWithMemory", "_autoremap"}
_FORMAT_4_MARKS |= {*GUARD_ATTRIBUTES, *AFTER_ATTRIBUTES}
_PY_TREES_ATTRIBUTES = {"Selector": "memory", "Sequence": "memory", "Parallel": "policy", "Guard": "code"}
_PY_TREES_ATTRIBUTES |= {"Repeat": "num_success", "Retry": "num_failures", "Timeout": "duration"}


def dialect_of(roots: Iterable[Element]) -> Dialect:
    """The dialect of a file and its includes. What would load in several is taken as format 4."""
    roots = list(roots)
    version = roots[0].attributes.get("BTCPP_format", "").strip()
    words: set[str] = set()
    py_trees = btcpp = False
    for part in (part for root in roots for part in root.children):
        py_trees |= is_include(part) and "path" not in part.attributes
        for element in part.descendants() if part.tag == "BehaviorTree" else ():
            tag, attributes = element.tag, element.attributes
            words.add(tag)
            words.update(attributes)
            if tag in LONG_FORMS and "ID" in attributes:
                btcpp = True
            elif name := PY_TREES_TAGS.get(tag.lower()):
                foreign = not version and bool(element.children) and tag not in BTCPP_NODES
                py_trees |= foreign or _PY_TREES_ATTRIBUTES.get(name) in attributes
            elif tag in BTCPP_NODES and (element.children or tag in _FORMAT_4_MARKS):
                btcpp = True
    if py_trees and not btcpp:
        return Dialect.PY_TREES
    older = version == "3" or (not version and words & _FORMAT_3_MARKS)
    return Dialect.BTCPP_3 if older and not words & _FORMAT_4_MARKS else Dialect.BTCPP_4


def is_include(element: Element) -> bool:
    return element.tag.lower() in ("include", "import")


def declared_kinds(kinds: Mapping[str, str] | None) -> dict[str, Kind]:
    """What the user says that their custom nodes are."""
    allowed = [kind.value for kind in (Kind.ACTION, Kind.CONDITION, Kind.SELECTOR, Kind.SEQUENCE)]
    for name, word in (kinds or {}).items():
        if word.lower() not in allowed:
            raise InputError(f"'{name}' cannot be declared a '{word}'.{suggest(word, allowed)}")
    return {name: Kind(word.lower()) for name, word in (kinds or {}).items()}
