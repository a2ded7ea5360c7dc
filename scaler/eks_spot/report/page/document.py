"""The parts of a page, and its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from eks_spot import __version__


class Tile(NamedTuple):
    label: str
    figure: str
    detail: str


class Chart(NamedTuple):
    id: str
    title: str
    figure: dict[str, Any]
    """As Plotly takes it."""
    caption: str = ""


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1
    """How many of the first columns are not numbers."""
    summary: str = ""
    """With one, the table is folded away behind it."""


class Item(NamedTuple):
    title: str
    figure: str
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    charts: Sequence[Chart] = ()
    legend: Sequence[tuple[str, str]] = ()
    """A name and a colour for each mark of those charts."""
    toggles: bool = False
    """Whether the legend hides and shows the lines of those names."""
    table: Table | None = None
    items: Sequence[Item] = ()
    footnote: str = ""


@dataclass(frozen=True, kw_only=True)
class Page:
    kind: str
    name: str
    lead: str
    warnings: Sequence[str]
    tiles: Sequence[Tile]
    sections: Sequence[Section]

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
        )
        figures = {chart.id: chart.figure for section in self.sections for chart in section.charts}
        return templates.get_template("page.html").render(
            page=self, figures=figures, plotly=get_plotlyjs(), version=__version__
        )
