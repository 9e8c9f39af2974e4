"""Which of the scales that files state can be believed."""

from calibration.profile import MIN_UM_PER_PX
from edge_app.errors import InputError

UM_PER_INCH = 25_400
SAME_SCALE = 0.02
"""Scales that differ by a smaller share are one scale, rounded otherwise."""

_COARSEST = 2.6  # printers and flat-bed scanners go up to 9,600 dpi, which is 2.65 µm


class OblongPixelsError(InputError):
    """Nuclei would be judged in the wrong shape."""


def believed(across_um: float, down_um: float) -> float | None:
    """A pixel's size, unless it is a default: that of paper or screens, or exactly one."""
    if across_um == 1 or not MIN_UM_PER_PX <= across_um <= _COARSEST:
        return None
    if down_um and abs(down_um / across_um - 1) > SAME_SCALE:
        raise OblongPixelsError(
            f"its pixels are {across_um:.3g} by {down_um:.3g} µm; export it with square ones"
        )
    return float(f"{across_um:.5g}")
