"""The plots of docs/benchmarks.md."""

import numpy as np
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#2563b0", "#d9730d", "#777777"


def plot_curves(path, curves, block):
    """`curves` maps a tree and a label to [run, block] -> mean steps."""
    trees = list(dict.fromkeys(tree for tree, _ in curves))
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    for axes, tree in zip(figure.subplots(1, len(trees)), trees, strict=True):
        labels = [label for other, label in curves if other == tree]
        for label, colour, style in zip(labels, (BLUE, ORANGE), ("-", "--"), strict=True):
            blocks = curves[tree, label]
            episodes = block * np.arange(1, blocks.shape[1] + 1)
            axes.fill_between(episodes, *np.quantile(blocks, [0.25, 0.75], 0), color=colour, alpha=0.15, lw=0)
            axes.plot(episodes, blocks.mean(0), style, color=colour, label=label)
        axes.set(title=tree, xlabel="episode", ylabel="steps of an episode", ylim=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def plot_steps(path, found, most):
    """`found` maps a tree, a setup and a learner to each run's steps."""
    trees, setups, names = (list(dict.fromkeys(column)) for column in zip(*found, strict=True))
    figure, rng = Figure(figsize=(11, 1.2 + 0.7 * len(names)), layout="constrained"), np.random.default_rng(0)
    grid, never = figure.subplots(len(trees), len(setups), sharex=True, sharey=True), 3 * most
    for (tree, setup, name), steps in found.items():
        axes, line = grid[trees.index(tree), setups.index(setup)], names.index(name)
        colours = np.where(np.isinf(steps), GREY, BLUE)
        heights = line + rng.uniform(-0.25, 0.25, len(steps))
        axes.scatter(np.minimum(steps, never), heights, 6, colours, alpha=0.5, linewidths=0)
        axes.vlines(min(np.median(steps), never), line - 0.4, line + 0.4, ORANGE, lw=2)
        axes.set_title(f"{tree}: {setup}", fontsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    axes.set(xscale="log", ylim=(len(names) - 0.5, -0.5))
    axes.set_xticks([100, 1000, 10_000, never], ["100", "1,000", "10,000", "never"])
    axes.set_yticks(range(len(names)), names)
    axes.minorticks_off()
    figure.supxlabel("steps to a score of 0.99 (a dot is a run, a bar the median)", fontsize=10)
    figure.savefig(path, dpi=90)
