"""What runs the network. One file per back end."""

from typing import Protocol

import numpy as np


class Backend(Protocol):
    name: str

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        """From one padded BGR picture or two, to (picture, box, xyxy in input pixels and then a score per class)."""
