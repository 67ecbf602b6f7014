"""What a user should know of a result besides its figures, for the terminal and the report alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from btopt.pipeline.record import OptimizationRecord
from btopt.tree.branches import branches, guard_parts

_MOST_NAMES = 8
_MOST_SHORTAGES = 5


def remarks(result: OptimizationRecord) -> Iterator[tuple[str, list[str]]]:
    """The remarks, each a sentence and any lines that it introduces."""
    found, regression = result.findings, result.verdict.regression
    if others := _other_guards(result):
        yield "Guards outside the selectors' branches:", others
    if result.candidate.remark:
        yield result.candidate.remark, []
    if found.variables:
        listed = [f"{name} ({values})" for name, values in found.variables.items()]
        yield result.world.new_variables, listed
    if found.branch_values is not None and (
        never := [branch.name for branch in found.branches if branch.q is None]
    ):
        scope = "on this evidence" if result.optimal is None else "in this world"
        yield f"Never worth taking {scope}, and left in the tree: {_some(never)}.", []
    if result.has_new_tree and (unused := result.candidate.unused):
        yield f"Not needed, and left out of the rebuilt tree: {_some(unused)}.", []
    if found.kept:
        gains = ", ".join(f"{name} {gain:+.4g}" for name, gain in found.kept.items())
        yield f"Kept conditions, with what listing them under `replace` in the world would gain: {gains}.", []
    if regression and result.has_new_tree:
        yield f"The new tree loses the most, {regression.loss:.4g}, from {regression.state}.", []
    yield from ((note, []) for note in found.advice.notes)
    lines = []
    for short in found.advice.needs_play[:_MOST_SHORTAGES]:
        own = {short.own_choice: " (the tree's own choice)"}
        tries = ", ".join(f"{name} {count}{own.get(name, '')}" for name, count in short.tries.items())
        lines.append(f"{short.share:5.1%}  {short.situation}: {tries}")
    if lines:
        yield (
            "These situations need more play (their share of the steps; the rows that each action has):",
            lines,
        )


def next_step(result: OptimizationRecord, trees: str = "OLD NEW") -> list[str]:
    """How to confirm a new tree that only an estimate supports. `trees` are the command's arguments."""
    lines = [
        "Only play can confirm the new tree, so ship it to some players.",
        result.world.how_to_confirm,
        f"Then run `btopt evaluate {trees}`.",
    ]
    if result.proposal:
        lines.append("Until then the output is your tree, unchanged. --force adopts the proposal now.")
    return lines


def _other_guards(result: OptimizationRecord) -> list[str]:
    """The changes to the tests of conditionals, and of the children that a sequence skips."""
    if result.problem is None:
        return []
    gated = result.problem.process.gated
    told = {at + part.position for at, branch in branches(gated.source.root) for part in guard_parts(branch)}
    others = {gate.owner + part.position for gate in gated.gates for part in gate.parts} - told
    return [change.sentence for change in result.diff.changes if change.old in others]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
