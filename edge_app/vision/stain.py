"""Judges a frame by its colours and its nuclei: is this a well exposed Pap smear at all?

The limits lie between the Pap sets and the H&E and colposcopy sets that the model card names.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edge_app.field import Rejection
from edge_app.vision.working import GLASS, UM_PER_PX, Working

_STEP_PX = 8
_STAINED_BELOW = 0.82 * GLASS
_MIN_CHROMA = 3.0  # grey levels between a stained pixel's channels; JPEG leaves about one
_CLIPPED = 254
_MAX_CLIPPED_SHARE = 0.42  # of stained pixels: beyond it, thin cytoplasm is lost in the white
_TISSUE_SHARE = 0.67  # a smear leaves more glass free than this, or has more than one colour
_SECTION_SHARE = 0.75  # a crowded smear in a purple stain still leaves a quarter of the glass free
_MAX_PURPLE_SHARE = 0.9
_MIN_NUCLEI_PER_MM2 = 200.0  # of stained ground; one squamous cell covers about 0.002 mm²


@dataclass(frozen=True)
class Stain:
    share: float
    """Of the frame that is not bare glass."""
    area_mm2: float
    purple_share: float
    """Of the stained part. Haematoxylin and eosin both absorb green most."""
    chroma: float
    clipped_share: float

    @classmethod
    def of(cls, frame: Working) -> Self:
        samples = frame.image[::_STEP_PX, ::_STEP_PX].reshape(-1, 3).T.copy()
        stained = samples[:, samples.min(axis=0) < _STAINED_BELOW]
        red, green, blue = stained
        count = max(len(red), 1)
        clipped = (stained[frame.white >= _CLIPPED] >= GLASS - 1).any(axis=0)
        return cls(
            share=len(red) / samples.shape[1],
            area_mm2=len(red) * (_STEP_PX * UM_PER_PX / 1000) ** 2,
            purple_share=np.count_nonzero((green < red) & (green < blue)) / count,
            chroma=float(np.ptp(stained, axis=0).sum()) / count if len(red) else np.inf,
            clipped_share=np.count_nonzero(clipped) / count,
        )

    def rejection(self) -> Rejection | None:
        if self.chroma < _MIN_CHROMA:
            return Rejection.GREY
        if self.share > _SECTION_SHARE and self.purple_share > _MAX_PURPLE_SHARE:
            return Rejection.NOT_PAP
        return Rejection.OVEREXPOSED if self.clipped_share > _MAX_CLIPPED_SHARE else None

    def lacks_nuclei(self, nuclei: int) -> bool:
        """Whether the frame is filled with something other than cells."""
        return self.share > _TISSUE_SHARE and nuclei < _MIN_NUCLEI_PER_MM2 * self.area_mm2
