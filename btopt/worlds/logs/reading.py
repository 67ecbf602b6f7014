"""From a world file and its logs to steps, sorted into episodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.domain.vocabulary import leaf_name
from btopt.errors import InputError
from btopt.worlds.csv.sheet import Sheet
from btopt.worlds.csv.steps import Steps, read_steps
from btopt.worlds.declarations import leaf_entries, parse_entry, read_discount
from btopt.worlds.entries import TomlEntry
from btopt.worlds.logs.files import explain_truncated_file, find_logs, join_logs, open_log
from btopt.worlds.logs.logs import Logs, likely_meant


def read_logs(file: TomlEntry) -> Logs:
    """The recorded play that a world file names."""
    discount, actions = read_discount(file), leaf_entries(file["actions"])
    for rule in (file["table"], file["events"], *(action["effects"] for action in actions.values())):
        if rule:
            rule.fail(f"'logs' replaces the rules. Remove either it or '{rule.name}'.")
    paths = find_logs(file["logs"])
    try:
        if not (sheets := [sheet for sheet in map(open_log, paths) if sheet]):
            file["logs"].fail(f"there are no steps in {paths[0]}. Play, and log a row for each step.")
        sheet, runs, unread = join_logs(sheets)
        if "episode" not in sheet.columns and "done" not in sheet.columns:
            sheet.fail("nothing tells the episodes apart. Add a column 'episode' or 'done'.")
        done, truncated = sheet.flagged("done"), sheet.flagged("truncated")
        steps = read_steps(sheet, file, done & ~truncated, extra=["episode", "truncated"])
        steps, begins = _in_episodes(sheet, steps, runs, stops=done | truncated)
    except InputError as error:
        raise explain_truncated_file(error, paths) from None

    tests = [file["start"], file["end"], *file["define"].table().values()]
    tests += file["conditions"].table().values()
    tests += [action.table(["needs"]).get("needs", action["needs"]) for action in actions.values()]
    idle = [leaf_name(file["idle"].expect(str, "the name of an action"))] if file["idle"] else []
    logs = Logs(file, discount, steps, begins, unread, (file.path, *paths))
    for name in idle:
        if name not in actions and (meant := likely_meant(name, steps.actions)):
            file["idle"].fail(f"the logs have no action '{name}'. Did you mean '{meant}'?")
    return logs.naming([*actions, *idle], [parse_entry(test) for test in tests if test])


def _in_episodes(
    sheet: Sheet, steps: Steps, runs: NDArray[np.int64], stops: NDArray[np.bool_]
) -> tuple[Steps, NDArray[np.bool_]]:
    """The steps episode by episode, and which of them begin one.

    With no `episode` column, a step that does not go on from the one before also begins an episode.
    """
    key = runs
    if column := sheet.columns.get("episode"):
        column.refuse(column.matching("^$"), "names no episode. Fill it in on every row.")
        key = key * len(column.texts) + column.codes
        order = np.argsort(key, kind="stable")
        key, stops = key[order], stops[order]
        columns: Any = (steps.state, steps.action, steps.next_state, steps.reward)
        steps = Steps(steps.states, steps.actions, *(values[order] for values in columns))
    begins = stops[:-1] | (key[1:] != key[:-1])
    jumps = ~begins & (steps.state[1:] != steps.next_state[:-1])
    return steps, np.append(True, begins if column else begins | jumps)
