"""report.html: from a result to all that its page shows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from btopt.errors import InputError
from btopt.export.source import traced_javascript
from btopt.export.world import WorldFacts
from btopt.expressions.syntax import names
from btopt.pipeline.record import RunRecord
from btopt.pipeline.remarks import remarks
from btopt.pipeline.reporting.changes import grouped_changes
from btopt.pipeline.reporting.model import ResultOnModel
from btopt.pipeline.reporting.states import state_data
from btopt.report.comparison import TreePair, compare
from btopt.report.diagram import position_key
from btopt.report.drawings import drawn_diff
from btopt.report.pages import render
from btopt.tree.branches import nodes_in
from btopt.tree.nodes import Kind, Node

MOST_SCRIPT = 700_000
"""The characters of one tree's exported code."""
_MOST_POINTS = 300


def report_page(result: RunRecord) -> str:
    """The page. For a method that used no model, it holds only the two trees and their differences."""
    if result.task.model is None or result.problem is None:
        comparison = compare(result.document, result.output, "Before", "After")
        return drawn_diff(
            replace(comparison, effects=[f"{result.outcome}. {result.verdict.reason}"]), "html"
        ).decode()
    model = ResultOnModel(result, result.task.model, result.problem)
    problem, table = result.problem, result.problem.table
    is_live = not result.task.model.knows_conditions  # There the reader says what each condition answers.
    trees = (result.task.tree, result.findings.tree)
    facts = None if is_live else WorldFacts(problem.process.world.vocabulary, problem.process.world)
    try:
        scripts = [traced_javascript(tree, facts) for tree in trees]
        unavailable = "its code is too long for this page." if max(map(len, scripts)) > MOST_SCRIPT else ""
    except InputError as error:
        scripts, unavailable = [], error.message
    conditions = [node for tree in trees for _, node in nodes_in(tree.root) if _is_custom_test(node)]
    meaning = problem.process.facts.binding.meaning
    asked = set() if is_live else {name for node in conditions for name in names(meaning(node, node.test))}
    sizes = (0, len(result.edits)) if result.size_unit == "edits" else (result.tests_before, result.tests)
    data: dict[str, Any] = {
        "units": model.names,
        "unitKeys": [None, *map(position_key, model.branch_numbers)],
        "byVisits": is_live,
        "shares": [side.round(6).tolist() for side in model.shares],
        "states": state_data(model, asked),
        "switches": list(dict.fromkeys(node.label for node in conditions)) if is_live else [],
        "learning": table.curve[:: -(len(table.curve) // _MOST_POINTS + 1)][::-1],
        "sizes": result.candidate.curve,
        "sizeIn": result.size_unit,
        "before": [sizes[0], result.before],
        "after": [sizes[1], result.after] if result.changed else None,
        "optimal": result.optimal,
    }
    path = result.document.path
    return render(
        "report.html",
        result=result,
        title=path.name if path else result.task.tree.name,
        tests_before=result.tests_before,
        is_exact=result.world.table is not None,
        pair=TreePair("", *result.figures(), result.diff),
        groups=grouped_changes(model, result.diff) if result.changed else [],
        data=data,
        remarks=remarks(result),
        scripts=[] if unavailable else scripts,
        unavailable=unavailable,
    )


def _is_custom_test(node: Node) -> bool:
    return node.kind is Kind.CONDITION or (node.kind is Kind.CHECK and node.test is None)
