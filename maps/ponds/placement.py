"""Why a boundary misses the boat's track."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from pyproj import Geod

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from maps.ponds import gcj02
from maps.ponds.pond import Pond

_BANK_DEG = 1e-5
"""About a metre."""
_WHOLE_SHARE = 0.98
_PART_SHARE = 0.93
_MISTAKES = {
    Code.BOUNDARY_SWAPPED: tr("its latitude and longitude are swapped; swap them back"),
    Code.BOUNDARY_GCJ02: tr(
        "its points seem to be GCJ-02, from Amap or Tencent; add it with --datum gcj02, "
        "or with --datum wgs84 if they are right"
    ),
    Code.BOUNDARY_NOT_GCJ02: tr("its points seem not to be GCJ-02; add it with --datum wgs84"),
}


@dataclass(frozen=True)
class BoundaryMismatch:
    """The reason why a boundary misses the boat's track."""

    message: Problem
    explained: bool
    """Whether a known mistake puts the pond on the track. If not, the boat may just not have been there."""


def find_farm_mismatch(
    ponds: Sequence[Pond], track: np.ndarray, others: Sequence[Pond] = (), surely_wgs84: bool = False
) -> BoundaryMismatch | None:
    """Like `find_mismatch` for the ponds of one file, which share any mistake."""
    if len(ponds) == 1:
        return find_mismatch(ponds[0], track, others, surely_wgs84)
    waters = [pond.water.buffer(_BANK_DEG, join_style="mitre") for pond in ponds]
    farm = Pond(tr("this group of ponds"), shapely.union_all(waters))
    shapely.prepare(farm.water)
    return find_mismatch(farm, track, others, surely_wgs84, may_hit_neighbours=True)


def find_mismatch(
    pond: Pond,
    track: np.ndarray,
    others: Sequence[Pond] = (),
    surely_wgs84: bool = False,
    may_hit_neighbours: bool = False,
) -> BoundaryMismatch | None:
    """Why the pond misses the track, or None if it does not.

    `track` is rows of longitude and latitude. What lies in the `others` is taken to be theirs.
    """

    def count_inside(points: np.ndarray) -> int:
        return int(shapely.contains_xy(pond.water, points).sum())

    if not len(track):
        return None
    free = track
    for other in others:
        free = free[~shapely.contains_xy(other.water, free)]
    # The track, as it would lie if it had the boundary's mistake.
    moved = {Code.BOUNDARY_SWAPPED: free[:, ::-1]}
    local = free[gcj02.in_china(free)]
    if len(local) and not surely_wgs84:
        moved[Code.BOUNDARY_GCJ02] = gcj02.from_wgs84(local)
        moved[Code.BOUNDARY_NOT_GCJ02] = gcj02.to_wgs84(local)
    # A shift of a few hundred metres can leave a large pond partly on the track.
    code = max(moved, key=lambda mistake: count_inside(moved[mistake]))
    # On a large farm it leaves much of the track in other ponds, but not all of it, as the right datum does.
    fits_only_moved = count_inside(moved[code]) > _WHOLE_SHARE * len(free) and count_inside(free) < _PART_SHARE * len(
        free
    )
    if count_inside(moved[code]) > 2 * count_inside(track) or (may_hit_neighbours and fits_only_moved):
        message = tr("the boundary of {pond} misses the boat's track: {cause}", pond=pond.name, cause=_MISTAKES[code])
        return BoundaryMismatch(Problem(code, message), explained=True)
    if count_inside(track):
        return None
    centre = np.broadcast_to(pond.water.centroid.coords[0], track.shape)
    nearest_m = Geod(ellps="WGS84").inv(*centre.T, *track.T)[2].min()
    if nearest_m < 5000:
        away = tr("{length} m", length=f"{nearest_m:,.0f}")
    else:
        away = tr("{length} km", length=f"{nearest_m / 1000:,.0f}")
    message = tr(
        "no survey has entered {pond}: the boat's nearest track is {away} from its middle", pond=pond.name, away=away
    )
    return BoundaryMismatch(Problem(Code.POND_UNSURVEYED, message), explained=False)
