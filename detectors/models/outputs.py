"""What goes into a network and what comes out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.core.signals import Signal

OUTPUTS = len(Signal)
ABUSE = Signal.ABUSE
# How many of the first signals each sort of network learns, and how many of those it is asked for.
LEARNT = {"classes": 1, "signals": 4, "policy": OUTPUTS}
ANSWERED = {"classes": 1, "signals": 2, "policy": OUTPUTS}

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Rows = Sequence[Sequence[int]]
Engine = Callable[[Rows], Floats]  # for each row of tokens, a logit for each Signal and then its features
