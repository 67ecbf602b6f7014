"""Pictures as PNG, drawn with the system's fonts."""

from math import sqrt

import resvg_py

from btopt.errors import InputError
from btopt.report.diagram import Picture

_MOST_PIXELS = 25_000_000
_LONGEST_SIDE = 32_000
"""Many viewers open nothing longer."""


def png(picture: Picture) -> bytes:
    """At twice the SVG's size, or as near to that as a viewer can open."""
    if _render(Picture('<text x="10" y="15">A</text>', 20, 20), 1) == _render(Picture("", 20, 20), 1):
        raise InputError("a PNG needs a font, and none was found. Install DejaVu Sans Mono, or write an SVG.")
    _, width, height = picture
    zoom = min(2, sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    if zoom < 0.5:
        raise InputError("this tree is too large to read as a PNG. Write an SVG.")
    return _render(picture, zoom)


def _render(picture: Picture, zoom: float) -> bytes:
    return bytes(resvg_py.svg_to_bytes(svg_string=picture.svg(), zoom=zoom))
