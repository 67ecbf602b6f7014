"""The rule that each built-in node follows, made from its spec and its ports."""

from btopt.errors import InputError
from btopt.tree import nav2, parallels, rules
from btopt.tree.declared import unknown_control_advice
from btopt.tree.kinds import FAILURE, RUNNING, SKIPPED, SUCCESS, Dialect, Kind, Status
from btopt.tree.nodes import GUARD_ATTRIBUTES, TRUE_WORDS, Node, Position
from btopt.tree.rules import CLOCK, LeafRule, Rule, RuleKey

# What the script must return for the node to be ticked, and the node's status if it does not.
_ATTRIBUTES = {
    "_failureIf": (FAILURE, FAILURE),
    "_successIf": (FAILURE, SUCCESS),
    "_skipIf": (FAILURE, SKIPPED),
    "_while": (SUCCESS, SKIPPED),
}
_CHAINS = {"SequenceWithMemory": rules.MemorySequenceRule, "SequenceStar": rules.StarSequenceRule}
_TIMERS = {"Delay": rules.DelayRule, "Timeout": rules.TimeoutRule, "RateController": nav2.RateRule}
_LEAVES = (Kind.CHECK, Kind.CONDITION, Kind.ACTION, Kind.LEAF)


def rules_of(node: Node, position: Position = (), *, lenient: bool = False) -> Rule:
    """The node's rule, over those of its children.

    A node whose meaning is not known is refused, or with `lenient` becomes an `UnknownRule`.
    """
    key = (position, "")
    rule: Rule
    if node.kind in _LEAVES:
        rule = LeafRule(key, node=node, test=node.test)
    elif node.kind in (Kind.CONSTANT, Kind.SCRIPT):
        rule = rules.ConstantRule(key, status=node.spec.status)
    else:
        children = tuple(rules_of(c, (*position, i), lenient=lenient) for i, c in enumerate(node.children))
        try:
            rule = _control(node, key, children)
        except InputError:
            if not lenient:
                raise
            rule = rules.UnknownRule(key, children)
    guards = dict(node.guards)
    for attribute in filter(guards.__contains__, reversed(GUARD_ATTRIBUTES)):
        passes, otherwise = _ATTRIBUTES[attribute]
        rule = rules.GuardedRule(
            (position, f"under {attribute}"),
            (LeafRule((position, attribute), node=node, test=guards[attribute]), rule),
            passes=passes,
            otherwise=otherwise,
            rechecks=attribute == "_while",
        )
    return rule


def unknown_positions(root: Node) -> list[Position]:
    """Where the nodes are that cannot be ticked, outermost first."""
    return [
        rule.key[0] for rule in rules_of(root, lenient=True).walk() if isinstance(rule, rules.UnknownRule)
    ]


def _control(node: Node, key: RuleKey, children: tuple[Rule, ...]) -> Rule:
    match node.kind:
        case Kind.SELECTOR | Kind.SEQUENCE:
            return _CHAINS.get(node.builtin, rules.ChainRule)(
                key,
                children,
                goes_on=SUCCESS if node.kind is Kind.SEQUENCE else FAILURE,
                resumes=node.memory,
                pauses_after=range(len(children)) if node.spec.pauses else (),
            )
        case Kind.PARALLEL:
            return _parallel(node, key, children)
        case Kind.CONDITIONAL:
            return _conditional(node, key, children)
        case Kind.SUBTREE if children:
            return Rule(key, children)
        case Kind.SUBTREE:
            raise InputError(
                f"the subtree '{node.type}' is not defined here or in an included file. Include its file, "
                "name its folder with --subtrees, or describe it in the world as one action.",
                node.location,
            )
        case Kind.DECORATOR if rule := _decorator(node, key, children):
            return rule
    message = f"btopt does not know how '{node.type}' ticks. {unknown_control_advice(node.type)}"
    raise InputError(message, node.location)


def _parallel(node: Node, key: RuleKey, children: tuple[Rule, ...]) -> Rule:
    if policy := node.port("policy"):  # Only py_trees has one.
        selected = {
            "SuccessOnAll": tuple(range(len(children))),
            "SuccessOnSelected": tuple(int(i) for i in node.port("selected").split(",") if i),
        }.get(policy)
        finished = (SUCCESS,) if node.port("synchronise") == "true" else ()
        return parallels.PolicyParallelRule(key, children, finished=finished, selected=selected)
    if node.setting("max_failures"):
        return parallels.ParallelAllRule(key, children, failures=_number(node, "max_failures"))
    successes = _number(node, "success_count", "success_threshold")
    failures = _number(node, "failure_count", "failure_threshold")
    return parallels.ThresholdParallelRule(key, children, successes=successes, failures=failures)


def _conditional(node: Node, key: RuleKey, children: tuple[Rule, ...]) -> Rule:
    spec = node.spec
    if spec.is_if:
        return rules.ConditionalRule(key, children, tests=1, rechecks=spec.rechecks)
    if spec.is_switch:
        tests = enumerate(node.port_tests(), 1)
        cases = tuple(LeafRule((key[0], f"case_{number}"), node=node, test=test) for number, test in tests)
        return rules.SwitchRule(key, cases + children, tests=len(cases), rechecks=True)
    if spec.catches:
        attempt = rules.ChainRule((key[0], "try"), children[:-1], goes_on=SUCCESS, resumes=True)
        return rules.TryCatchRule(key, (attempt, children[-1]))
    if spec.recovers:
        if (retries := _number(node, "number_of_retries")) < 0:
            message = "Nav2's releases differ on a negative 'number_of_retries'. Write how many to allow."
            raise InputError(message, node.location)
        return nav2.RecoveryRule(key, children, retries=retries)
    if spec.keeps_place:
        return nav2.RoundRobinRule(key, children, wraps=_flag(node, "wrap_around"))
    return nav2.PipelineRule(key, children)


def _decorator(node: Node, key: RuleKey, children: tuple[Rule, ...]) -> Rule | None:
    spec = node.spec
    if spec.is_guard or spec.compared_ports:
        test = LeafRule((key[0], "test"), node=node, test=next(iter(node.port_tests()), node.test))
        otherwise = _status(node, spec.else_port) if spec.else_port else FAILURE
        guarded = rules.GuardedRule if spec.rechecks else rules.PreconditionRule
        return guarded(key, (test, *children), passes=SUCCESS, otherwise=otherwise, rechecks=spec.rechecks)
    if timer := _TIMERS.get(node.builtin):
        return timer(key, (LeafRule((key[0], CLOCK), node=node, test=None), *children))
    if spec.counts:
        port = next((port for port in reversed(spec.ports) if node.port(port.name)), spec.ports[0])
        restarts = Dialect.PY_TREES not in port.dialects
        times = _number(node, port.name)
        if not restarts and times < 1:
            # py_trees' Repeat never reaches such a count, and its Retry is past it after one attempt.
            times = -1 if spec.counts is SUCCESS else 1
        return rules.LoopRule(key, children, counted=spec.counts, times=times, restarts=restarts)
    if spec.runs_once:
        final = (SUCCESS,) if "SUCCESSFUL" in node.port("policy").upper() else (SUCCESS, FAILURE)
        return rules.OnceRule(
            key, children, final=final, then_skips=spec.may_skip and _flag(node, "then_skip")
        )
    if spec.waits:
        changes = dict.fromkeys(Status, RUNNING) | {_status(node, "status"): SUCCESS}
        return rules.RelabelRule(key, children, changes=changes)
    return None if spec.relabels is None else rules.RelabelRule(key, children, changes=spec.relabels)


def _number(node: Node, port: str, older_name: str = "") -> int:
    try:
        return int(node.port(older_name) or node.setting(port))
    except ValueError:
        message = f"{node.type} needs a whole number in '{port}' to be run in a world. Write one there."
        raise InputError(message, node.location) from None


def _flag(node: Node, port: str) -> bool:
    if (text := node.setting(port).lower()) not in (*TRUE_WORDS, "false", "0"):
        message = f"{node.type} needs true or false in '{port}' to be run in a world. Write one there."
        raise InputError(message, node.location)
    return text in TRUE_WORDS


def _status(node: Node, port: str) -> Status:
    text = (node.setting(port) or SUCCESS.name).upper()
    if text not in Status.__members__:
        raise InputError(f"'{port}' is not a status. Use {', '.join(Status.__members__)}.", node.location)
    return Status[text]
