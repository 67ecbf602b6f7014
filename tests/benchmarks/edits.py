"""What the default method gains, and how much it changes.

python -m tests.benchmarks.edits [written] [lists] [planted] [limits] [large]

Parts `written` and `lists` are scored by a referee that ticks the output in the real BehaviorTree.CPP.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import mean

import btopt
from btopt.commands.init import write_starter
from tests.benchmarks import commands
from tests.support import garrison, make_cases, referee
from tests.support.outside import REPOSITORY, outside

MOVES = {"West": (-1, 0), "South": (0, 1), "East": (1, 0), "North": (0, -1)}


def timed(tree, *flags):
    """The summary of a whole command, with its seconds and peak gigabytes."""
    seconds, memory = commands.run(" ".join(["optimize", tree.name, "-o", "out", *flags]), tree.parent)
    return json.loads((tree.parent / "out/summary.json").read_text()), seconds, memory


def refereed(name, tree, scratch):
    world, result = referee.World(tree.with_suffix(".toml")), btopt.optimize(tree)
    written, before = result.save(scratch / "out")["tree"], world.tree_return(tree)
    share = (world.tree_return(written) - before) / (world.optimal() - before)
    figures = (f"{share:.1%}", result.candidate.edit_count, world.tests(tree), world.tests(written))
    print(f"| {name} | {' | '.join(map(str, figures))} | {result.seconds['rewrite']:.1f} |", flush=True)
    return share


def written(scratch):
    examples = sorted(path for path in REPOSITORY.glob("trees/*/*.xml") if "rover" not in path.name)
    for tree in (write_starter(scratch)[0], referee.SENTRY, referee.BOSS, *examples):
        if tree.with_suffix(".toml").exists():
            refereed(tree.stem, tree, scratch)


def lists(scratch):
    cases = [
        make_cases.write_mdp(scratch / p.stem, p.stem) for p in sorted(outside("data/mdps").glob("*.npz"))
    ]
    cases += [make_cases.write_taxi(scratch / "taxi"), make_cases.write_cliff(scratch / "cliff")]
    print(f"mean {mean(refereed(case.name, case / 'tree.xml', scratch) for case in cases):.1%}")


def planted(scratch):
    for posts, seeds in ((40, range(10)), (400, range(2))):
        for seed in seeds:
            mistakes = garrison.write(scratch, posts, seed=seed)
            summary, seconds, memory = timed(scratch / "tree.xml")
            good = btopt.score(scratch / "good.xml", scratch / "tree.toml").value
            won = (summary["after"] - summary["before"]) / (good - summary["before"])
            sound = garrison.changed_posts(scratch, scratch / "out/tree.xml") - set(mistakes)
            print(
                f"{posts} posts, seed {seed}: {won:.1%}"
                f" won back, {len(summary['changes'])} changes, {len(sound)} sound posts changed,"
                f" {seconds:.1f} s, {memory:.2f} GB"
            )


def limits(_):
    for tree in (referee.SENTRY, referee.BOSS):
        returns = [
            btopt.optimize(tree, learner="exact", max_tests=n).after for n in (2, 3, 4, 6, 8, 10, 12, 25)
        ]
        print(tree.stem, *(f"{value:.3f}" for value in returns), "rising:", returns == sorted(returns))


def write_grid(folder, width):
    """A slippery grid whose best policy has no short description."""
    lines = ['discount = 0.99\nstart = "x == 0 && y == 0"\n[variables]']
    lines += (f"{axis} = {{ min = 0, max = {width - 1} }}" for axis in "xy")
    ways = list(MOVES.values())
    for number, name in enumerate(MOVES):
        slips = ", ".join(
            '{{ chance = {}, set = {{ x = "x + ({})", y = "y + ({})" }} }}'.format(
                chance, *ways[(number + turn) % 4]
            )
            for turn, chance in ((0, 0.8), (1, 0.1), (3, 0.1))
        )
        toll = '{ reward = "0 - ((x * 7 + y * 13) % 29) - ((x * y) % 11)" }'
        lines.append(f"[actions.{name}]\neffects = [{toll}, {{ one_of = [{slips}] }}]")
    (folder / "grid.toml").write_text("\n".join(lines))
    body = f"<ReactiveFallback>{''.join(f'<{name}/>' for name in MOVES)}</ReactiveFallback>"
    (folder / "grid.xml").write_text(
        f'<root BTCPP_format="4"><BehaviorTree ID="M">{body}</BehaviorTree></root>'
    )


def large(scratch):
    cases = [(f"grid {width}", "grid.xml", write_grid, (width,)) for width in (316, 1000)]
    for name, tree, write, size in (
        *cases,
        ("boat", "boat.xml", commands.write_case, commands.SIZES["large"]),
    ):
        write(scratch, *size)
        summary, seconds, memory = timed(scratch / tree)
        share = (summary["after"] - summary["before"]) / (summary["optimal"] - summary["before"])
        tests = f"{summary['tests_before']} to {summary['tests']} tests"
        print(f"{name}: {share:.1%} of the gain, {tests}, {seconds:.1f} s, {memory:.2f} GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (written, lists, planted, limits, large)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as directory:
            parts[chosen](Path(directory))
