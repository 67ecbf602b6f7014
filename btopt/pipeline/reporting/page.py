"""report.html: from a result to all that its page shows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from btopt.errors import InputError
from btopt.export.source import traced_javascript
from btopt.expressions.syntax import names
from btopt.pipeline.remarks import remarks
from btopt.pipeline.reporting.changes import grouped_changes
from btopt.pipeline.reporting.model import Modelled
from btopt.pipeline.reporting.states import state_data
from btopt.pipeline.studies.table import TableStudy
from btopt.report.comparison import TreePair
from btopt.report.diagram import position_key
from btopt.report.pages import render
from btopt.tree.branches import nodes_in
from btopt.tree.nodes import Kind, Node, tests_in

if TYPE_CHECKING:
    from btopt.pipeline.result import Result

MOST_SCRIPT = 700_000
"""The characters of one tree's exported code."""
_MOST_POINTS = 300


def report_page(result: Result) -> str:
    model = modelled(result)
    problem, table, is_live = model.problem, result.problem.table, model.problem is not result.problem
    trees = (result.problem.tree, result.findings.tree)
    try:
        # A game's conditions are its own code, so there the reader says what each one answers.
        scripts = [traced_javascript(tree, None if is_live else problem.process.world) for tree in trees]
        unavailable = "its code is too long for this page." * (max(map(len, scripts)) > MOST_SCRIPT)
    except InputError as error:
        scripts, unavailable = [], error.message
    conditions = [node for tree in trees for _, node in nodes_in(tree.root) if _is_custom_test(node)]
    meaning = problem.process.facts.binding.meaning
    asked = set() if is_live else {name for node in conditions for name in names(meaning(node, node.test))}
    sizes = (0, len(result.edits)) if result.size_unit == "edits" else (tests_in(model.old), result.tests)
    data: dict[str, Any] = {
        "units": model.names,
        "unitKeys": [None, *map(position_key, model.units)],
        "byVisits": is_live,
        "shares": [side.round(6).tolist() for side in model.shares],
        "states": state_data(model, asked),
        "switches": list(dict.fromkeys(node.label for node in conditions)) if is_live else [],
        "learning": table.curve[:: -(len(table.curve) // _MOST_POINTS + 1)][::-1],
        "sizes": result.proposal.curve,
        "sizeIn": result.size_unit,
        "before": [sizes[0], result.before],
        "after": [sizes[1], result.after] if result.changed else None,
        "optimal": result.optimal,
    }
    path = result.study.document.path
    return render(
        "report.html",
        result=result,
        title=path.name if path else result.problem.tree.name,
        tests_before=tests_in(model.old),
        is_exact=isinstance(result.study, TableStudy),
        pair=TreePair("", *result.figures(), result.diff),
        groups=grouped_changes(model, result.diff) if result.changed else [],
        data=data,
        remarks=remarks(result),
        scripts=[] if unavailable else scripts,
        unavailable=unavailable,
    )


def modelled(result: Result) -> Modelled:
    if not hasattr(result.problem, "model"):
        return Modelled(result)
    from btopt.pipeline.reporting.game import ModelledGame  # Only a game waits for py_trees.

    return ModelledGame(result, vars(result.problem)["modelled"], result.problem.model)


def _is_custom_test(node: Node) -> bool:
    return node.kind is Kind.CONDITION or (node.kind is Kind.CHECK and node.test is None)
