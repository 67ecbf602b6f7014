"""`btopt convert`."""

from pathlib import Path
from typing import Annotated

import typer

from btopt.cli.options import ModelOption, NodeOption, TreeArgument, open_tree, output_format


def convert(
    tree: TreeArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="x.xml or x.py.")],
    node: NodeOption = None,
    model: ModelOption = None,
) -> None:
    """Convert a tree between XML and py_trees code."""
    from btopt.files import write_files
    from btopt.formats.conversion import as_python, as_xml

    write = as_xml if output_format(output, ("xml", "py")) == "xml" else as_python
    document = open_tree(tree, node, model)
    write_files({output: write(document)}, document.inputs)
    print(f"Wrote {output}")
