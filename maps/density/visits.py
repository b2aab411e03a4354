"""A reel, summed by the ponds and the survey days that it was in. The sums are of the rows that a map would use."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from sqlalchemy import Connection

from maps.density.mesh import Mesh, usual_cell_m
from maps.density.observations import Place, bounds_around, count_into, efforts_in, gaps_in, is_moored
from maps.density.sizes import SIZES_DTYPE, tally_sizes
from maps.ponds.pond import Pond
from maps.store.models import read_models
from maps.store.read import read_efforts, read_gaps, read_sightings
from maps.store.supersede import Reel

NO_POND = 0
VISIT_DTYPE = np.dtype(
    [(name, "i8") for name in ("outline", "reel", "day", "crabs", "first_seq", "last_seq")]
    + [(name, "f8") for name in ("start_s", "end_s", "counted_s", "area_m2", "searched_m2", "passed_m2")]
    + [("under_way", "?"), ("sizes", SIZES_DTYPE)]
)
"""One reel in one pond on one survey day.

`outline` is the pond's `outline_code`, or `NO_POND`. `counted_s` is the time that gave effort. A visit that is not
`under_way` was only switched on at the bank. The reel's effort rows that bear on the pond are within the two `seq`.
"""
_REACH_M = 5.0
"""Further than this from a pond, no row is taken to be in it."""
_NOWHERE = (np.inf, np.inf, -np.inf, -np.inf)


def outline_code(pond: Pond) -> int:
    """A number that changes with a pond's water, and is small enough for those of a farm to be summed."""
    return int.from_bytes(hashlib.sha256(pond.water.wkb).digest()[:6], "big") or 1


class VisitFinder:
    """A reader that sums reels by these ponds."""

    def __init__(self, ponds: Sequence[Pond]) -> None:
        self.codes = np.array([outline_code(pond) for pond in ponds], np.int64)
        self._bounds = np.reshape([bounds_around(pond) for pond in ponds], (-1, 4))
        self._banks = np.reshape([bounds_around(pond, _REACH_M) for pond in ponds], (-1, 4))
        self._place = cache(lambda index: _place_of(ponds[index]))

    def near(self, bounds: np.ndarray) -> np.ndarray:
        """For each row of west, south, east and north, which ponds it comes near."""
        west, south, east, north = bounds.T[..., None]
        banks = self._banks.T
        return np.asarray((west <= banks[2]) & (south <= banks[3]) & (east >= banks[0]) & (north >= banks[1]))

    def visits_of(self, connection: Connection, reel: Reel) -> tuple[np.ndarray, np.ndarray]:
        """A reel's bounds and its visits. Those of a superseded reel are as they were before."""
        if reel.superseded:
            reel = replace(reel, superseded=False, covered_s=[])
        stored = read_efforts(connection, reel)
        gaps = gaps_in(read_gaps(connection, reel), None)[0]
        seen = read_sightings(connection, reel)
        setup = f"{reel.camera} {read_models(connection, [reel.survey_id])[reel.survey_id].sha256}"
        placed = gaps[~np.isnan(gaps["end_lat"])]
        starts = _places(stored, "start")
        places = np.vstack([starts, _places(stored, "end"), _places(placed, "start"), _places(placed, "end")])
        bounds = np.r_[places.min(axis=0), places.max(axis=0)] if len(places) else np.array(_NOWHERE)
        visits: list[np.ndarray] = []
        efforts_left = np.ones(len(stored), bool)
        gaps_left = np.ones(len(placed), bool)
        for index in np.flatnonzero(self.near(bounds[None])[0]).tolist():
            around = stored[((self._bounds[index, :2] <= starts) & (starts <= self._bounds[index, 2:])).all(axis=1)]
            place = self._place(index)
            efforts = efforts_in(around, place)
            own_gaps, days = gaps_in(placed, place) if len(placed) else (placed, np.empty(0, int))
            efforts_left[np.searchsorted(stored["seq"], efforts["seq"])] = False
            gaps_left &= ~np.isin(placed["start_s"], own_gaps["start_s"])
            visits += _by_day(self.codes[index], setup, around, efforts, seen, own_gaps, days)
        elsewhere = placed[gaps_left] if len(places) else gaps
        if efforts_left.any() or len(elsewhere):
            rest = efforts_in(stored[efforts_left], None)
            visits += _by_day(NO_POND, setup, stored, rest, seen, *gaps_in(elsewhere, None))
        return bounds, np.array(visits, VISIT_DTYPE)


def _place_of(pond: Pond) -> Place:
    return pond, Mesh(pond.water_m, usual_cell_m(pond.water_m))


def _places(rows: np.ndarray, end: str) -> np.ndarray:
    return np.column_stack([rows[f"{end}_lon"], rows[f"{end}_lat"]])


def _by_day(
    outline: int,
    setup: str,
    around: np.ndarray,
    efforts: np.ndarray,
    seen: np.ndarray,
    gaps: np.ndarray,
    gap_days: np.ndarray,
) -> Iterator[np.ndarray]:
    for day in sorted({*efforts["day"].tolist(), *gap_days.tolist()}):
        rows = efforts[efforts["day"] == day]
        lost = gaps[gap_days == day]
        visit = np.zeros((), VISIT_DTYPE)
        visit["outline"] = outline
        visit["day"] = day
        visit["start_s"] = min(rows["start_s"].min(initial=np.inf), lost["start_s"].min(initial=np.inf))
        visit["end_s"] = max(rows["end_s"].max(initial=-np.inf), lost["end_s"].max(initial=-np.inf))
        visit["under_way"] = bool(len(rows)) or not is_moored(lost)
        if len(around):
            visit["first_seq"] = around["seq"][0]
            visit["last_seq"] = around["seq"][-1]
        if len(rows):
            owners, kept = count_into(rows, seen)
            visit["counted_s"] = (rows["end_s"] - rows["start_s"]).sum()
            visit["sizes"] = tally_sizes(rows, seen[kept], owners[kept], setup)
            for name in ("crabs", "area_m2", "searched_m2", "passed_m2"):
                visit[name] = rows[name].sum(dtype=float)
        yield visit
