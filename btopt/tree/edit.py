"""Reading a branch's guard, and the code with which every method changes guards and order."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace

from btopt.expressions.syntax import FALSE, TRUE, Expression, Name, all_of, any_of, negate
from btopt.tree.branches import (
    INSTANT,
    NODE,
    SKIPS,
    TEST,
    GuardPart,
    guard_parts,
    inner_branches,
    nodes_in,
    opening,
)
from btopt.tree.nodes import Engine, Kind, Node, Position, check, sequence

Order = Mapping[Position, tuple[Position, ...]]
"""For some of the input's selectors, the children that each now has, all by their positions in the input."""

_NEGATED = ("_skipIf", "_failureIf")


def guard_of(branch: Node) -> Expression:
    """The branch's whole guard as one expression, in which a custom condition stands as its label."""
    return all_of(part_test(branch, part) for part in guard_parts(branch))


def _as_labelled(node: Node, test: Expression | None) -> Expression:
    return Name(node.label) if test is None else test


def part_test(
    branch: Node, part: GuardPart, read: Callable[[Node, Expression | None], Expression] = _as_labelled
) -> Expression:
    """The test that one part of a guard makes. `read` gives that of a single script or condition."""

    def condition(node: Node) -> Expression:
        if node.kind in (Kind.CHECK, Kind.CONDITION):
            return read(node, node.test)
        tests = [condition(child) for child in node.children]
        if node.spec.inverts:
            return negate(tests[0])
        return any_of(tests) if node.kind is Kind.SELECTOR else all_of(tests)

    node = branch.at(part.position)
    if part.form == NODE:
        return condition(node)
    test = read(node, node.test if part.form == TEST else dict(node.guards)[part.form])
    return negate(test) if part.form in _NEGATED else test


def leaf_tests(branch: Node, part: GuardPart) -> list[tuple[Node, Expression | None]]:
    """The single scripts and conditions that one part of a guard is made of, each with its node."""
    node = branch.at(part.position)
    if part.form != NODE:
        return [(node, node.test if part.form == TEST else dict(node.guards)[part.form])]
    return [(leaf, leaf.test) for _, leaf in nodes_in(node) if leaf.kind in (Kind.CHECK, Kind.CONDITION)]


def has_new_tests(node: Node, source: Node) -> bool:
    """Whether a rewrite's node holds a script that it did not hold in the input, `source`."""
    tests = set(node.expressions())
    return bool(tests) and (node.origin is None or not tests <= set(source.at(node.origin).expressions()))


def spliced(root: Node, position: Position, count: int, new: Sequence[Node]) -> Node:
    """The tree with `new` in the place of `count` siblings, of which the first is at `position`."""
    parent = root.at(position[:-1])
    children = (*parent.children[: position[-1]], *new, *parent.children[position[-1] + count :])
    return root.replaced(position[:-1], parent.with_children(children))


def with_part(branch: Node, part: GuardPart, test: Expression, engine: Engine) -> Node:
    """The branch with `test` in the place and the form of one part of its guard."""
    node = branch.at(part.position)
    if part.form not in (NODE, TEST):
        new = _with_attribute(node, part.form, negate(test) if part.form in _NEGATED else test)
    else:
        new = check(engine, test)
        if part.form == TEST or (node.spec is new.spec and not node.name):
            new = replace(node, test=test)
    return branch.replaced(part.position, new)


def with_tests_changed(node: Node, change: Callable[[Expression], Expression]) -> Node:
    """The node with `change` applied to each of its own scripts that test."""
    guards = tuple((form, change(test)) for form, test in node.guards)
    return replace(node, test=node.test and change(node.test), guards=guards)


def without_part(branch: Node, part: GuardPart) -> Node:
    """The branch without one part of its guard."""
    node = branch.at(part.position)
    if part.form == NODE:
        return spliced(branch, part.position, 1, ())
    if part.form == TEST:
        return branch.replaced(part.position, replace(node, test=TRUE))
    guards = tuple((form, test) for form, test in node.guards if form != part.form)
    return branch.replaced(part.position, replace(node, guards=guards))


def with_parts_replaced(branch: Node, parts: Sequence[GuardPart], test: Expression, engine: Engine) -> Node:
    """The branch with `test` in the place and the form of one of the parts, and without the others."""
    host = next((part for part in parts if _is_rechecked(branch, part)), parts[0])
    is_needed = test != TRUE or (branch.kind is Kind.CONDITIONAL and host.form == NODE)
    for part in reversed(parts):
        is_host = part == host and is_needed
        branch = with_part(branch, part, test, engine) if is_host else without_part(branch, part)
    return branch


def guard_site(branch: Node, behind: Container[Position | None]) -> Position:
    """The node in front of which a new test goes: behind the conditions and the leaves from `behind`."""
    for position, form in reversed(list(opening(branch))):
        if form == NODE or (form == INSTANT and branch.at(position).origin in behind):
            return (*position[:-1], position[-1] + 1)
    is_plain = branch.kind is Kind.SEQUENCE and branch.memory and not branch.spec.is_uneven
    return (0,) if is_plain and not _may_skip(branch) and "_successIf" not in dict(branch.guards) else ()


def with_guard(branch: Node, test: Expression, engine: Engine, behind: Container[Position | None]) -> Node:
    """The branch with one more test, at its `guard_site`."""
    if test == TRUE:
        return branch
    if site := guard_site(branch, behind):
        return spliced(branch, site, 0, [check(engine, test)])
    if _may_skip(branch):  # Behind a condition in a sequence, its skip would read as success.
        failing = any_of([dict(branch.guards).get("_failureIf", FALSE), negate(test)])
        return _with_attribute(branch, "_failureIf", failing)
    return sequence(engine, (check(engine, test), branch), memory=True)


def with_rechecked_guard(
    branch: Node, test: Expression, engine: Engine, behind: Container[Position | None]
) -> Node:
    """The branch with one more test, which is read on every tick if its form allows that."""
    if test != TRUE and not guard_site(branch, behind) and _may_skip(branch):
        return _with_attribute(branch, "_while", all_of([dict(branch.guards).get("_while", TRUE), test]))
    return rechecked(with_guard(branch, test, engine, behind), engine)


def arranged(
    root: Node, order: Order, finish: Callable[[Node, Position], Node] = lambda node, _: node
) -> Node:
    """`root`, which is in the input's order, put in this one. `finish` is applied to each child."""
    selectors = {node.origin: node for _, node in root.walk() if node.origin in order}

    def build(node: Node) -> Node:
        if node.origin is None or node.origin not in order:
            return node.with_children(map(build, node.children))
        return node.with_children(
            finish(build(selectors[p[:-1]].children[p[-1]]), p) for p in order[node.origin]
        )

    return build(root)


def _with_attribute(node: Node, attribute: str, test: Expression) -> Node:
    return replace(node, guards=tuple((dict(node.guards) | {attribute: test}).items()))


def _may_skip(node: Node) -> bool:
    if dict(node.guards).keys() & SKIPS or node.spec.may_skip:
        return True
    skipping = [_may_skip(child) for child in node.children]
    passes_on = any(skipping) if node.kind is Kind.CONDITIONAL else bool(skipping) and all(skipping)
    return passes_on or node.port("else") == "SKIPPED"


def _is_rechecked(branch: Node, part: GuardPart) -> bool:
    """Whether the part is read again while the body is running."""
    if part.form == NODE:
        return not branch.at(part.position[:-1]).memory
    return part.form == "_while" or (part.form == TEST and branch.at(part.position).spec.rechecks)


def can_recheck(branch: Node) -> bool:
    """Whether `rechecked` can have every guard read on each tick, and those of the inner branches too."""
    return (
        all(part.form == NODE or _is_rechecked(branch, part) for part in guard_parts(branch))
        and all(_can_restart(branch.at(host), count) for host, count in _latches(branch).items())
        and all(not branch.at(p[:-1]).memory and can_recheck(branch.at(p)) for p in inner_branches(branch))
    )


def rechecked(branch: Node, engine: Engine) -> Node:
    """The branch with its conditions read on every tick, so that it gives way when they fail.

    A body of several nodes moves into a sequence of its own, so that it does not start over.
    """
    for position, count in reversed(_latches(branch).items()):
        if _can_restart(host := branch.at(position), count):
            guard, body = host.children[:count], host.children[count:]
            body = (sequence(engine, body, memory=True),) if len(body) > 1 else body
            reactive = sequence(engine, guard + body, memory=False)
            tag = reactive.type if host.type == host.builtin else host.type
            changed = replace(
                host, type=tag, builtin=reactive.builtin, memory=False, children=reactive.children
            )
            branch = branch.replaced(position, changed)
    return branch


def _latches(branch: Node) -> dict[Position, int]:
    """The sequences whose memory keeps a guard from being read, and how many children each must run again.

    Those include the instant leaves ahead of a condition, which may write what it reads.
    """
    leading = [part for part in opening(branch) if part.form in (NODE, INSTANT)]
    while leading and leading[-1].form == INSTANT:
        leading.pop()
    return {position[:-1]: position[-1] + 1 for position, _ in leading if branch.at(position[:-1]).memory}


def _can_restart(host: Node, count: int) -> bool:
    """A script would assign again on every tick, and a timer would never let the body run."""
    leading = (node for child in host.children[:count] for _, node in child.walk())
    return not host.spec.is_uneven and not any(_assigns(node) or node.spec.uses_clock for node in leading)


def _assigns(node: Node) -> bool:
    has_script = any(port.startswith("_") for port, _ in node.ports)
    return node.spec.kind is Kind.SCRIPT or (has_script and bool(node.writes))
