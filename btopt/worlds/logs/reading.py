"""From a world file and its logs to steps, sorted into episodes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from btopt.domain.vocabulary import leaf_name
from btopt.errors import InputError
from btopt.worlds.csv.cells import Cells
from btopt.worlds.csv.sheet import Column
from btopt.worlds.csv.steps import Steps, read_steps
from btopt.worlds.declarations import leaves, parse, read_discount
from btopt.worlds.entries import Entry
from btopt.worlds.logs.files import JoinedLogs, blame_crash, find_logs, open_log
from btopt.worlds.logs.logs import Logs, likely_meant


def read_logs(file: Entry) -> Logs:
    discount, actions = read_discount(file), leaves(file["actions"])
    for rule in (file["table"], file["events"], *(action["effects"] for action in actions.values())):
        if rule:
            rule.fail(f"'logs' replaces the rules. Remove either it or '{rule.name}'.")
    paths = find_logs(file["logs"])
    try:
        if not (sheets := [sheet for sheet in map(open_log, paths) if sheet]):
            file["logs"].fail(f"there are no steps in {paths[0]}. Play, and log a row for each step.")
        sheet = JoinedLogs(sheets)
        stops = _read_stops(sheet)
        steps = read_steps(sheet, file, extra=["episode", "truncated"])
        steps, begins = _in_episodes(sheet, steps, stops)
    except InputError as error:
        raise blame_crash(error, paths) from None

    tests = [
        file["start"],
        file["end"],
        *file["define"].table().values(),
        *file["conditions"].table().values(),
    ]
    tests += [action.table(["needs"]).get("needs", action["needs"]) for action in actions.values()]
    idle = [leaf_name(file["idle"].expect(str, "the name of an action"))] if file["idle"] else []
    logs = Logs(file, discount, steps, begins, sheet.unread, (file.path, *paths))
    for name in idle:
        if name not in actions and (meant := likely_meant(name, steps.actions)):
            file["idle"].fail(f"the logs have no action '{name}'. Did you mean '{meant}'?")
    return logs.naming([*actions, *idle], [parse(test) for test in tests if test])


def _read_stops(sheet: JoinedLogs) -> NDArray[np.bool_]:
    """Which rows are marked as the last of an episode. One that was `truncated` is then no longer `done`."""
    cells, columns = Cells(sheet), sheet.columns
    if "episode" not in columns and "done" not in columns:
        sheet.fail("nothing tells the episodes apart. Add a column 'episode' or 'done'.")
    done, cut = (
        cells.flags(columns[key])[columns[key].codes] if key in columns else np.zeros(len(sheet), bool)
        for key in ("done", "truncated")
    )
    if (done & cut).any():
        columns["done"] = Column("done", pa.array(["false", "true"]), (done & ~cut).astype(np.int32))
    return done | cut


def _in_episodes(
    sheet: JoinedLogs, steps: Steps, stops: NDArray[np.bool_]
) -> tuple[Steps, NDArray[np.bool_]]:
    """With no `episode` column, a step that does not go on from the one before also begins an episode."""
    key, column = sheet.run, sheet.columns.get("episode")
    if column:
        if (blank := column.blank()).any():
            sheet.fail(
                f"the cell under '{column.header}' is empty. Fill it in on every row.", int(blank.argmax())
            )
        key = key * len(column.texts) + column.codes
        order = np.argsort(key, kind="stable")
        key, stops = key[order], stops[order]
        columns: Any = (steps.state, steps.action, steps.next_state, steps.reward)
        steps = Steps(steps.states, steps.actions, *(values[order] for values in columns))
    begins = stops[:-1] | (key[1:] != key[:-1])
    jumps = ~begins & (steps.state[1:] != steps.next_state[:-1])
    return steps, np.append(True, begins if column else begins | jumps)
