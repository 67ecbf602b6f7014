"""From a world's file to the world."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from btopt.decisions.table import TransitionTable
from btopt.worlds.declarations import read_world_file
from btopt.worlds.rules import compile_rules

if TYPE_CHECKING:
    from btopt.worlds.logs.logs import Logs


def read_world(path: Path) -> TransitionTable | Logs:
    """The rules, the table or the recorded play that a world file describes."""
    file = read_world_file(path)
    if file["logs"]:
        from btopt.worlds.logs.reading import read_logs

        return read_logs(file)
    if file["table"]:
        from btopt.worlds.csv.table import compile_table  # The CSV reader is slow to import.

        return compile_table(file)
    return compile_rules(file)
