"""A quick look at a frame's sharpness, for the focus meter and to spare the analysis."""

import numpy as np

from calibration.arrays import Pixels
from edge_app.slide.landmarks import Landmarks
from edge_app.vision.quality import _MAX_BLUR_UM as MAX_BLUR_UM
from edge_app.vision.quality import judge
from edge_app.vision.working import prepare

SHARP = 0.5
_CROP_UM = 260.0


def focus_of(rgb: Pixels, landmarks: Landmarks, um_per_px: float) -> float | None:
    """From 0 to 1, around the darkest spot. `None` if there is nothing to judge by."""
    if not len(landmarks):
        return None
    side = round(_CROP_UM / um_per_px)
    corner = np.minimum(
        landmarks.points[0] / um_per_px - side / 2, np.subtract(rgb.shape[1::-1], side)
    )
    left, top = corner.clip(0).astype(int)
    blur_um = judge(prepare(rgb[top : top + side, left : left + side], um_per_px)).blur_um
    return float(np.clip(SHARP + 1 - blur_um / MAX_BLUR_UM, 0, 1)) if blur_um else None
