"""How many logged tries speak for overriding a branch.

A guard says what its author thought to matter. So a rival's tries are pooled over all the states in which the
input makes the same choice, and are told apart only by each variable that the choice's guard reads. For a
number, the tries that lie deeper in the guard count too: what is safe at `hp = 2` is taken to be safe at 5.
"""

from collections import defaultdict

import numpy as np

from btopt.decisions.dataset import OfflineDataset
from btopt.decisions.fit import rows_of
from btopt.decisions.playing import condition_rules
from btopt.decisions.process import Process
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.expressions.syntax import names
from btopt.tree.branches import has_action
from btopt.tree.nodes import Position

EXCEPTIONAL = 0.25
"""A branch with no guard is a safeguard too, if the others' guards leave it under this share of the steps."""


def pooled_tries(process: Process, pairs: Indices, dataset: OfflineDataset) -> tuple[Floats, Mask]:
    """For each of these rival pairs, its pooled tries, and whether it would override a safeguard."""
    rows, states = rows_of(process)[pairs], dataset.info.states
    own = process.choice[process.written[process.mdp.owners[pairs]]]
    steps = np.bincount(dataset.state, minlength=len(states))
    guards = _guard_variables(process)
    pooled, is_safeguard = np.zeros(len(pairs)), np.zeros(len(pairs), bool)
    keys = own * len(dataset.info.vocabulary.actions) + dataset.row_action[rows]
    order = keys.argsort(kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(pairs) else ():
        tries, where = dataset.tries[rows[group]], dataset.row_state[rows[group]]
        read = guards[own[group[0]]]
        if not read and steps[where].sum() < EXCEPTIONAL * len(dataset):
            read = guards[process.choice[pairs[group[0]]]]
        pooled[group], is_safeguard[group] = tries.sum(), bool(read)
        for name in read:
            number = states.names.index(name)
            codes = states.codes[number]
            counts = np.bincount(codes[where], tries)
            if states.variables[number].values.dtype.kind in "if":
                is_high = codes[where] @ steps[where] * len(dataset) > codes @ steps * steps[where].sum()
                counts = counts[::-1].cumsum()[::-1] if is_high else counts.cumsum()
            pooled[group] = np.minimum(pooled[group], counts[codes[where]])
    return pooled, is_safeguard


def _guard_variables(process: Process) -> list[set[str]]:
    """For each choice, the variables that are tested in the branches around its leaf."""
    tree = process.gated.source
    read: dict[Position, set[str]] = defaultdict(set)
    for rule in condition_rules(tree):
        branch = rule.node.origin or ()
        while branch and not has_action(tree.root.at(branch)):
            branch = branch[:-1]
        read[branch].update(names(process.facts.binding.meaning(rule.node, rule.test)))
    leaves = (choice.leaf or () for choice in process.choices)
    return [{name for depth in range(len(leaf) + 1) for name in read[leaf[:depth]]} for leaf in leaves]
