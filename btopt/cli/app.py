"""The `btopt` command. Each subcommand is a module that imports its work only when it runs."""

import atexit
import gc
import sys

import typer

from btopt.cli.check import check
from btopt.cli.convert import convert
from btopt.cli.diff import diff
from btopt.cli.evaluate import evaluate
from btopt.cli.explain import explain
from btopt.cli.export import export
from btopt.cli.init import init
from btopt.cli.optimize import optimize
from btopt.cli.show import show
from btopt.errors import InputError

app = typer.Typer(
    help="Author and optimise behaviour trees.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

app.command()(init)
app.command()(optimize)
app.command()(evaluate)
app.command()(check)
app.command()(explain)
app.command()(show)
app.command()(diff)
app.command()(export)
app.command()(convert)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    # Importing numba makes many objects that live to the end. Sweeping them was a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except InputError as error:
        print(error, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(2)
