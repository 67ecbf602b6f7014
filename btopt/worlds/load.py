"""From a world's file to the world."""

from os import PathLike
from pathlib import Path

from btopt.worlds.declarations import read_world_file
from btopt.worlds.rules import compile_rules
from btopt.worlds.world import TableWorld


def load_world(source: str | PathLike[str] | TableWorld) -> TableWorld:
    """The world that a file describes. A world object is returned as it is."""
    if not isinstance(source, str | PathLike):
        return source
    file = read_world_file(Path(source))
    if file["table"]:
        from btopt.worlds.table import compile_table  # The CSV reader is slow to import.

        return compile_table(file)
    return compile_rules(file)
