"""A quick look at a frame's sharpness, for the focus meter and to spare the analysis."""

import numpy as np

from calibration.arrays import Pixels
from edge_app.tracking.landmarks import Landmarks
from edge_app.vision.quality import MAX_BLUR_UM, blur_um

SHARP = 0.5
"""The focus of a view that the screener only just accepts."""

_CROP_UM = 260.0


def focus_of(rgb: Pixels, landmarks: Landmarks, um_per_px: float) -> float | None:
    """From 0 to 1, around the darkest spot. `None` if there is nothing to judge by."""
    if not len(landmarks):
        return None
    side = round(_CROP_UM / um_per_px)
    centred = landmarks.points[0] / um_per_px - side / 2
    left, top = np.minimum(centred, np.subtract(rgb.shape[1::-1], side)).clip(0).astype(int)
    blur = blur_um(rgb[top : top + side, left : left + side], um_per_px)
    return focus_from(blur) if blur else None


def focus_from(blur: float) -> float:
    """A blur of 0 µm means that there was nothing to measure."""
    return float(np.clip(SHARP + 1 - blur / MAX_BLUR_UM, 0, 1)) if blur else 0.0
