"""The bytes of a drawing, in the format that a file's extension asks for."""

from collections.abc import Sequence

from btopt.report.cards import MARKS, Figure
from btopt.report.comparison import FileDiff
from btopt.report.diagram import Picture, sheet
from btopt.tree.wording import printable


def drawn_trees(figures: Sequence[Figure], extension: str) -> bytes:
    """The figures, one under another, as an svg, png or dot file."""
    if extension == "dot":
        from btopt.report.dot import dot

        return dot(figures).encode()
    return _encoded(sheet([[figure] for figure in figures]), extension)


def drawn_diff(comparison: FileDiff, extension: str) -> bytes:
    """The old and new trees side by side, as an svg, png or html file."""
    if extension == "html":
        from btopt.report.pages import render

        return render("diff.html", comparison=comparison).encode()
    pairs = comparison.pairs_to_draw
    sentences = [f"{MARKS[c.kind].sign} {c.sentence}" for pair in pairs for c in pair.diff.changes]
    footnotes = [comparison.verdict, *sentences, *map(printable, comparison.effects)]
    return _encoded(sheet([[pair.old, pair.new] for pair in pairs], footnotes), extension)


def _encoded(picture: Picture, extension: str) -> bytes:
    if extension == "svg":
        return picture.svg().encode()
    from btopt.report.raster import png

    return png(picture)
