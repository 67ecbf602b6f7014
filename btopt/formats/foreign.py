"""Recognising the files of other tools for behaviour trees, which btopt cannot read."""

import re
from contextlib import suppress
from pathlib import Path

from btopt.errors import InputError, Location

_HEAD_BYTES = 1 << 18
_LOG = (
    "which holds a tree's changes of status, and no states or rewards. Name the tree's own XML file, and to "
    "learn from recorded play, log each step's variables, action and reward as CSV or JSON Lines."
)
_TREE = (
    "which btopt cannot read. Write the tree as BehaviorTree.CPP XML (`btopt init` makes an example), "
    "optimise that, and make the same changes in the editor, or use `btopt export`."
)
_FORMATS = (
    # What it is, its suffixes, a pattern of its content, and the advice. The more specific come first.
    ("a Groot2 log", ".btlog", rb"\ABTCPP4-FileLogger2", _LOG),
    ("a Groot2 log in SQLite", ".db3", rb"\ASQLite format 3\0.*TABLE (IF NOT EXISTS )?Transitions", _LOG),
    ("a Groot log", ".fbl", rb"\A.{0,3}\0.{0,3}\0.*\0(ReactiveSequence|RetryUntilSuccessful)\0", _LOG),
    ("a LimboAI tree for Godot", "", rb'\A\W*gd_(resource|scene) .*type="(BehaviorTree|BTPlayer)"', _TREE),
    ("a Beehave tree for Godot", "", rb"\A\W*gd_scene .*[Bb]eehave", _TREE),
    ("a Godot scene or resource", ".tres .tscn .res .scn", rb"\A(\W*gd_(resource|scene) |RS[RC]C)", _TREE),
    ("a Behavior Designer tree for Unity", "", rb"BehaviorDesigner|\"EntryTask\"|<EntryTask", _TREE),
    ("a Unity Behavior graph", "", rb"Unity\.Behavior", _TREE),
    ("a Unity asset", ".asset .prefab .unity", rb"\A\W*YAML 1\.1\s+%TAG !u!|\AUnityFS", _TREE),
    ("an Unreal Engine asset", ".uasset", rb"\A\xc1\x83\x2a\x9e", _TREE),
)


def refuse_foreign(path: Path) -> None:
    """Raise an InputError that names another tool's file. Call it once the file has failed to be read."""
    head = b""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    if not head or re.search(rb"\A\W*<.*<BehaviorTree\b|\A\W*<root\b.{0,99}BTCPP_format", head, re.DOTALL):
        return
    by_content = [entry for entry in _FORMATS if re.search(entry[2], head, re.DOTALL)]
    by_suffix = [entry for entry in _FORMATS if path.suffix.lower() in entry[1].split()]
    for what, _, _, advice in by_content or by_suffix:
        raise InputError(f"is {what}, {advice}", Location(str(path))) from None
