"""What runs the network. One file per back end."""

from typing import Protocol

import numpy as np


class Backend(Protocol):
    """A runtime that runs one network."""

    name: str

    def infer(self, pictures: np.ndarray) -> np.ndarray:
        """From one BGR picture or two, of the network's size, to its output for each.

        A detector's is (picture, box, xyxy in input pixels and then a score per class), and a verifier's is features.
        """
