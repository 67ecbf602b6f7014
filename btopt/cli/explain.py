"""`btopt explain`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from math import isclose
from typing import TYPE_CHECKING, Annotated

import typer

from btopt.cli.options import (
    BtcppOption,
    JsonOption,
    ModelOption,
    NodeOption,
    SubtreesOption,
    TreeArgument,
    WorldOption,
    options_from,
)
from btopt.cli.printing import print_json, print_lines

if TYPE_CHECKING:
    from btopt.analysis.explanation import Explanation


def explain(
    context: typer.Context,
    tree: TreeArgument,
    state: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=VALUE...", help="Such as hp=2 enemy=near.")
    ] = None,
    world: WorldOption = None,
    as_json: JsonOption = False,
    nodes: NodeOption = None,
    models: ModelOption = None,
    subtrees: SubtreesOption = None,
    btcpp: BtcppOption = None,
) -> None:
    """Say which branch fires in a state, why the earlier ones do not, and what each is worth."""
    from btopt.commands.explain import explain as explanation_of

    found = explanation_of(tree, state or (), world, options_from(context))
    if as_json:
        print_json(asdict(found) | {"tests": [test._asdict() for test in found.tests]})
    else:
        print_lines(_lines(found))


def _lines(found: Explanation) -> Iterator[str]:
    from btopt.tree.wording import printable, shortened

    firing = [way.name for way in found.branches if way.outcome == "fires" and way.name != found.action]
    through = f", in '{firing[-1]}'" if firing else ""
    yield typer.style(printable(f"{found.action or 'No action'} runs{through}."), bold=True)
    yield from (f"  {printable(reason)}" for reason in found.reasons)
    depths = sorted({len(way.position) for way in found.branches})
    indents = ["   " * depths.index(len(way.position)) for way in found.branches]
    names = [
        f"{indent}{way.position[-1] + 1}. {shortened(printable(way.name), 50)}"
        for indent, way in zip(indents, found.branches, strict=True)
    ]
    best = max((way.q for way in found.branches if way.q is not None), default=0.0)
    yield from [""] * bool(names)
    for way, indent, name in zip(found.branches, indents, names, strict=True):
        worth = "" if way.q is None else f"Q {way.q:.5g}{'  best' * isclose(way.q, best)}"
        fires = way.outcome == "fires"
        line = f"{'>' if fires else ' '} {name:{max(map(len, names))}}  {way.outcome:9}  {worth}".rstrip()
        yield typer.style(line, fg="green", bold=True) if fires else line
        yield from (f"     {indent}{printable(reason)}" for reason in way.reasons)
    yield from [""] * bool(found.notes)
    yield from map(printable, found.notes)
