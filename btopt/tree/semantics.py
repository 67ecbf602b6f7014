"""Which rule each node of each engine follows."""

from btopt.errors import InputError
from btopt.expressions.syntax import Expression
from btopt.tree import parallels, rules
from btopt.tree.nodes import GUARD_ATTRIBUTES, Engine, Kind, Node, Position
from btopt.tree.rules import FAILURE, RUNNING, SKIPPED, SUCCESS, LeafRule, Rule, RuleKey, Status
from btopt.tree.specs import SPECS

CONSTANTS = {name: spec.status for name, spec in SPECS.items() if spec.kind is Kind.CONSTANT}
RELABELS = {name: spec.relabels for name, spec in SPECS.items() if spec.relabels is not None}
# What the script must return for the node to be ticked, and the node's status if it does not.
ATTRIBUTES = {
    "_failureIf": (FAILURE, FAILURE),
    "_successIf": (FAILURE, SUCCESS),
    "_skipIf": (FAILURE, SKIPPED),
    "_while": (SUCCESS, SKIPPED),
}
_PAUSING = ("AsyncSequence", "AsyncFallback", "SequenceWithMemory")
_LEAVES = (Kind.CHECK, Kind.CONDITION, Kind.ACTION, Kind.LEAF)


def rule_for(node: Node, engine: Engine, position: Position = ()) -> Rule:
    """The rules of the node and of all below it."""
    rule, guards = _bare_rule(node, engine, position), dict(node.guards)
    for attribute in reversed(GUARD_ATTRIBUTES):
        if attribute in guards:
            test = LeafRule((position, attribute), node=node, test=guards[attribute])
            passes, otherwise = ATTRIBUTES[attribute]
            key, rechecks = (position, f"under {attribute}"), attribute == "_while"
            rule = rules.Guarded(key, (test, rule), passes=passes, otherwise=otherwise, rechecks=rechecks)
    return rule


def case_tests(switch: Node) -> list[Expression]:
    """What a Switch asks for each of its cases."""
    return switch.port_tests()


def _bare_rule(node: Node, engine: Engine, position: Position) -> Rule:
    key = (position, "")
    if node.kind in _LEAVES:
        return LeafRule(key, node=node, test=node.test)
    if node.kind in (Kind.CONSTANT, Kind.SCRIPT):
        return rules.Constant(key, status=CONSTANTS.get(node.builtin, SUCCESS))
    children = tuple(rule_for(child, engine, (*position, i)) for i, child in enumerate(node.children))
    match node.kind:
        case Kind.SELECTOR | Kind.SEQUENCE:
            return _chain(node, key, children)
        case Kind.PARALLEL:
            return _parallel(node, engine, key, children)
        case Kind.CONDITIONAL:
            return _conditional(node, key, children)
        case Kind.SUBTREE if children:
            return Rule(key, children)
        case Kind.SUBTREE:
            raise InputError(
                f"the subtree '{node.type}' is not defined here or in an included file. "
                "Include its file, or describe it in the world as one action.",
                node.location,
            )
        case Kind.DECORATOR if rule := _decorator(node, engine, key, children):
            return rule
    raise InputError(
        f"btopt does not know how '{node.type}' ticks. Say what it is under [nodes] in the world file "
        f'({node.type} = "sequence" or "selector"), or describe it there as one action.',
        node.location,
    )


def _chain(node: Node, key: RuleKey, children: tuple[Rule, ...]) -> Rule:
    lasting = {"SequenceWithMemory": rules.LastingSequence, "SequenceStar": rules.StarSequence}
    return lasting.get(node.builtin, rules.Chain)(
        key,
        children,
        goes_on=SUCCESS if node.kind is Kind.SEQUENCE else FAILURE,
        resumes=node.memory,
        pauses_after=range(len(children)) if node.builtin in _PAUSING else (),
    )


def _parallel(node: Node, engine: Engine, key: RuleKey, children: tuple[Rule, ...]) -> Rule:
    if engine is Engine.PY_TREES:
        selected = {
            "SuccessOnAll": tuple(range(len(children))),
            "SuccessOnSelected": tuple(int(i) for i in node.port("selected").split(",") if i),
        }.get(node.port("policy"))
        finished = (SUCCESS,) if node.port("synchronise") == "true" else ()
        return parallels.PolicyParallel(key, children, finished=finished, selected=selected)
    if node.builtin == "ParallelAll":
        return parallels.ParallelAll(key, children, failures=_number(node, "max_failures", default=1))
    successes = _number(node, "success_count", "success_threshold", default=-1)
    failures = _number(node, "failure_count", "failure_threshold", default=1)
    return parallels.ThresholdParallel(key, children, successes=successes, failures=failures)


def _conditional(node: Node, key: RuleKey, children: tuple[Rule, ...]) -> Rule:
    position = key[0]
    if node.builtin == "TryCatch":
        attempt = rules.Chain((position, "try"), children[:-1], goes_on=SUCCESS, resumes=True)
        return rules.TryCatch(key, (attempt, children[-1]))
    if node.builtin.startswith("Switch"):
        tests = enumerate(case_tests(node), 1)
        cases = tuple(LeafRule((position, f"case_{number}"), node=node, test=test) for number, test in tests)
        return rules.Switch(key, cases + children, tests=len(cases), rechecks=True)
    return rules.Arms(key, children, tests=1, rechecks=node.builtin == "WhileDoElse")


def _decorator(node: Node, engine: Engine, key: RuleKey, children: tuple[Rule, ...]) -> Rule | None:
    tested = (LeafRule((key[0], "test"), node=node, test=node.test), *children)
    restarts = engine is Engine.BTCPP
    match node.builtin:
        case "Precondition":
            otherwise = _status(node, "else", FAILURE)
            return rules.Precondition(key, tested, passes=SUCCESS, otherwise=otherwise, rechecks=False)
        case "EternalGuard":
            return rules.Guarded(key, tested, passes=SUCCESS, otherwise=FAILURE, rechecks=True)
        case "Repeat":
            times = _number(node, "num_cycles", "num_success")
            return rules.Loop(key, children, counted=SUCCESS, times=times, restarts=restarts)
        case "RetryUntilSuccessful" | "Retry":
            times = _number(node, "num_attempts", "num_failures")
            return rules.Loop(key, children, counted=FAILURE, times=times, restarts=restarts)
        case "RunOnce":
            skips = node.port("then_skip", "true").lower() in ("true", "1")
            return rules.Once(key, children, final=(SUCCESS, FAILURE), then_skips=skips)
        case "OneShot":
            final = (SUCCESS,) if "SUCCESSFUL" in node.port("policy").upper() else (SUCCESS, FAILURE)
            return rules.Once(key, children, final=final, then_skips=False)
        case "Condition":
            changes = dict.fromkeys(Status, RUNNING) | {_status(node, "status", SUCCESS): SUCCESS}
            return rules.Relabel(key, children, changes=changes)
    return rules.Relabel(key, children, changes=RELABELS[node.builtin]) if node.builtin in RELABELS else None


def _number(node: Node, *ports: str, default: int | None = None) -> int:
    """The first of the ports that the node has."""
    text = next(filter(None, map(node.port, ports)), str(default))
    try:
        return int(text)
    except ValueError:
        message = f"{node.type} needs a whole number in '{ports[0]}' to be run in a world. Write one there."
        raise InputError(message, node.location) from None


def _status(node: Node, port: str, default: Status) -> Status:
    text = node.port(port, default.name).upper()
    if text not in Status.__members__:
        raise InputError(f"'{port}' is not a status. Use {', '.join(Status.__members__)}.", node.location)
    return Status[text]
