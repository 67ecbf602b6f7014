"""Time every command and API entry on generated inputs: python -m tests.benchmarks.commands [--million]"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import btopt

WORLD = """discount = 0.97
start = "x == 0 and y == 0 and load == 0"
replace = true
[define]
last = {last}
[variables]
x = {{ min = 0, max = {last} }}
y = {{ min = 0, max = {last} }}
load = {{ min = 0, max = 4 }}
storm = "bool"
[conditions]
Home = "x + y <= 1"
[actions.East]
effects = [{{ chance = 0.85, set = {{ x = "x + 1" }} }}]
[actions.North]
effects = [{{ chance = 0.85, set = {{ y = "y + 1" }} }}]
[actions.Return]
effects = [{{ set = {{ x = "x - 2", y = "y - 2" }} }}]
[actions.Fish]
effects = [{{ chance = "min(0.05 + 0.06 * min(x, 2 * y), 0.9)", set = {{ load = "load + 1" }} }}]
[actions.Sell]
needs = "Home"
effects = [{{ set = {{ load = 0 }}, reward = "load * load" }}]
[[events]]
chance = "storm ? 0.3 : 0.05"
set = {{ storm = "not storm" }}
[[events]]
when = "storm and x + y > 8"
chance = 0.3
set = {{ load = "load - 1" }}
reward = -1
"""
SIZES = {"small": (10, 4), "large": (100, 160)}
"""The side of the sea, and the number of guarded branches."""


def write_case(folder, side, branches):
    """A fishing boat with `10 * side ** 2` states, whose tree has selectors of eight branches."""
    rng = random.Random(side)

    def branch(number):
        x, y = rng.randrange(side), rng.randrange(side)
        test = f"x &gt;= {x} &amp;&amp; y &lt; {y} &amp;&amp; load == {rng.randrange(5)}"
        action = ["East", "North", "Return", "Fish"][number % 4]
        return f'<Sequence name="rule {number}"><ScriptCondition code="{test}"/><{action}/></Sequence>\n'

    rules = [branch(number) for number in range(branches)]
    groups = (f"<Fallback>\n{''.join(rules[at : at + 8])}</Fallback>\n" for at in range(0, branches, 8))
    sell = '<Sequence><Home/><ScriptCondition code="load &gt; 0"/><Sell/></Sequence>\n'
    body = (
        f"<ReactiveFallback>\n{sell}{''.join(groups if branches > 8 else rules)}<Fish/>\n</ReactiveFallback>"
    )
    (folder / "boat.xml").write_text(
        f'<root BTCPP_format="4"><BehaviorTree ID="Boat">\n{body}\n</BehaviorTree></root>'
    )
    (folder / "boat.toml").write_text(WORLD.format(last=side - 1))


COMMANDS = [
    "--help",
    "init starter",
    "init --from boat.xml drafted",
    "optimize boat.xml -o out",
    "optimize boat.xml -o other --learner exact --tolerance 0",
    *(f"optimize boat.xml -o other --method {method}" for method in ("paper", "reorder", "edits", "rebuild")),
    "evaluate boat.xml",
    "check boat.xml",
    "explain boat.xml x=3 y=2 load=1 storm=false",
    "show boat.xml",
    "show boat.xml -o boat.svg",
    "show boat.xml -o boat.png",
    "diff boat.xml out/boat.xml",
    "diff boat.xml out/boat.xml -o diff.html",
    "diff boat.xml out/boat.xml --world boat.toml",
    "convert boat.xml -o boat.py",
    "export boat.xml --to csharp -o Boat.cs",
]


def run(command, folder):
    """The seconds and the peak gigabytes of one command."""
    start, program = time.perf_counter(), Path(sys.executable).with_name("btopt")
    with open(folder / "output.txt", "w+") as output:
        process = subprocess.Popen([program, *command.split()], cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    text = (folder / "output.txt").read_text()
    if os.waitstatus_to_exitcode(status) > 1 or "Traceback" in text:
        raise SystemExit(f"btopt {command}: {text}")
    print(f"{time.perf_counter() - start:7.2f} s  btopt {command}", file=sys.stderr)
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def api_seconds(folder):
    from py_trees.behaviours import Success

    from btopt import runtime

    def timed(name, work):
        start, outcome = time.perf_counter(), work()
        seconds[name] = time.perf_counter() - start
        return outcome

    seconds, tree, world = {}, folder / "boat.xml", folder / "boat.toml"
    result = timed("btopt.optimize", lambda: btopt.optimize(tree))
    timed("Result.save", lambda: result.save(folder / "api"))
    timed("btopt.score", lambda: btopt.score(tree))
    timed("btopt.show", lambda: btopt.show(tree)._repr_svg_())
    leaves = dict.fromkeys(["East", "North", "Return", "Fish", "Sell", "Home"], Success)
    timed("runtime.load", lambda: runtime.load(tree, leaves, dict))
    btopt.optimize(folder / "boat.py", world, method="paper", force=True).save(folder / "python")
    root = runtime.import_file(folder / "boat.py").build()
    timed("runtime.apply", lambda: runtime.apply(root, folder / "python/overlay.json", dict))
    return seconds


def everyday(scratch):
    columns = []
    write_case(scratch, *SIZES["small"])
    btopt.optimize(scratch / "boat.xml").report()  # Compiles, and loads what the API needs.
    for name, size in SIZES.items():
        (folder := scratch / name).mkdir()
        write_case(folder, *size)
        columns.append(
            {f"btopt {command}": run(command, folder)[0] for command in COMMANDS} | api_seconds(folder)
        )
    print("| | small, s | large, s |\n|---|--:|--:|")
    for entry in columns[0]:
        print(f"| `{entry}` | {columns[0][entry]:.2f} | {columns[1][entry]:.2f} |")


def million(scratch):
    print("| states | learner | s | peak GB | before | after | optimal | tests |\n" + "|---" * 8 + "|")
    for side in (100, 317):
        write_case(scratch, side, SIZES["small"][1])
        for learner in ("dp-samq", "exact"):
            seconds, memory = run(f"optimize boat.xml -o out --learner {learner}", scratch)
            summary = json.loads((scratch / "out/summary.json").read_text())
            figures = " | ".join(f"{summary[key]:.4g}" for key in ("before", "after", "optimal", "tests"))
            print(f"| {10 * side**2:,} | {learner} | {seconds:.1f} | {memory:.2f} | {figures} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        (million if "--million" in sys.argv else everyday)(Path(directory))
