"""What goes into a network and what comes out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# `threat` includes urging suicide. `support` and `plea` decide nothing: learning them shapes the vector
# that the role models read.
OUTPUTS = ("abuse", "threat", "support", "plea")
ABUSE, THREAT = 0, 1

Floats = NDArray[np.floating[Any]]
Rows = Sequence[Sequence[int]]
Engine = Callable[[Rows], Floats]  # for each row of tokens, a logit for each of OUTPUTS and then its features
