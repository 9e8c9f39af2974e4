"""The one settings file of a device. Every key is optional."""

import re
from collections.abc import Mapping
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal, Self

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from tomlkit.exceptions import TOMLKitError

from edge_app.errors import InputError
from edge_app.scan.layout import Side

FILE = "settings.toml"
MAX_BYTES = 65_536

Pin = Annotated[int, Field(ge=2, le=27)]
"""A BCM number on the 40-pin header."""
PublicKey = Annotated[str, Field(pattern="^[A-Za-z0-9+/]{43}=$")]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _ignore_the_case_of_keys(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        lowered = {key.lower(): value for key, value in given.items()}
        if len(lowered) < len(given):
            raise ValueError("a key is given twice, in different letter case")
        return lowered


class Pins(Section):
    """Where the button, lights and buzzer are wired. A part that is left out is not used."""

    button: Pin | None = None
    green: Pin | None = None
    yellow: Pin | None = None
    red: Pin | None = None
    blue: Pin | None = None
    buzzer: Pin | None = None

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        used = list(self.model_dump(exclude_none=True).values())
        if len(set(used)) < len(used):
            raise ValueError("two parts share one pin")
        return self


class Deposit(Section):
    """The area that holds cells. Where it is left out, the usual size is assumed."""

    conventional_mm2: float | None = Field(None, ge=10, le=2000)
    liquid_mm2: float | None = Field(None, ge=10, le=2000)


class Settings(Section):
    format: Literal[1] = 1
    site: str = Field("", max_length=80, coerce_numbers_to_str=True)
    language: Literal["en", "fr"] = "en"
    code_pattern: str = r"(?=.*[0-9])(?!.*[A-Za-z]{4})[A-Za-z0-9._/-]+"
    """The default wants a digit and no four letters in a row, which keeps most names out."""
    preparation: Literal["conventional", "liquid"] = "conventional"
    deposit: Deposit = Deposit()
    source: str = "picamera"
    port: int = Field(8080, ge=0, le=65535)
    hotspot_address: IPv4Address | None = None
    trusted_keys: tuple[PublicKey, ...] = ()
    """Public keys whose signature on a model update is accepted."""
    sticks: Path = Path("/media/papscreen")
    """Each folder in here is a USB stick."""
    scanners: Path | None = None
    """The folder of keyboards to take codes from. They are lost to the login prompt."""
    idle_minutes: float = Field(2, gt=0, le=30)
    """After so long with no new ground, a slide must be recognised again."""
    reserve_mb: int = Field(500, ge=0, le=10**9)
    """With less free disk, no slide is started."""
    follow_up_months: int = Field(12, ge=1, le=60)
    """Until a woman with HPV of another type than 16 or 18, and normal cytology, comes back."""
    label_side: Side | None = None
    """The side of the live picture towards which the slide's label lies."""
    pins: Pins = Pins()

    @field_validator("language", "preparation", "label_side", mode="before")
    @classmethod
    def _ignore_letter_case(cls, given: object) -> object:
        return given.strip().lower() if isinstance(given, str) else given

    @field_validator("source", "sticks", "scanners", mode="before")
    @classmethod
    def _read_as_a_path(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        if not (given.strip() and given.isprintable()):
            raise ValueError("it is empty, or holds a control character")
        is_a_name = re.fullmatch(r"picamera|simulated|usb:[0-9]+", given.strip().lower())
        return is_a_name[0] if is_a_name else given.replace("\\", "/")

    @field_validator("code_pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise ValueError(f"not a regular expression: {error}") from error
        return pattern


def load_settings(data_dir: Path) -> Settings:
    """The settings in a data folder, or the defaults if it has none."""
    path = settings_file(data_dir)
    return _parse(_read(path), path) if path.exists() else Settings()


def settings_file(data_dir: Path) -> Path:
    """Notepad adds `.txt` to the name. Such a file must not be passed over in silence."""
    found = [path for path in data_dir.glob("*") if path.name.lower() in (FILE, f"{FILE}.txt")]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1].name} both hold settings; keep one")
    return found[0] if found else data_dir / FILE


def changed_settings(data_dir: Path, changes: Mapping[str, object]) -> bytes:
    """The settings file with these keys set and its comments kept. A new one is a device's."""
    path = settings_file(data_dir)
    load_settings(data_dir)
    document = tomlkit.parse(_read(path if path.exists() else Path(__file__).with_name(FILE)))
    spelling = {key.lower(): key for key in document}
    document.update({spelling.get(key, key): value for key, value in changes.items()})
    _parse(document.as_string(), path)
    return document.as_string().encode()


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 1024} kB; is it the right file?")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8; save it again with the encoding UTF-8") from error


def _parse(text: str, path: Path) -> Settings:
    try:
        return Settings.model_validate(tomlkit.parse(text).unwrap())
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        unknown = "no such setting; check its spelling, and which [section] it stands under"
        fault = unknown if first["type"] == "extra_forbidden" else first["msg"]
        raise InputError(f"{path}, {place[:80]!r}: {fault}") from error
    except (TOMLKitError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write text in 'quotes' and numbers as 0.25"
        ) from error
