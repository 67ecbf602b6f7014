"""Recognising the files of other tools for behaviour trees, which btopt cannot read."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

from btopt.errors import InputError, Location

_HEAD_BYTES = 1 << 18
_LOG = (
    "which holds a tree's changes of status, and no states or rewards. Name the tree's own XML file. To "
    "learn from recorded play, log each step's variables, action and reward as CSV or JSON Lines."
)
_TREE = (
    "which btopt cannot read. Write the tree as BehaviorTree.CPP XML (`btopt init` makes an example) and "
    "optimise that. Then make the same changes in your editor, or use `btopt export`."
)
_FORMATS = (
    # What it is, its suffixes, how its content starts, and the advice. The more specific come first.
    ("a Groot2 log", ".btlog", rb"BTCPP4-FileLogger2", _LOG),
    ("a Groot2 log", "", rb"SQLite format 3\0.*\bTransitions\b", _LOG),
    ("an SQLite database, perhaps a Groot2 log", ".db3", rb"SQLite format 3\0", _LOG),
    ("a Groot log", ".fbl", rb".{0,3}\0.*\0(ReactiveSequence|RetryUntilSuccessful)\0", _LOG),
    ("a LimboAI tree for Godot", "", rb'\[gd_(resource|scene) .*type="(BehaviorTree|BTPlayer)"', _TREE),
    ("a Beehave tree for Godot", "", rb"\[gd_scene .*[Bb]eehave", _TREE),
    ("a Godot scene or resource", ".tres .tscn .res .scn", rb"\[gd_(resource|scene) |RS[RC]C", _TREE),
    ("a Behavior Designer tree for Unity", "", rb"[{<%].*(BehaviorDesigner|EntryTask)", _TREE),
    ("a Unity Behavior graph", "", rb"[{<%].*Unity\.Behavior", _TREE),
    ("a Unity asset", ".asset .prefab .unity", rb"%YAML 1\.1\s+%TAG !u!|UnityFS", _TREE),
    ("an Unreal Engine asset", ".uasset", rb"\xc1\x83\x2a\x9e", _TREE),
)


def refuse_foreign(path: Path) -> None:
    """Raise an InputError that names the file's format, if it is another tool's, whatever its suffix."""
    head = b""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES).removeprefix(BOM_UTF8)
    if not head or (head.lstrip().startswith(b"<") and b"<root" in head):
        return
    by_content = [entry for entry in _FORMATS if re.match(rb"\s*+(?:" + entry[2] + b")", head, re.DOTALL)]
    by_suffix = [entry for entry in _FORMATS if path.suffix.lower() in entry[1].split()]
    if found := by_content or by_suffix:
        what, _, _, advice = found[0]
        raise InputError(f"is {what}, {advice}", Location(str(path))) from None
