"""`btopt export`."""

from pathlib import Path
from typing import Annotated

import typer

from btopt.cli.options import ModelOption, NodeOption, TreeArgument, WorldOption, open_tree
from btopt.cli.printing import print_lines
from btopt.files import write_files


def export(
    tree: TreeArgument,
    to: Annotated[
        str, typer.Option("--to", metavar="TARGET", help="python, csharp, gdscript, lua, c, js or crowd.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")],
    world: WorldOption = None,
    nodes: NodeOption = None,
    models: ModelOption = None,
) -> None:
    """Write a tree as one source file for a game."""
    from btopt.export import source
    from btopt.tree.wording import printable

    exported = source.export(
        lambda kinds: open_tree(tree, [*map("=".join, kinds.items()), *(nodes or ())], models),
        to.lower(),
        world,
        output,
    )
    write_files({output: exported.text.encode()}, exported.inputs)
    for note in exported.notes:
        typer.echo(f"warning: {printable(note)}", err=True)
    print_lines([f"Wrote {output}"])
