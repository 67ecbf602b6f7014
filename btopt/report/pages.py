"""Pages that work offline: one file each, put together from the parts in `page/`."""

from dataclasses import replace
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from btopt.report.cards import MARKS, Figure
from btopt.report.diagram import position_key, sheet
from btopt.tree.nodes import Position
from btopt.tree.wording import printable


def render(template: str, **values: object) -> str:
    """The HTML that a template in `page/` makes of the values."""
    environment = Environment(
        loader=PackageLoader("btopt.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"drawn": _drawn, "key": position_key, "keyed": _keyed, "verbatim": _verbatim}
    return environment.get_template(template).render(values, marks=MARKS)


def _verbatim(name: str) -> Markup:
    """One of our own style sheets or scripts, which Jinja need not parse."""
    return Markup((files("btopt.report") / "page" / name).read_text("utf-8"))


def _drawn(figure: Figure) -> Markup:
    """With no title, since the page has a heading for it."""
    return Markup(sheet([[replace(figure, title="")]]).svg())


def _keyed(matching: dict[Position, Position]) -> list[tuple[str, str]]:
    return [(position_key(old), position_key(new)) for old, new in matching.items()]
