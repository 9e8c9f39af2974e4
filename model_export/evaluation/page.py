"""One self-contained HTML page of tables and figures."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """Rows by name, each with its cells by column."""
    figures: Sequence[Figure] = ()
    pictures: Sequence[tuple[bytes, str]] = ()
    """Each a JPEG and its caption."""
    link: tuple[str, str] | None = None
    """Its words and its address."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.table.values() for column in row))


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    templates = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    html = templates.get_template("page.html").render(title=title, sections=sections, url=_url)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(html, encoding="utf-8")


def _url(figure: Figure | bytes) -> str:
    if isinstance(figure, bytes):
        return "data:image/jpeg;base64," + base64.b64encode(figure).decode()
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
