"""The bytes of a drawing, in the format that a file's extension asks for."""

from collections.abc import Sequence

from btopt.report.cards import MARKS, Figure
from btopt.report.comparison import Comparison
from btopt.report.diagram import Picture, sheet
from btopt.report.dot import dot
from btopt.tree.wording import printable


def drawn_trees(figures: Sequence[Figure], extension: str) -> bytes:
    if extension == "dot":
        return dot(figures).encode()
    return _encoded(sheet([[figure] for figure in figures]), extension)


def drawn_diff(comparison: Comparison, extension: str) -> bytes:
    if extension == "html":
        from btopt.report.pages import diff_page

        return diff_page(comparison).encode()
    pairs = comparison.worth_drawing
    sentences = [f"{MARKS[c.kind].sign} {c.sentence}" for pair in pairs for c in pair.diff.changes]
    return _encoded(
        sheet(
            [[p.old, p.new] for p in pairs],
            [comparison.verdict, *sentences, *map(printable, comparison.effects)],
        ),
        extension,
    )


def _encoded(picture: Picture, extension: str) -> bytes:
    if extension == "svg":
        return picture.svg().encode()
    from btopt.report.raster import png

    return png(picture)
