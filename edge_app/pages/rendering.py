"""Fills a template in one of the operator's languages. Whatever is filled in is escaped."""

import base64
import gettext
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

LANGUAGES = {"en": "English", "fr": "Français"}
STATIC = Path(__file__).parent / "static"
LOCALE = Path(__file__).parent / "locale"
TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, language: str, /, **values: object) -> str:
    return _templates(language).get_template(template).render(values)


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


@cache
def _templates(language: str) -> Environment:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    catalogue = gettext.translation("papscreen", LOCALE, [language], fallback=language == "en")
    templates.install_gettext_translations(catalogue, newstyle=True)  # type: ignore[attr-defined]  # added by the extension
    marks = str.maketrans(",.", "\N{NARROW NO-BREAK SPACE},") if language == "fr" else {}
    templates.globals["language"] = language
    templates.filters["data_url"] = data_url
    templates.filters["number"] = lambda value, digits=0: f"{value:,.{digits}f}".translate(marks)
    return templates
