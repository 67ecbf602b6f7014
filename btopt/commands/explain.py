"""`btopt explain`: what a tree does in one state, why, and what each branch is worth there."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from btopt.analysis.assignments import described, read_state
from btopt.analysis.explanation import Explanation, MissingError, trace, ways
from btopt.analysis.logic import compared_values
from btopt.analysis.meanings import Meanings
from btopt.analysis.ways import alternatives, owner
from btopt.commands.subject import open_subject
from btopt.decisions.mdp import Mask
from btopt.decisions.table import TransitionTable
from btopt.domain.states import HIDDEN, States, describe
from btopt.errors import InputError
from btopt.expressions.evaluator import scalar_evaluator
from btopt.expressions.parser import parse_rule
from btopt.expressions.syntax import Value
from btopt.learn.exact import solve
from btopt.pipeline.checkpoint import Checkpoint, read_checkpoint
from btopt.pipeline.inputs import open_study
from btopt.pipeline.options import Options
from btopt.pipeline.studies.table import TableStudy
from btopt.progress import silent
from btopt.tree.branches import actions, branch_name
from btopt.tree.guesses import with_guessed_leaves
from btopt.tree.nodes import Node, Position, Tree

State = Mapping[str, Value]
Worths = tuple[dict[Position, float], str]
"""Q by leaf, and a sentence on where it comes from or why there is none."""
_FRESH = re.compile(r"start|selector [^;]*")
"""The labels of the places at which nothing is in progress."""


def explain(
    tree: object,
    assignments: Iterable[str],
    world: object = None,
    *,
    kinds: Mapping[str, str] | None = None,
    models: Iterable[Path] = (),
) -> Explanation:
    document, loaded = open_subject(tree, world, kinds, models)
    study = None if loaded is None else open_study(document, loaded, Options(), silent)
    bound = (
        study.bind(document) if study else document.tree.with_root(with_guessed_leaves(document.tree.root))
    )
    table = study if isinstance(study, TableStudy) else None
    saved = document.path and document.path.with_name("qtable.npz")
    learned = read_checkpoint(saved) if not table and saved and saved.exists() else None
    states = table.world.states if table else learned.layout.states if learned else None
    variables = [variable for variable in (states.variables if states else ()) if variable.name[0] != HIDDEN]

    meanings = Meanings(loaded and loaded.vocabulary)
    compared = compared_values(meanings.all_in(bound.root))
    state = read_state(assignments, variables, compared, closed=bool(table))
    assumed = _assumed(table.world, state) if table else {}
    state = {**state, **assumed}
    left_out = [variable.name for variable in variables if variable.name not in state]

    def has_rows(action: Node) -> bool:
        if table is None:
            return True
        rows = table.facts.available[table.facts.binding.action(action)][_matching(table.world.states, state)]
        return bool(rows.all())

    try:
        leaf, tests = trace(bound, meanings, state, has_rows)
    except MissingError as error:
        listed = {name: v for name, v in compared.items() if v and set(map(type, v)) == {bool}}
        wanted = [f"{name} ({described(listed[name])})" if name in listed else name for name in error.args]
        raise InputError(
            f"the answer depends on {' and '.join(wanted)}. Add {error.args[0]}=VALUE."
        ) from None

    if left_out:
        q, note = dict[Position, float](), f"For what each branch is worth, give {', '.join(left_out)} too."
    elif table:
        q, note = _exact(table, state)
    else:
        q, note = _saved(learned, bound, meanings, state) if learned else ({}, "")
    written = sorted({name for _, node in bound.root.walk() for name in node.writes if name in state})
    unread = [name for name in state if name not in compared and not variables]
    notes = [f"Not given, so taken to be: {describe(assumed)}."] * bool(assumed) + [note] * bool(note)
    notes += [f"The tree itself sets {', '.join(written)}. The values given are used throughout."] * bool(
        written
    )
    notes += [f"The tree does not read {', '.join(unread)}."] * bool(unread)
    branches = dict(alternatives(bound.root))
    outside = [test.sentence for test in tests if owner(test.position, branches) is None]
    action = None if leaf is None else bound.root.at(leaf).label
    return Explanation(state, action, leaf, tests, ways(bound.root, leaf, tests, q), outside, notes)


def _assumed(world: TransitionTable, state: State) -> State:
    """The variables that were left out, from the possible state that is most like the likeliest start."""
    states = world.states
    likeness = (states.codes == states.codes[:, [world.start.argmax()]]).sum(axis=0)
    nearest = int(
        (likeness + (_matching(states, state) & world.possible) * (len(states.variables) + 1)).argmax()
    )
    return {name: value for name, value in states.values(nearest).items() if name not in state}


def _exact(study: TableStudy, state: State) -> Worths:
    if not (found := _matching(study.world.states, state) & study.world.possible).any():
        return {}, "No branch has a worth here: the episode has ended, or cannot come to this state."
    study.prepare()
    process, q = study.process, dict[Position, float]()
    values = solve(process.distinct.mdp).q[process.distinct.copies]
    decision = int(np.searchsorted(process.state[process.fresh], found.argmax()))
    for pair in range(*process.mdp.first[decision : decision + 2]):
        if process.choice[pair] >= 0 and (leaf := process.choices[process.choice[pair]].leaf) is not None:
            q[leaf] = max(q.get(leaf, -np.inf), float(values[pair]))
    return q, "Q is the expected return of taking the branch now, and the best branches from then on."


def _saved(learned: Checkpoint, tree: Tree, meanings: Meanings, state: State) -> Worths:
    """By name, since the table was learned before the branches moved. A game's table names branches."""
    layout, table, by_name = learned.layout, learned.table, dict[str, float]()
    alike = _matching(layout.states, state)[layout.state]
    tries = np.add.reduceat(table.visits, layout.first[:-1])
    for place, label in enumerate(layout.places):
        decisions = np.flatnonzero(alike & (layout.place == place))
        if len(decisions) and _FRESH.fullmatch(label):
            decision = decisions[tries[decisions].argmax()]
            for pair in filter(table.known.__getitem__, range(*layout.first[decision : decision + 2])):
                name = layout.choices[layout.choice[pair]].partition(", then ")[0].rpartition(" at ")[0]
                by_name[name] = max(by_name.get(name, -np.inf), float(table.q[pair]))
    if layout.places[0] == "start":
        named = [
            (at, name) for at, n in actions(tree.root) for name in (n.type, n.signature, meanings.action(n))
        ]
    else:
        named = [(at, branch_name(branch)) for at, branch in alternatives(tree.root)]
    q = {position: by_name[name] for position, name in named if name in by_name}
    if not q:
        return q, f"{learned.path} has too little on this state to say what each branch is worth."
    return q, f"Q is the expected return of taking the branch now, as learned in {learned.path}."


def _matching(states: States, state: State) -> Mask:
    """The listed states that agree with all that is given, and with the hidden facts that follow from it."""
    found = np.ones(len(states), bool)
    for variable, codes in zip(states.variables, states.codes, strict=True):
        value = _fact(variable.name, state) if variable.name[0] == HIDDEN else state.get(variable.name)
        if value is not None and variable.edges is not None:
            found &= codes == np.searchsorted(variable.edges, float(value), side="right")
        elif value is not None:
            values: Sequence[Value] = variable.values.tolist()
            found &= codes == (values.index(value) if value in values else -1)
    return found


def _fact(name: str, state: State) -> Value | None:
    with suppress(InputError, LookupError, ArithmeticError, TypeError):
        return bool(scalar_evaluator(parse_rule(name.removeprefix(HIDDEN)))(state))
    return state.get(name.removeprefix(HIDDEN))
