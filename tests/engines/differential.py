"""Compares btopt with the real engines on random cases.

    python -m tests.engines.differential --cases 10000 [--first 0] [--failures FOLDER]

A case is a seed. It gives a world, a tree and a method, or a mutated file for `btopt check`.
"""

import argparse
import contextlib
import io
import json
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import typer
from py_trees.blackboard import Blackboard

import btopt
from btopt.cli.app import app
from tests.engines import btcpp_4_10
from tests.engines.btcpp_engine import BtcppEngine
from tests.engines.mutations import mutated
from tests.engines.oracle import Player
from tests.engines.py_trees_engine import PyTreesEngine
from tests.engines.trees import BtcppGenerator, PythonGenerator, PyTreesXmlGenerator
from tests.engines.worlds import World, literal

METHODS = ["guards", "edits", "reorder", "rebuild", "paper"]
GENERATORS = {"btcpp": BtcppGenerator, "python": PythonGenerator, "py_trees XML": PyTreesXmlGenerator}
FAMILIES = ["btcpp", "mutated", "btcpp", "python", "btcpp", "mutated", "btcpp", "py_trees XML", "python"]
"""Their number and that of the methods have no common factor, so that each meets each."""
REFUSALS = {"does-not-load", "engine-version", "no-main-tree", "unknown-subtree"}
"""The kinds of finding by which `btopt check` says that an engine refuses a file."""
PRECISION = 1e-6


class Outcome(NamedTuple):
    seed: int
    family: str
    method: str
    result: str
    """FAILED, changed, unchanged or refused. For a mutated file: loads, does not load or versions differ."""
    detail: str = ""
    interruptions: int = 0
    """How often a RUNNING action of a changed tree had to give way, and did."""


class DisagreementError(Exception):
    pass


def require(holds, fault):
    if not holds:
        raise DisagreementError(fault)


@contextlib.contextmanager
def failing_as(fault):
    try:
        yield
    except DisagreementError:
        raise
    except Exception as error:
        raise DisagreementError(f"{fault}: {' '.join(str(error).split())}") from error


class Case:
    """A tree in a world, written to a folder, and the options to optimise it with."""

    def __init__(self, seed, family, method, folder):
        rng = random.Random(seed)
        self.family, self.folder, self.world = family, folder, World(rng)
        self.interruptions = 0
        self.tree = GENERATORS[family](rng, self.world)
        self.path = folder / f"tree{self.tree.suffix}"
        self.path.write_bytes(self.tree.text().encode())
        self.path.with_suffix(".toml").write_text(self.world.toml(), encoding="utf-8")
        self.options = {"method": method, "learner": "exact", "force": rng.random() < 0.5}
        if method in ("guards", "rebuild") and rng.random() < 0.3:
            self.options |= rng.choice(
                [{"tolerance": 0}, {"tolerance": 0.3}, {"max_tests": rng.randint(1, 4)}]
            )
        if method == "edits":
            self.options["max_edits"] = rng.choices([1, 2, 3], weights=[13, 6, 1])[0]
        if rng.random() < 0.15:
            branch = rng.randrange(len(self.tree.root.children)) + 1
            self.options[rng.choice(["keep", "only"])] = [str(branch)]
        (folder / "options.json").write_text(json.dumps(self.options))

    def player(self, path, read=str):
        if self.family == "btcpp":
            load = partial(BtcppEngine, read(path.read_text(encoding="utf-8")))
        else:
            load = partial(PyTreesEngine, path)
        return Player(load, self.world, self.tree.sensed, self.tree.has_memory)

    def compare(self):
        """Optimise the tree, and hold all that btopt says against the engine."""
        with failing_as("the input does not run"):
            old = self.player(self.path)
            before = old.expected_return(old.runs())
        try:
            result = btopt.optimize(self.path, **self.options)
            files = result.output.files(self.folder / "out")
        except btopt.InputError as error:
            causes = self.causes_to_refuse()
            require(any(cause in str(error) for cause in causes), f"refused for no good cause: {error}")
            return "refused"
        (self.folder / "out").mkdir()
        for path, content in files.items():
            path.write_bytes(content)
        output = next(iter(files))
        require(abs(result.before - before) < PRECISION, f"wrong before: {result.before}, truly {before}")
        if not result.changed and output.suffix == ".xml":
            require(output.read_bytes() == self.path.read_bytes(), "an unchanged tree has other bytes")
        with failing_as("the output does not load"):
            new = self.player(output)
        with failing_as("the output throws"):
            runs = new.runs()
            after = new.expected_return(runs)
        require(abs(result.after - after) < PRECISION, f"wrong after: {result.after}, truly {after}")
        require(self.options["force"] or after > before - PRECISION, f"worse: from {before} to {after}")
        if not result.changed:
            return "unchanged"
        if self.family == "btcpp":
            self.compare_versions(output, runs)
        with failing_as("the output throws while an action is RUNNING"):
            self.compare_interruptions(old, new)
        return "changed"

    def causes_to_refuse(self):
        """Words of which a refusal must have one. Most cases have none."""
        odd = [] if self.family == "python" else self.world.unspellable
        causes = [literal(word) for word in odd]
        needs_scripts = self.options["method"] in ("paper", "rebuild")
        return [*causes, "--btcpp"] if needs_scripts and not self.may_get_scripts() else causes

    def may_get_scripts(self):
        return self.family != "btcpp" or self.tree.says_format or _says_version_4(self.path)

    def compare_versions(self, output, runs):
        require(self.may_get_scripts() or not _says_version_4(output), "a file for version 3 got a script")
        with failing_as("the output fails in 4.10"):
            newer = self.player(output, btcpp_4_10.as_read).runs()
        require(newer == runs, "the output runs differently in 4.10")

    def compare_interruptions(self, old, new):
        """An action that could interrupt one to its right must do so wherever the output would start it."""
        actions = self.tree.root.actions()
        ports_change = self.options["method"] in ("guards", "edits")
        single = [a for a in actions if actions.count(a) == 1 and not (ports_change and "(" in a)]
        pairs = [(later, earlier) for earlier, later in combinations(single, 2)]
        interrupts = {}
        for pair, _, running in old.handovers(pairs):
            interrupts[pair] = interrupts.get(pair, True) and running == pair[1]
        for (first, second), states, running in new.handovers(filter(interrupts.get, pairs)):
            require(running != first, f"lost interruption: of {first} by {second}, in {states}")
            self.interruptions += 1
        self.compare_arms(old, new, single)

    def compare_arms(self, old, new, actions):
        """An action that its guard stopped must still stop wherever the output would take another arm."""
        starts = old.starting()
        rivals = [pair for pair in self.tree.root.rivals() if {*pair} <= {*actions} and pair[0] in starts]
        for (first, second), states, running in new.handovers(rivals):
            before = old.running_after(starts[first][0], states[1])
            if before not in self.tree.root.actions()[: self.tree.root.actions().index(first) + 1]:
                require(running != first, f"lost interruption: {first} goes on, not {second}, in {states}")
                self.interruptions += 1


def _says_version_4(path):
    marks = {*btcpp_4_10.SCRIPT_ATTRIBUTES, "_autoremap", "SequenceWithMemory"}
    return any(marks & {element.tag, *element.attrib} for element in ElementTree.parse(path).iter())


def compare_loading(seed, folder):
    """`btopt check` says that a mutated file does not load if, and only if, the engines refuse it."""
    rng, path = random.Random(seed), folder / "tree.xml"
    file = BtcppGenerator(rng, World(rng)).file()
    file.attributes["BTCPP_format"] = "4"
    path.write_text(text := mutated(rng, file), encoding="utf-8")
    older, newer = _refusal(BtcppEngine, text, None), _refusal(btcpp_4_10.as_read, text)
    findings = _findings(path)
    said = next((message for kind, _, message in findings if kind in REFUSALS), None)
    if older is None and newer is not None:
        require(said, f"check misses what 4.10 refuses: {newer}")
        return "versions differ"
    if older is None:
        errors = [message for kind, is_error, message in findings if is_error and kind in REFUSALS]
        require(not errors, f"check refuses a file that loads: {errors}")
        return "loads"
    require(said, f"check misses a load error: {older}")
    return "does not load"


def _refusal(load, *arguments):
    try:
        load(*arguments)
    except (RuntimeError, ValueError, ElementTree.ParseError, btcpp_4_10.RefusedError) as error:
        return " ".join(str(error).split())
    return None


@cache
def _command():
    return typer.main.get_command(app)


def _findings(path):
    """Each thing that `btopt check` says: its kind, whether it is an error, and its message."""
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            _command().main(["check", str(path), "--json"], standalone_mode=False)
    except btopt.InputError as error:
        return [("does-not-load", True, str(error))]
    findings = json.loads(printed.getvalue())["findings"]
    return [(finding["kind"], finding["severity"] == "error", finding["message"]) for finding in findings]


def run_case(seed, folder):
    """The outcome of a case, whose files are left in a new folder of its number."""
    family = FAMILIES[seed % len(FAMILIES)]
    method = "check" if family == "mutated" else METHODS[seed % len(METHODS)]
    (folder := folder / str(seed)).mkdir()
    outcome = partial(Outcome, seed, family, method)
    try:
        if family == "mutated":
            return outcome(compare_loading(seed, folder))
        case = Case(seed, family, method, folder)
        return outcome(case.compare(), interruptions=case.interruptions)
    except DisagreementError as error:
        return outcome("FAILED", str(error))
    except Exception:
        return outcome("FAILED", f"crash: {traceback.format_exc(limit=-3)}")
    finally:
        Blackboard.clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--failures", type=Path, default=Path("failures"), help="where failing cases are saved"
    )
    arguments = parser.parse_args()
    counts, interruptions = Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(arguments.first, arguments.first + arguments.cases):
            outcome, folder = run_case(seed, Path(scratch)), Path(scratch, str(seed))
            counts[outcome.family, outcome.method, outcome.result] += 1
            interruptions += outcome.interruptions
            if outcome.result == "FAILED":
                print(f"{seed} ({outcome.family}, {outcome.method}) {outcome.detail}", flush=True)
                shutil.copytree(folder, arguments.failures / str(seed), dirs_exist_ok=True)
            shutil.rmtree(folder)
    for row in sorted({key[:2] for key in counts}):
        results = ", ".join(f"{count} {key[2]}" for key, count in sorted(counts.items()) if key[:2] == row)
        print(f"{row[0]:13}{row[1]:9}{results}")
    failed = sum(count for key, count in counts.items() if key[2] == "FAILED")
    print(f"{interruptions} interruptions of a RUNNING action were kept.")
    print(f"{arguments.cases} cases, {failed} failed, in {time.process_time():.0f} s of CPU time.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
