"""Fills a template in one of the operator's languages. Whatever is filled in is escaped."""

import base64
import gettext
import logging
import re
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from edge_app.messages import Message, _

log = logging.getLogger(__name__)

LANGUAGES = {"en": "English", "fr": "Français"}
STATIC = Path(__file__).parent / "static"
LOCALE = Path(__file__).parent / "locale"
TEMPLATES = Path(__file__).parent / "templates"
_DECIMAL = re.compile(r"%\(\w+\)\.\d[fg]")


def render(template: str, language: str, /, **values: object) -> str:
    return _templates(language).get_template(template).render(values)


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def translated(text: object, language: str) -> str:
    """A `Message`, or an error that carries one. No other text is fit for an operator's eyes."""
    message = str(text)
    if not isinstance(message, Message):
        _log_once(message)
        message = _("an unexpected fault; the device’s log says more")
    values = {name: _shown(name, value, language) for name, value in message.values.items()}
    template = _catalogue(language).gettext(message.template)
    if language == "fr":
        template = _DECIMAL.sub(lambda blank: (blank[0] % values).replace(".", ","), template)
    return template % values


@lru_cache(maxsize=32)  # a live page asks again every second
def _log_once(text: str) -> None:
    log.warning("%s", text)


def _shown(name: str, value: object, language: str) -> object:
    if name == "cause" or isinstance(value, Message | Exception):
        return translated(value, language)
    return value.name if isinstance(value, Path) else value


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    return gettext.translation("papscreen", LOCALE, [language], fallback=language == "en")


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
    templates.install_gettext_translations(_catalogue(language), newstyle=True)  # type: ignore[attr-defined]  # added by the extension
    marks = str.maketrans(",.", "\N{NARROW NO-BREAK SPACE},") if language == "fr" else {}
    templates.globals["language"] = language
    templates.filters["translated"] = lambda text: text and translated(text, language)
    templates.filters["data_url"] = data_url
    templates.filters["number"] = lambda value, digits=0: f"{value:,.{digits}f}".translate(marks)
    return templates
