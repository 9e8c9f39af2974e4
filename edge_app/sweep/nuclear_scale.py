"""What the size of the nuclei says about the scale. It is good to about a third, and no better."""

from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice

import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.capture import scanners, video
from edge_app.capture.images import decoding, pages
from edge_app.capture.source import frames_of
from edge_app.errors import InputError
from edge_app.field import Cell
from edge_app.screener import Screener
from edge_app.slide.result import Reason, SlideResult
from edge_app.slide.rule import AREA_QUANTILES
from edge_app.sweep.files import File, Kind

HOW_TO_MEASURE = (
    "To measure it, photograph a stage micrometer with the same optics and give --micrometer."
)

_TRIED = (0.06, 0.09, 0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4)
_PICTURES, _SIDE_PX, _FRAMES_APART = 8, 1600, 15
_MIN_NUCLEI = 15
_GROWTH = 1.6  # of the areas with the scale: not 2, since other things are then found
_USUAL = 1.2  # times the usual areas
_LARGE, _TOO_LARGE = 1.25, 1.55  # between them, the nuclei may be a lesion's
_CLEARLY_OTHER = 1.2  # a suggestion that is nearer says nothing against a scale
_LESION_SHARE = 0.08  # of a lesion's fields, more cells stay flagged even at a smaller scale


def suggested_scale(files: Sequence[File], screener: Screener) -> float | None:
    """`None` if too few nuclei are found at any scale.

    At too small a scale hardly any is found, and at too large a one their areas give it away.
    """
    pictures, suggested, most = _samples(files), None, _MIN_NUCLEI
    for scale in _TRIED:
        areas = np.array([cell.area_um2 for cell in _cells(pictures, scale, screener)])
        if len(areas) >= most:
            if (ratio := _ratio(areas, screener)) <= _USUAL:
                suggested, most = scale / ratio ** (1 / _GROWTH), len(areas)
            elif suggested:
                break
    return suggested


def doubted_scale(
    given: float, result: SlideResult, files: Sequence[File], screener: Screener
) -> float | None:
    """The scale that the nuclei suggest, if they speak against the one that the slide was given.

    Enlarged normal nuclei are flagged like a lesion's, but only the latter stay so when shrunk.
    """
    areas = np.concatenate([field.cells["area_um2"] for field in result.fields])
    is_wrong = Reason.WRONG_SCALE in result.reasons
    ratio = _ratio(areas, screener) if len(areas) >= 2 * _MIN_NUCLEI else 1
    if not is_wrong and ratio < _LARGE:
        return None
    suggested = suggested_scale(files, screener)
    if not suggested or (1 / _CLEARLY_OTHER < given / suggested < _CLEARLY_OTHER):
        return None
    if is_wrong or ratio > _TOO_LARGE:
        return suggested
    cells = _cells(_samples(files), suggested, screener)
    return suggested if sum(cell.flagged for cell in cells) < _LESION_SHARE * len(cells) else None


def _ratio(areas_um2: Floats, screener: Screener) -> float:
    ratios = np.quantile(areas_um2, AREA_QUANTILES) / screener.screening.nucleus_areas_um2
    return float(np.sqrt(ratios.prod()))


def _cells(pictures: list[Pixels], scale: float, screener: Screener) -> list[Cell]:
    return [cell for rgb in pictures for cell in screener.analyse(rgb, scale).cells]


def _samples(files: Sequence[File]) -> list[Pixels]:
    chosen, pictures = files[:: -(-len(files) // _PICTURES)], []
    for file in chosen:
        with suppress(InputError):
            pictures += _pictures(file, _PICTURES // len(chosen))
    return pictures


def _pictures(file: File, count: int) -> list[Pixels]:
    if file.kind is Kind.SCANNED:
        level = scanners.regions(file.path)[0].levels[0]
        width, height = (min(side, _SIDE_PX) for side in level.size)
        room = np.subtract(level.size, (width, height))
        corners = {tuple((room * share).astype(int).tolist()) for share in (0.35, 0.5, 0.65)}
        with decoding():
            return [level.read((left, top, width, height)) for left, top in corners]
    if file.kind is Kind.VIDEO:
        with closing(video.VideoFile(file.path, file.name)) as source:
            frames = islice(frames_of(source), 0, count * _FRAMES_APART, _FRAMES_APART)
            return [_middle(frame.rgb) for frame in frames]
    return [_middle(page.photo("").rgb) for page in pages(file.path)[:count]]


def _middle(rgb: Pixels) -> Pixels:
    top, left = (max(side - _SIDE_PX, 0) // 2 for side in rgb.shape[:2])
    return rgb[top : top + _SIDE_PX, left : left + _SIDE_PX].copy()
