"""A draft's changes in words."""

from collections.abc import Callable, Iterable

from btopt.expressions.printer import to_text
from btopt.expressions.syntax import FALSE, TRUE, Expression, Name, all_of, any_of, split, transform
from btopt.methods.edits.draft import Draft, DraftChange, Editor, moved_in
from btopt.methods.edits.formulas import AND, JOINED, OR, joiner, operands, tests_of, with_tests
from btopt.tree.alternatives import enclosing_branch
from btopt.tree.branches import branch_name, branches
from btopt.tree.nodes import Node, Position


class Narrator:
    """Tells the changes to one problem's tree. `label` gives what the user calls one of its conditions."""

    def __init__(self, editor: Editor, label: Callable[[Node], str]) -> None:
        self._editor, self._label, self._branches = editor, label, dict(branches(editor.source))

    def sentence(self, draft: Draft, change: DraftChange) -> str:
        if change.moved is not None:
            return self._move(draft, change.moved)
        if change.gate is not None:
            return self._guard(change.gate, draft.guards[change.gate])
        assert change.node is not None
        return self._setting(change.node, draft.settings[change.node])

    def name(self, position: Position) -> str:
        """A branch's name and, if another text of the tree has the same, that of the branch around it."""
        name = branch_name(self._editor.source.at(position))
        around = enclosing_branch(position[:-1], self._branches)
        is_shared = any(
            branch_name(b) == name and b != self._branches.get(position, b) for b in self._branches.values()
        )
        return f"{name} (under {branch_name(self._branches[around])})" if around and is_shared else name

    def _move(self, draft: Draft, branch: Position) -> str:
        children = draft.order[branch[:-1]]
        rank = children.index(branch)
        stayed = set(children) - set(moved_in(children))
        if passed := [child for child in children[rank:] if child < branch and child in stayed]:
            return f"Move {self.name(branch)} above {self._sibling(passed[0])}"
        return f"Move {self.name(branch)} below {self._sibling(children[rank - 1])}"

    def _sibling(self, position: Position) -> str:
        return branch_name(self._editor.source.at(position))

    def _guard(self, number: int, guard: Expression) -> str:
        name = self.name(self._editor.gates[number].owner)
        old, new = (with_tests(each, self._labelled) for each in (self._editor.written[number], guard))
        if new == FALSE:
            return f"Switch off {name}"
        if old == FALSE:
            return f"Switch on {name}" + ("" if new == TRUE else f" if {to_text(new)}")
        gone, added = _difference(split(old, AND), split(new, AND))
        if not gone:
            return f"Take {name} only if {to_text(all_of(added))}"
        gone, added = _difference(split(old, OR), split(new, OR))
        if not gone:
            return f"Also take {name} if {to_text(any_of(added))}"
        old, new = _innermost_change(old, new)
        if new == TRUE:
            return f"Drop {to_text(old)} from {name}"
        return f"Change {to_text(old)} to {to_text(new)} in {name}"

    def _setting(self, position: Position, new: Node) -> str:
        old = self._editor.source.at(position)
        changes = [
            f"{key} of {old.name or old.type} from {old.port(key)} to {value}"
            for key, value in new.ports
            if value != old.port(key)
        ]
        around = enclosing_branch(position, self._branches)
        where = f" in {self.name(around)}" if around else ""
        for scripts in zip(old.expressions(), new.expressions(), strict=True):
            tests = zip(*map(tests_of, scripts), strict=True)
            changes += (f"{to_text(was)} to {to_text(test)}{where}" for was, test in tests if was != test)
        return "Change " + ", and ".join(changes)

    def _labelled(self, test: Expression) -> Expression:
        named = self._editor.tests.features.named
        return transform(test, lambda part: Name(self._label(named[part])) if part in named else part)


def _difference(
    old: Iterable[Expression], new: Iterable[Expression]
) -> tuple[list[Expression], list[Expression]]:
    """The terms that have gone, and those that have come."""
    return [term for term in old if term not in (*new, TRUE)], [
        term for term in new if term not in (*old, TRUE)
    ]


def _innermost_change(old: Expression, new: Expression) -> tuple[Expression, Expression]:
    """The two formulas without the terms that they share, unless that would leave nothing of the old one."""
    operator = joiner(old)
    gone, added = _difference(operands(old), split(new, operator))
    if not gone or len(gone) == len(operands(old)):
        return old, new
    return (
        _innermost_change(JOINED[operator](gone), JOINED[operator](added))
        if added
        else (JOINED[operator](gone), TRUE)
    )
