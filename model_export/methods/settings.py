"""What every method lets a user set, and how `key=value` becomes a setting."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, ValidationError

from edge_app.errors import InputError

T = TypeVar("T")


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    return () if value == "none" else tuple(dict.fromkeys(value.lower().split("+")))


Mix = Annotated[tuple[T, ...], BeforeValidator(_split)]
"""Typed as `a+b+c`, or `none`."""

Change = Literal["rotation", "tilt", "flip", "rescale", "crop", "shear"]
Side = Annotated[int, Field(ge=32, le=512)]
Size = Annotated[PositiveFloat | None, BeforeValidator(lambda v: None if v == "none" else v)]
Copies = Annotated[int, Field(ge=1, le=100)]
Epochs = Annotated[int, Field(ge=1, le=1000)]


class _Typed(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(0, ge=0, lt=2**32)

    @classmethod
    def parse(cls, method: str, typed: Mapping[str, str]) -> Self:
        try:
            return cls.model_validate(typed)
        except ValidationError as error:
            first = error.errors()[0]
            key = str(first["loc"][0])
            if key not in cls.model_fields:
                known = ", ".join(cls.model_fields)
                raise InputError(f"{method} has no setting {key}; it has {known}") from error
            raise InputError(
                f"{key}={typed[key]} does not suit {method}: {first['msg']}"
            ) from error


class AdaptSettings(_Typed):
    effort: PositiveFloat = 1.0
    """Scales the length of training."""


class ScreeningSettings(AdaptSettings):
    folds: int = Field(5, ge=1, le=5)
    """How many of the five folds are measured."""
    refit: bool = True
    """Trains the bundle's networks anew on all the data. Otherwise it gets the first fold's."""
    jobs: int = Field(2, ge=1)
    weights: str = "timm/resnet18.tv_in1k"
    """The ResNet that the second reading starts from: a name on Hugging Face, or a folder."""
    bfloat16: bool = False
    """Trains it nearly twice as fast on a processor with such instructions, and slower without."""
    paper_out: Path | None = None
    """Where to write a second bundle, with the `lenet-lsvm` classifier alone."""


class Settings(_Typed):
    """These fields decide the patches and their features, and so what `compare` can reuse."""

    patch_px: Side = 70
    patch_um: Size = None
    """`none` resizes the whole image, as does a data set that has no scale."""
    copies: Copies = 1
    """Of each training image, counting the unchanged one."""
    augment: Mix[Change] = ()

    def for_features(self) -> Self:
        """The same for all settings that lead to the same features."""
        return self.model_validate(self.model_dump(include={*Settings.model_fields, "weights"}))
