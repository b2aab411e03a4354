"""What the count made of the bottom in one whole frame.

A crab that one frame's boxes miss may be counted from the next, and a box may never become a sighting. So the
frame's own boxes cannot say what the count missed.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Stretch:
    """The stretch of bottom in one whole frame, with what the count made of it.

    It is stored as a picture's `counted`. Places are in that picture's pixels.
    """

    crabs_xyxy: list[list[float]]
    """The crabs that became sightings, from whichever frames."""
    zone_xyxy: list[float]
    credited: list[str]
    """A grid over the zone, from its top row down, with 1 where the bottom became effort and else 0."""
    area_m2: float
    """Of the credited bottom."""

    @property
    def m2_per_px(self) -> float:
        left, top, right, bottom = self.zone_xyxy
        cells = "".join(self.credited)
        return self.area_m2 / ((right - left) * (bottom - top) * cells.count("1") / len(cells))

    def holds(self, xyxy: Sequence[float]) -> bool:
        """Whether a crab with this box was the count's to find."""
        left, top, right, bottom = self.zone_xyxy
        across = ((xyxy[0] + xyxy[2]) / 2 - left) / (right - left)
        down = ((xyxy[1] + xyxy[3]) / 2 - top) / (bottom - top)
        if not (0 <= across < 1 and 0 <= down < 1):
            return False
        row = self.credited[int(down * len(self.credited))]
        return row[int(across * len(row))] == "1"
