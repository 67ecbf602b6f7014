"""The result of `optimize`, in words."""

from collections.abc import Iterator, Sequence

from btopt.pipeline.findings import Branch, Shortage
from btopt.pipeline.result import Result
from btopt.tree.nodes import tests_in
from btopt.tree.wording import printable, shortened

_MOST_BRANCHES = 25
_MOST_SHORTAGES = 5
_GUARD_WIDTH = 96


def summary_text(result: Result, tree: str) -> str:
    parts = (
        _verdict(result),
        _figures(result),
        _branches(result.findings.branches) if result.changed else (),
        _advice(result),
        map(printable, result.findings.advice.notes),
        _shortages(result.findings.advice.needs_play),
        [f"Wrote {tree}, with its diagrams and summary beside it."],
    )
    return "\n\n".join(filter(None, ("\n".join(part) for part in parts)))


def _verdict(result: Result) -> Iterator[str]:
    outcome = "Improved" if result.verdict.better else "Written as forced" if result.changed else "Unchanged"
    yield f"{outcome}. {result.verdict.reason}"
    table = result.problem.table
    if table.learner != "exact":
        ending = "converged" if table.converged else "stopped before it had converged"
        yield f"{table.learner} {ending} after {result.steps:,} steps."


def _figures(result: Result) -> Iterator[str]:
    before, after = result.verdict.before, result.score
    rows = {
        "return": (before.value, after.value, result.optimal),
        "episode return": (before.episode_return, after.episode_return),
        "episode length": (before.episode_length, after.episode_length),
        "tests": (tests_in(result.problem.tree.root), result.tests),
    }
    yield f"{'':16}{'before':>12}{'after':>12}{'' if result.optimal is None else 'optimal':>12}".rstrip()
    for name, figures in rows.items():
        yield f"{name:16}" + "".join(f"{figure:12.6g}" for figure in figures if figure is not None)


def _branches(branches: Sequence[Branch]) -> Iterator[str]:
    depths = sorted({len(branch.position) for branch in branches})
    shown = [branch for branch in branches if branch.q is not None or branch.guard not in ("", "false")]
    for branch in shown[:_MOST_BRANCHES]:
        indent, rank, old = (
            "   " * depths.index(len(branch.position)),
            branch.position[-1],
            branch.old_position,
        )
        notes = [f"was {old[-1] + 1}"] if old and old[-1] != rank else []
        notes += [] if branch.q is None else [f"max Q {branch.q:.4g}"]
        yield f"{indent}{rank + 1}. {printable(branch.name)}" + (f" ({', '.join(notes)})" if notes else "")
        yield f"{indent}   if  {_guard(branch.guard)}" if branch.guard else f"{indent}   otherwise"
        if branch.guard != branch.old_guard:
            yield f"{indent}   was {_guard(branch.old_guard) or 'unguarded'}"
    if len(shown) > _MOST_BRANCHES:
        yield f"... and {len(shown) - _MOST_BRANCHES} more branches."


def _shortages(shortages: Sequence[Shortage]) -> Iterator[str]:
    if shortages:
        yield "These situations need more play (their share of the steps; the rows that each action has):"
    for short in shortages[:_MOST_SHORTAGES]:
        own = {short.own_choice: " (the tree's own choice)"}
        tries = ", ".join(f"{name} {count}{own.get(name, '')}" for name, count in short.tries.items())
        yield printable(f"  {short.share:5.1%}  {short.situation}: {tries}")


def _guard(text: str) -> str:
    return shortened(printable(text), _GUARD_WIDTH)


def _advice(result: Result) -> Iterator[str]:
    found, regression = result.findings, result.verdict.regression
    if found.variables:
        yield "The game must now put these on its blackboard:"
        yield from (f"  {printable(f'{name} ({values})')}" for name, values in found.variables.items())
    if never := [printable(branch.name) for branch in found.branches if branch.q is None]:
        more = f" and {len(never) - 8} more" if len(never) > 8 else ""
        yield f"Never worth taking in this world, and left in the tree: {', '.join(never[:8])}{more}."
    if found.kept:
        gains = ", ".join(f"{printable(name)} {gain:+.4g}" for name, gain in found.kept.items())
        yield f"Kept conditions, with what listing them under `replace` in the world would gain: {gains}."
    if regression and result.changed:
        yield f"The new tree loses the most, {regression.loss:.4g}, from {printable(regression.state)}."
