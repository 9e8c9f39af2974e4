"""Screens a stored scan again, as another bundle needs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from calibration.arrays import Pixels
from calibration.profile import Profile
from edge_app.capture.scanners import Level, Region
from edge_app.capture.tiff import Box
from edge_app.scan.layout import Piece
from edge_app.scan.tiles import Scan
from edge_app.screener import Screener
from edge_app.slide.result import Reason, SlideResult
from edge_app.slide.view import Skip
from edge_app.sweep.files import Scale, add_regions
from edge_app.sweep.from_files import Options

NOT_IN_SCAN = "pictures that are not in the scan"
_NEVER_PICTURED = {
    Reason.UNREADABLE,
    Reason.PHOTOS_WAITING,
    Reason.UNRECOGNISED,
    Reason.NOT_RETAKEN,
}
_NOT_SHOWN_BY_A_SCAN = (Reason.SAME_GLASS, Reason.WRONG_SCALE, Reason.DIM_LAMP)


def screen_again(
    folder: Path, earlier: SlideResult, screeners: Sequence[Screener], out: Path | None = None
) -> SlideResult:
    """What the earlier screening could not examine still keeps the slide from being clear.

    With `out`, the views are kept there for a new scan.
    """
    scan = Scan(folder)
    scale = scan.manifest.um_per_px
    options = Options(
        preparation=earlier.preparation,
        deposit_mm2=earlier.deposit_mm2,
        label_side=earlier.layout.label_side if earlier.layout else None,
    )
    sweep = options.sweep(screeners, Profile(um_per_px=scale), out)
    regions = [
        Region(_levels(scan, piece), scale, is_stitched=True, synthetic=earlier.synthetic)
        for piece in scan.manifest.pieces
    ]
    for _ in add_regions(sweep, "scan", regions, Scale(scale, scale)):
        pass
    if scan.manifest.lost_views or _NEVER_PICTURED & set(earlier.reasons):
        sweep.leave_out(NOT_IN_SCAN, Skip.UNREADABLE)
    result = sweep.finish(Reason.INTERRUPTED in earlier.reasons)
    for reason in _NOT_SHOWN_BY_A_SCAN:
        result = result.doubted(reason) if reason in earlier.reasons else result
    return result


def _levels(scan: Scan, piece: Piece) -> tuple[Level, ...]:
    def read(level: int, box: Box) -> Pixels:
        left, top, width, height = box
        return scan.read(
            (piece.left >> level) + left, (piece.top >> level) + top, width, height, level
        )

    sizes = ((piece.width >> n, piece.height >> n) for n in range(min(scan.manifest.levels, 3)))
    return tuple(Level(size, partial(read, n)) for n, size in enumerate(sizes) if min(size))
