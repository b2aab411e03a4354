"""Why a boundary misses the boat's track."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from pyproj import Geod

from maps.ponds import gcj02
from maps.ponds.pond import Pond


@dataclass(frozen=True)
class BoundaryMismatch:
    message: str
    explained: bool
    """Whether a known mistake puts the pond on the track. If not, the boat may just not have been there."""


def missed(
    pond: Pond, track: np.ndarray, others: Sequence[Pond] = (), surely_wgs84: bool = False
) -> BoundaryMismatch | None:
    """`track` is rows of longitude and latitude. What lies in the `others` is taken to be theirs."""

    def held(points: np.ndarray) -> int:
        return int(shapely.contains_xy(pond.water, points).sum())

    if not len(track):
        return None
    free = track
    for other in others:
        free = free[~shapely.contains_xy(other.water, free)]
    mistakes = {"its latitude and longitude are swapped; swap them back": free[:, ::-1]}
    if not surely_wgs84 and len(local := free[gcj02.in_china(free)]):
        remedy = "add it with --datum gcj02, or with --datum wgs84 if they are right"
        mistakes |= {
            f"its points seem to be GCJ-02, from Amap or Tencent; {remedy}": gcj02.from_wgs84(local),
            "its points seem not to be GCJ-02; add it with --datum wgs84": gcj02.to_wgs84(local),
        }
    # A shift of a few hundred metres can leave a large pond partly on the track.
    cause, moved = max(mistakes.items(), key=lambda mistake: held(mistake[1]))
    if held(moved) > 2 * held(track):
        return BoundaryMismatch(f"the boundary of {pond.name} misses the boat's track: {cause}", True)
    if held(track):
        return None
    centre = np.broadcast_to(pond.water.centroid.coords[0], track.shape)
    nearest_m = Geod(ellps="WGS84").inv(*centre.T, *track.T)[2].min()
    away = f"{nearest_m:,.0f} m" if nearest_m < 5000 else f"{nearest_m / 1000:,.0f} km"
    return BoundaryMismatch(
        f"no survey has entered {pond.name}: the boat's nearest track is {away} from its middle", False
    )
