"""Edits to one branch's guard."""

from collections.abc import Callable
from dataclasses import replace

from btopt.expressions.syntax import FALSE, TRUE, Expression, Name, all_of, any_of, negate
from btopt.tree.branches import NODE, TEST, UNEVEN, GuardPart, guard_parts
from btopt.tree.nodes import Engine, Kind, Node, check, sequence

_NEGATED = ("_skipIf", "_failureIf")


def guard_of(branch: Node) -> Expression:
    """The branch's whole guard as one expression, in which a custom condition stands as its label."""
    return all_of(guard_part(branch, part) for part in guard_parts(branch))


def guard_part(branch: Node, part: GuardPart) -> Expression:
    return part_test(branch, part, _own_test)


def part_test(
    branch: Node, part: GuardPart, read: Callable[[Node, Expression | None], Expression]
) -> Expression:
    """What the part lets through. `read` gives the meaning of one node's test, or of a condition."""

    def condition(node: Node) -> Expression:
        if node.kind in (Kind.CHECK, Kind.CONDITION):
            return read(node, node.test)
        tests = [condition(child) for child in node.children]
        if node.builtin == "Inverter":
            return negate(tests[0])
        return any_of(tests) if node.kind is Kind.SELECTOR else all_of(tests)

    node = branch.at(part.position)
    if part.form == NODE:
        return condition(node)
    test = read(node, node.test if part.form == TEST else dict(node.guards)[part.form])
    return negate(test) if part.form in _NEGATED else test


def _own_test(node: Node, test: Expression | None) -> Expression:
    return Name(node.label) if test is None else test


def with_part(branch: Node, part: GuardPart, test: Expression, engine: Engine) -> Node:
    """The branch with `test` in the place and the form of one part of its guard."""
    node = branch.at(part.position)
    if part.form not in (NODE, TEST):
        guards = dict(node.guards) | {part.form: negate(test) if part.form in _NEGATED else test}
        return branch.replaced(part.position, replace(node, guards=tuple(guards.items())))
    new = check(engine, test)
    reused = part.form == TEST or (node.builtin == new.builtin and not node.name)
    return branch.replaced(part.position, replace(node, test=test) if reused else new)


def with_guard(branch: Node, test: Expression, engine: Engine) -> Node:
    """The branch with one more test, after the conditions that it has."""
    if test == TRUE:
        return branch
    conditions = [part.position for part in guard_parts(branch) if part.form == NODE]
    if conditions:
        host, index = conditions[-1][:-1], conditions[-1][-1] + 1
    elif _may_skip(branch):  # Behind a condition in a sequence, its skip would read as success.
        guards = dict(branch.guards)
        guards["_failureIf"] = any_of([guards.get("_failureIf", FALSE), negate(test)])
        return replace(branch, guards=tuple(guards.items()))
    elif branch.builtin == "Sequence" and branch.memory and "_successIf" not in dict(branch.guards):
        host, index = (), 0
    else:
        return sequence(engine, (check(engine, test), branch), memory=True)
    children = branch.at(host).children
    guarded = (*children[:index], check(engine, test), *children[index:])
    return branch.replaced(host, branch.at(host).with_children(guarded))


def _may_skip(node: Node) -> bool:
    if dict(node.guards).keys() & {"_skipIf", "_while"} or node.builtin == "RunOnce":
        return True
    skipping = [_may_skip(child) for child in node.children]
    passes_on = any(skipping) if node.kind is Kind.CONDITIONAL else bool(skipping) and all(skipping)
    return passes_on or node.port("else") == "SKIPPED"


def without_part(branch: Node, part: GuardPart) -> Node:
    node = branch.at(part.position)
    if part.form == NODE:
        parent, index = branch.at(part.position[:-1]), part.position[-1]
        children = parent.children[:index] + parent.children[index + 1 :]
        return branch.replaced(part.position[:-1], parent.with_children(children))
    if part.form == TEST:
        return branch.replaced(part.position, replace(node, test=TRUE))
    return branch.replaced(
        part.position, replace(node, guards=tuple(g for g in node.guards if g[0] != part.form))
    )


def can_recheck(branch: Node) -> bool:
    """Whether every part of the guard can be read on each tick without changing its form."""
    return all(
        branch.at(part.position[:-1]).builtin not in UNEVEN
        if part.form == NODE
        else is_rechecked(branch, part)
        for part in guard_parts(branch)
    )


def is_rechecked(branch: Node, part: GuardPart) -> bool:
    """Whether the part is read again while the body is running."""
    if part.form == NODE:
        return not branch.at(part.position[:-1]).memory
    return part.form == "_while" or (part.form == TEST and branch.at(part.position).builtin == "EternalGuard")


def rechecked(branch: Node, engine: Engine) -> Node:
    """The branch with its conditions read on every tick, so that it gives way when they fail.

    A body of several nodes moves into a sequence of its own, so that it does not start over.
    """
    counts = {part.position[:-1]: part.position[-1] + 1 for part in guard_parts(branch) if part.form == NODE}
    for position, count in reversed(counts.items()):
        host = branch.at(position)
        if host.memory and host.builtin not in UNEVEN:
            guard, body = host.children[:count], host.children[count:]
            body = (sequence(engine, body, memory=True),) if len(body) > 1 else body
            reactive = sequence(engine, guard + body, memory=False)
            tag = reactive.type if host.type == host.builtin else host.type
            changed = replace(
                host, type=tag, builtin=reactive.builtin, memory=False, children=reactive.children
            )
            branch = branch.replaced(position, changed)
    return branch
