"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs do not carry element types through, so these names inform readers, not mypy.
Pixels: TypeAlias = NDArray[Any]
"""uint8. Colour is RGB, on the last axis."""

Floats: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
