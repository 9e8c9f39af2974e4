"""Paints one tile of the scan from the sharpest view of each place.

Views are never blended, since that would show a cell twice wherever they disagree. Seams go round
the nuclei instead.
"""

from collections import OrderedDict, defaultdict
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Pixels
from edge_app.scan.layout import Layout
from edge_app.scan.lighting import Lighting, lighting_of
from edge_app.scan.recording import HIDDEN, KeptView, read_pixels, read_view
from edge_app.scan.tiles import GROUND_PX, TILE_PX, Shown, bare_glass
from edge_app.tracking.alignment import transform

STEP_PX = 8
"""Seams run along a grid this fine."""
NOBODY = -1

_NUCLEUS_UM = 14.0  # no seam comes nearer to a nucleus's centre
_MAX_REACH = 12  # steps
_EDGE_PX = 80  # nearer a view's edge, its detail is a poor measure and its optics are worst
# In the logarithm of detail, where 0.1 is a tenth more contrast.
_EDGE_COST, _CENTRE_BONUS, _UNMATCHED_COST, _REJECTED_COST = 0.5, 0.12, 1.0, 3.0
_DECODED_BYTES = 50_000_000


class Painter:
    def __init__(self, slide_folder: Path, layout: Layout) -> None:
        self._folder, self._layout = slide_folder, layout
        self._view = lru_cache(256)(lambda field: read_view(slide_folder, field))
        self._decoded: OrderedDict[int, Pixels] = OrderedDict()
        self._reach = min(round(_NUCLEUS_UM / layout.um_per_px / STEP_PX), _MAX_REACH)
        self._fields = np.array(layout.fields, np.intp)
        outlines = np.array([layout.outline(field) for field in self._fields]).reshape(-1, 4, 2)
        self._firsts, self._lasts = outlines.min(axis=1), outlines.max(axis=1)
        self.lost: set[int] = set()
        """The fields whose pixels were not kept, or turned out to be damaged."""
        self._lighting = self._measure_light()

    def tiles(self) -> set[tuple[int, int]]:
        """The columns and rows of the tiles that some view reaches into."""
        spans = (np.hstack([self._firsts, self._lasts]).clip(0) // TILE_PX).astype(int).tolist()
        return {
            (column, row)
            for left, top, right, bottom in spans
            for column in range(left, right + 1)
            for row in range(top, bottom + 1)
        }

    def paint(self, column: int, row: int) -> tuple[Pixels, Pixels]:
        """The tile in blue, green and red, and what is `Shown` in each of its squares of ground."""
        owners, shown = self.owners(column, row)
        tile = bare_glass(TILE_PX, TILE_PX)
        for field in np.unique(owners[owners != NOBODY]).tolist():
            if (pixels := self._pixels(field)) is None:
                return self.paint(column, row)  # now without that view
            mask = (owners == field).view(np.uint8)
            left, top, width, height = cv2.boundingRect(mask)
            mask = mask[top : top + height, left : left + width]
            left, top, width, height = (STEP_PX * steps for steps in (left, top, width, height))
            matrix = self._layout.matrices[field].copy()
            matrix[:, 2] -= (column * TILE_PX + left, row * TILE_PX + top)
            mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST)
            window = tile[top : top + height, left : left + width]
            window[:] = cv2.copyTo(_warped(pixels, matrix, width, height), mask, window.copy())
        squares, steps = TILE_PX // GROUND_PX, GROUND_PX // STEP_PX
        return tile, shown.reshape(squares, steps, squares, steps).max(axis=(1, 3))

    def owners(self, column: int, row: int) -> tuple[Integers, Pixels]:
        """For each step of a tile, the field that it is painted from and what is `Shown` there."""
        margin = 2 * self._reach + 1  # so that neighbouring tiles bend a seam alike
        side = TILE_PX // STEP_PX + 2 * margin
        first = np.array([column, row]) * TILE_PX - margin * STEP_PX
        to_scan = np.diag([STEP_PX, STEP_PX, 1.0])
        to_scan[:2, 2] = first + (STEP_PX - 1) / 2
        steps = np.arange(side, dtype=np.float32)
        owners = np.full((side, side), NOBODY, np.int32)
        best = np.full((side, side), -np.inf, np.float32)
        depth, shown = np.zeros_like(best), np.zeros((side, side), np.uint8)
        nuclei = [np.empty((0, 2))]
        near = ((self._lasts >= first) & (self._firsts < first + side * STEP_PX)).all(axis=1)
        for field in self._fields[near].tolist():
            matrix, size = self._layout.matrices[field], self._layout.sizes_px[field]
            to_view = (cv2.invertAffineTransform(matrix) @ to_scan).astype(np.float32)
            x, y = (a * steps + b * steps[:, None] + c for a, b, c in to_view)
            width, height = size.tolist()
            inset = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y))
            within = inset > -STEP_PX / 2
            view = None if field in self.lost else self._view(field)
            if view is None:
                shown[within & (shown == Shown.UNSEEN)] = Shown.LOST
                continue
            x, y = (x + 0.5) / width, (y + 0.5) / height
            worth = _worth(view, x, y, inset, min(width, height))
            worth -= 0 if self._layout.matched[field] else _UNMATCHED_COST
            examined = _sampled(view.examined, x, y) > 0.5
            state = np.where(examined, Shown.EXAMINED, Shown.UNEXAMINED).astype(np.uint8)
            np.maximum(shown, state * (within & (worth > HIDDEN / 2)), out=shown)
            wins = within & (worth > best)
            owners[wins], best[wins], depth[wins] = field, worth[wins], inset[wins]
            nuclei.append((transform(view.nuclei_px, matrix) - first) // STEP_PX)
        self._go_round(np.vstack(nuclei).astype(np.intp), owners, depth)
        return owners[margin:-margin, margin:-margin], shown[margin:-margin, margin:-margin]

    def _go_round(self, nuclei: Integers, owners: Integers, depth: Floats) -> None:
        """Gives the disc round each nucleus to the view at its centre, if that shows all of it."""
        x, y = nuclei[((nuclei >= 0) & (nuclei < len(owners))).all(axis=1)].T
        before, window = owners.astype(np.float32), np.ones((2 * self._reach + 1,) * 2, np.uint8)
        near_seam = cv2.dilate(before, window) != cv2.erode(before, window)
        cut = near_seam[y, x] & (depth[y, x] > (self._reach + 1) * STEP_PX)
        for at in zip(x[cut].tolist(), y[cut].tolist(), strict=True):
            cv2.circle(owners, at, self._reach, (int(before[at[::-1]]),), cv2.FILLED)

    def _measure_light(self) -> dict[int, Lighting]:
        by_piece: dict[int, dict[int, Pixels]] = defaultdict(dict)
        for field in self._fields.tolist():
            if view := self._view(field):
                by_piece[self._layout.piece_of(field)][field] = view.glass
            else:
                self.lost.add(field)
        return {f: light for grids in by_piece.values() for f, light in lighting_of(grids).items()}

    def _pixels(self, field: int) -> Pixels | None:
        decoded = self._decoded
        if field not in decoded:
            while sum(pixels.nbytes for pixels in decoded.values()) > _DECODED_BYTES:
                decoded.popitem(last=False)
            pixels = read_pixels(self._folder, field)
            if pixels is None or pixels.shape[1::-1] != tuple(self._layout.sizes_px[field]):
                self.lost.add(field)
                return None
            decoded[field] = self._lighting[field].evened(pixels)
        decoded.move_to_end(field)
        return decoded[field]


def _worth(view: KeptView, x: Floats, y: Floats, inset_px: Floats, side_px: int) -> Floats:
    """Sharpness decides. Between equally sharp views, the seam runs down the overlap's middle."""
    edge = np.maximum(1 - inset_px / _EDGE_PX, 0)
    worth = _sampled(view.detail, x, y) + _CENTRE_BONUS * 2 * inset_px / side_px - _EDGE_COST * edge
    worth[inset_px < STEP_PX] -= 2 * _REJECTED_COST  # the view fills only part of such a step
    return np.asarray(worth if view.examined.any() else worth - _REJECTED_COST)


def _sampled(grid: Floats, x: Floats, y: Floats) -> Floats:
    """A grid over a view, at places given as shares of its width and height."""
    rows, columns = grid.shape
    at = (x * columns - 0.5, y * rows - 0.5)
    return cv2.remap(grid.astype(np.float32), *at, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _warped(pixels: Pixels, matrix: Floats, width: int, height: int) -> Pixels:
    """Only the part that is needed is passed on, as OpenCV samples 32,767 pixels a side at most."""
    box = np.array([(0, 0), (width, 0), (0, height), (width, height)])
    span = transform(box, cv2.invertAffineTransform(matrix))
    left, top = np.clip(span.min(axis=0) - 3, 0, np.subtract(pixels.shape[1::-1], 1)).astype(int)
    right, bottom = np.maximum(span.max(axis=0) + 4, (left + 1, top + 1)).astype(int)
    moved = np.column_stack([matrix[:, :2], transform(np.array([left, top]), matrix)])
    is_copy = np.allclose(moved, moved.round(), rtol=0, atol=1e-5)
    return cv2.warpAffine(
        pixels[top:bottom, left:right],
        moved,
        (width, height),
        flags=cv2.INTER_NEAREST if is_copy else cv2.INTER_CUBIC,
        borderValue=bare_glass(1, 1)[0, 0].tolist(),
    )
