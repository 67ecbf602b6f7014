"""The text between elements: which whitespace belongs to a place, and which comments to a node."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from btopt.formats.xml.markup import COMMENT, Element

_REST_OF_LINE = re.compile(r"(?:[ \t]*+(?><!--.*?-->))*+[ \t]*+(?=\r?\n)", re.DOTALL)


class ChildSlot(NamedTuple):
    """The text around a child element."""

    gap: str
    """Whitespace, which stays where it is when nodes move."""
    above: str
    """Comments, up to the element."""
    beside: str
    """Comments after the element, on its line."""
    indent: str


class Layout(NamedTuple):
    """An element's content: `head`, the children in their slots, and `tail`."""

    indent: str
    head: str
    slots: list[ChildSlot]
    tail: str


@dataclass(frozen=True)
class Style:
    """How a file lays out its lines."""

    newline: str
    step: str

    @classmethod
    def of(cls, definition: Element, layouts: dict[Element, Layout]) -> "Style":
        """The style of one tree's definition."""
        nested = (layouts[element] for element in (*definition.descendants(), definition))
        steps = (layout.slots[0].indent.removeprefix(layout.indent) for layout in nested if layout.slots)
        return cls("\r\n" if "\r\n" in definition.text else "\n", next(filter(None, steps), "  "))

    def shifted(self, text: str, old: str, new: str) -> str:
        """Text that stood at the indent `old`, moved to `new`. Blank lines stay blank."""
        if old == new:
            return text
        return re.sub(rf"\r?\n{re.escape(old)}(?![ \t]*\r?\n)", lambda _: self.newline + new, text)

    def shifted_tag(self, tag: str, old: str, new: str) -> str:
        """A tag moved to another indent, with its values unchanged."""
        pieces = re.split(r"""("[^"]*"|'[^']*')""", tag)
        pieces[::2] = [self.shifted(piece, old, new) for piece in pieces[::2]]
        return "".join(pieces)


def layouts_in(root: Element) -> dict[Element, Layout]:
    """The layout of every element in a file."""
    layouts = {}
    stack = [(root, "")]
    while stack:
        element, indent = stack.pop()
        layouts[element] = layout = _layout(element, indent)
        stack += zip(element.children, (slot.indent for slot in layout.slots), strict=True)
    return layouts


def _layout(element: Element, indent: str) -> Layout:
    starts = [element.content_start, *(child.end for child in element.children)]
    ends = [*(child.start for child in element.children), element.content_end]
    parts = [_split_line(element.text[start:end]) for start, end in zip(starts, ends, strict=True)]
    slots = []
    for (_, before), (beside, _) in pairwise(parts):
        above = before.lstrip()
        gap = before[: len(before) - len(above)]
        slots.append(ChildSlot(gap, above, beside, indent_after(gap, indent)))
    return Layout(indent, parts[0][0], slots, parts[-1][1])


def _split_line(text: str) -> tuple[str, str]:
    end = match.end() if (match := _REST_OF_LINE.match(text)) else 0
    return text[:end], text[end:]


def indent_after(gap: str, otherwise: str) -> str:
    """The indent of the line that a gap ends on, or `otherwise` if it has no line break."""
    return gap.rpartition("\n")[2] if "\n" in gap else otherwise


def comments_in(*texts: str) -> list[str]:
    """The XML comments in some texts."""
    return [comment for text in texts for comment in COMMENT.findall(text)]
