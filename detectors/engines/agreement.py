"""Whether a fast engine may serve in place of plain fp32."""

import numpy as np

from detectors.models.outputs import OUTPUTS, Floats

# In log-odds. Sound int8 is off by 0.05 to 0.13 on average; int8 whose sums overflow, by far more.
MEAN_ERROR, WORST_ERROR = 0.2, 1.0


def agrees(fast: Floats, plain: Floats) -> bool:
    if fast.shape != plain.shape or not np.isfinite(fast).all():
        return False
    errors = np.abs(fast - plain)[:, :OUTPUTS]
    return bool(errors.mean(0).max() <= MEAN_ERROR and errors.max() <= WORST_ERROR)
