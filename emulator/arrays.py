"""Names for the kinds of array that the models pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

LARGEST = 1e150
"""The largest magnitude that is modelled: sums of squares must not overflow."""
