"""What the boat saw in one pond, or anywhere, on some survey days."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from crabcore.progress import Progress
from crabcore.translation import tr
from maps.density.days import day_numbers
from maps.density.mesh import Mesh
from maps.geo import LocalPlane
from maps.ponds.pond import Pond
from maps.records import GapCause
from maps.store.models import named_surveys
from maps.store.read import GAP_DTYPE, Bounds, read_efforts, read_gaps, read_pictures, read_sightings
from maps.store.supersede import Reel

_ENDS = ("start_s", "end_s", "start_lat", "start_lon", "end_lat", "end_lon")
EFFORT_DTYPE = np.dtype(
    [(name, "f8") for name in (*_ENDS, "area_m2", "searched_m2")]
    + [(name, "f4") for name in ("passed_m2", "chance_error", "height_m")]
    + [(name, "i4") for name in ("seq", "reel", "day", "crabs")]
    + [("middle_m", "f4", 2), ("repeats", "f4"), ("height_measured", "?")]
)
_REEL_GAP_DTYPE = np.dtype([*GAP_DTYPE.descr, ("reel", "i4"), ("has_chance", "?")])
"""`has_chance` is whether its survey was counted with a chance of detection."""
_SEEN = ("time_s", "lat", "lon", "confidence", "size_m")
SIGHTING_DTYPE = np.dtype(
    [(name, float) for name in _SEEN]
    + [("survey_id", object), ("camera", object), ("height_measured", bool), ("jpeg", object)]
    + [("area_m2", "f4"), ("passed_m2", "f4")]  # of its effort row
)
_ONLY_UNDER_WAY = [
    cause.value for cause in (GapCause.MURKY, GapCause.DARK, GapCause.WEED, GapCause.TOO_SMALL, GapCause.NO_BOTTOM)
]
_MOORED_DEG = 1e-4
"""About 10 m."""
_DEGREE_M = 111_000
_NEARBY_M = 20.0
_FIX_ERROR_M = 3.0
_SETTLING_S = 10.0
_PICTURE_BYTES = 2_400_000
Place = tuple[Pond, Mesh]


@dataclass(frozen=True)
class Observations:
    """The effort, sightings and gaps behind a map, as structured arrays.

    Sightings are in order of time, and `jpeg` is None for most of them.
    """

    efforts: np.ndarray
    sightings: np.ndarray
    gaps: np.ndarray

    @property
    def gaps_s(self) -> dict[str, float]:
        """Camera-seconds without effort, by cause."""
        seconds = self.gaps["end_s"] - self.gaps["start_s"]
        causes = self.gaps["cause"]
        return {cause: float(seconds[causes == cause].sum()) for cause in sorted(set(causes))}

    @property
    def main_gap_cause(self) -> str | None:
        """The cause that cost the most time. None if the cameras counted for longer than they did not."""
        gaps_s = self.gaps_s
        counted_s = (self.efforts["end_s"] - self.efforts["start_s"]).sum()
        return max(gaps_s, key=gaps_s.__getitem__) if sum(gaps_s.values()) > counted_s else None


class ObservationReader:
    """A reader of the reels that count. With a pond and its mesh, it keeps only what was seen there."""

    def __init__(self, connection: Connection, reels: Sequence[Reel], place: Place | None = None) -> None:
        self._connection = connection
        self.reels = reels
        self.place = place

    def latest_days(self) -> tuple[int | None, int | None]:
        """The last day on which the boat was out, and the last with effort."""
        out: list[int] = []
        seen: list[int] = []
        for index in sorted(range(len(self.reels)), key=lambda index: -self.reels[index].end_s):
            if seen and _days_of(self.reels[index])[-1] <= max(seen):
                break
            seen += np.unique(self._efforts(index)["day"]).tolist()
            gaps, days = self._gaps(self.reels[index])
            if not is_moored(gaps):
                out += days.tolist()
        return max(out + seen, default=None), max(seen, default=None)

    def observe(self, shown: range, also: Callable[[int], bool], progress: Progress) -> tuple[Observations, np.ndarray]:
        """All of the days `shown`, and the bare effort rows of the other days that are `also` wanted."""
        efforts = [np.empty(0, EFFORT_DTYPE)]
        others = [np.empty(0, EFFORT_DTYPE)]
        sightings = [np.empty(0, SIGHTING_DTYPE)]
        gaps = [np.empty(0, _REEL_GAP_DTYPE)]
        spare_bytes = _PICTURE_BYTES
        named = named_surveys(self._connection)
        for index, reel in reversed(list(enumerate(self.reels))):  # so that the pictures are the latest
            progress(tr("Reading the store"), 1 - index / len(self.reels))
            is_shown = any(day in shown for day in _days_of(reel))
            if not is_shown and not any(map(also, _days_of(reel))):
                continue
            rows = self._efforts(index)
            if is_shown:
                gaps.append(self._shown_gaps(index, shown, reel.survey_id in named or bool(rows["passed_m2"].any())))
            if not len(rows):
                continue
            seen = read_sightings(self._connection, reel)
            owners, kept = count_into(rows, seen)
            now = (shown.start <= rows["day"]) & (rows["day"] < shown.stop)
            efforts.append(rows[now])
            others.append(rows[~now & np.isin(rows["day"], list(filter(also, _days_of(reel))))])
            kept &= now[owners]
            if kept.any():
                sightings.append(_sighting_rows(seen[kept], rows[owners[kept]], reel))
                if spare_bytes > 0:
                    spare_bytes = self._add_pictures(sightings[-1], seen["seq"][kept], reel, spare_bytes)
        crabs = np.concatenate(sightings)
        found = Observations(
            np.concatenate(efforts[::-1]), crabs[np.argsort(crabs["time_s"], kind="stable")], np.concatenate(gaps)
        )
        return found, np.concatenate(others)

    def _add_pictures(self, sightings: np.ndarray, seqs: np.ndarray, reel: Reel, spare_bytes: int) -> int:
        for seq, jpeg in read_pictures(self._connection, reel.survey_id).items():
            index = np.searchsorted(seqs, seq)
            if index < len(seqs) and seqs[index] == seq:
                spare_bytes -= len(jpeg)
                if spare_bytes < 0:
                    break
                sightings["jpeg"][index] = jpeg
        return spare_bytes

    def _efforts(self, index: int) -> np.ndarray:
        around = bounds_around(self.place[0]) if self.place else None
        rows = efforts_in(read_efforts(self._connection, self.reels[index], around), self.place)
        rows["reel"] = index
        return rows

    def _shown_gaps(self, index: int, shown: range, has_chance: bool) -> np.ndarray:
        stored, days = self._gaps(self.reels[index])
        stored = stored[(shown.start <= days) & (days < shown.stop)]
        gaps = np.zeros(len(stored), _REEL_GAP_DTYPE)
        for name in stored.dtype.names or ():
            gaps[name] = stored[name]
        gaps["reel"] = index
        gaps["has_chance"] = has_chance
        return gaps

    def _gaps(self, reel: Reel) -> tuple[np.ndarray, np.ndarray]:
        return gaps_in(read_gaps(self._connection, reel), self.place)


def bounds_around(pond: Pond, reach_m: float = _NEARBY_M) -> Bounds:
    """A pond's bounds with a margin. By default they hold every row that may bear on what was seen in it."""
    west, south, east, north = pond.water.bounds
    lat_deg = reach_m / _DEGREE_M
    lon_deg = lat_deg / math.cos(math.radians(south))
    return west - lon_deg, south - lat_deg, east + lon_deg, north + lat_deg


def efforts_in(stored: np.ndarray, place: Place | None) -> np.ndarray:
    """Those of a reel's effort rows that are in this pond, with their days. Their crabs are not counted yet."""
    rows = np.zeros(len(stored), EFFORT_DTYPE)
    for name in stored.dtype.names or ():
        rows[name] = stored[name]
    rows["day"] = _days(rows, place)
    if not place:
        return rows
    pond, mesh = place
    rows["middle_m"] = np.column_stack(pond.plane.east_north_m(*middles(rows)))
    return rows[_in_pond(mesh, rows["end_s"], rows["middle_m"])]


def gaps_in(gaps: np.ndarray, place: Place | None) -> tuple[np.ndarray, np.ndarray]:
    """A reel's gaps in this pond, and their days. One that has no place at all could be in any pond."""
    for axis in ("lat", "lon"):
        for end, other in (("start", "end"), ("end", "start")):
            gaps[f"{end}_{axis}"] = np.where(
                np.isnan(gaps[f"{end}_{axis}"]), gaps[f"{other}_{axis}"], gaps[f"{end}_{axis}"]
            )
    kept = np.isnan(gaps["end_lat"])
    if place:
        pond, mesh = place
        placed = gaps[~kept]
        kept[~kept] = _in_pond(mesh, placed["end_s"], np.column_stack(pond.plane.east_north_m(*middles(placed))))
        gaps = gaps[kept]
    return gaps, _days(gaps, place)


def count_into(rows: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill in the `crabs` of a reel's effort rows. Returns each sighting's row, and whether it is among these."""
    owners = np.searchsorted(rows["seq"], seen["effort_seq"]).clip(max=len(rows) - 1)
    kept = rows["seq"][owners] == seen["effort_seq"]
    rows["crabs"] = np.bincount(owners[kept], minlength=len(rows))
    return owners, kept


def _days(rows: np.ndarray, place: Place | None) -> np.ndarray:
    lon = place[0].water.bounds[0] if place else np.nan_to_num(rows["end_lon"])
    return day_numbers((rows["start_s"] + rows["end_s"]) / 2, lon)


def middles(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (rows["start_lat"] + rows["end_lat"]) / 2, (rows["start_lon"] + rows["end_lon"]) / 2


def ends_m(rows: np.ndarray, plane: LocalPlane) -> tuple[np.ndarray, np.ndarray]:
    """Where each row starts, and where it ends."""
    starts_m, stops_m = (
        np.column_stack(plane.east_north_m(rows[f"{end}_lat"], rows[f"{end}_lon"])) for end in ("start", "end")
    )
    return starts_m, stops_m


def lengths_m(rows: np.ndarray) -> np.ndarray:
    east_deg = (rows["end_lon"] - rows["start_lon"]) * np.cos(np.radians(rows["end_lat"]))
    return np.asarray(np.hypot(east_deg, rows["end_lat"] - rows["start_lat"]) * _DEGREE_M)


def is_moored(gaps: np.ndarray) -> bool:
    """Switching a boat on at the bank records a gap, which must not displace last night's map."""
    placed = gaps[~np.isnan(gaps["end_lat"])]
    ends = ([placed[f"start_{axis}"], placed[f"end_{axis}"]] for axis in ("lat", "lon"))
    was_under_way = np.isin(gaps["cause"], _ONLY_UNDER_WAY).any()
    return bool(len(placed)) and not was_under_way and all(np.ptp(axis) < _MOORED_DEG for axis in ends)


def _days_of(reel: Reel) -> range:
    """The survey days that it could have, anywhere on Earth."""
    first, last = day_numbers(np.array([reel.start_s, reel.end_s]), np.array([-180, 180]))
    return range(first, last + 1)


def _in_pond(mesh: Mesh, times_s: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    """A fix can stray across a bank or a dyke, and a boat cannot. So the rows round each one vote on it."""
    _, from_bank_m = mesh.locate(np.nan_to_num(points_m, posinf=1e9, neginf=-1e9))
    order = np.argsort(times_s)
    votes = np.concatenate([[0], np.cumsum(np.where(from_bank_m[order] >= -1, 1, -1))])
    before, after = (np.searchsorted(times_s[order], times_s + span_s) for span_s in (-_SETTLING_S, _SETTLING_S))
    kept = (from_bank_m >= -_FIX_ERROR_M) & (votes[after] >= votes[before])
    # A trip next door can drift over for a minute, but it never comes far in.
    only_brushed = not (from_bank_m[kept] > _FIX_ERROR_M + 1).any()
    if only_brushed and kept.sum() < 0.5 * (from_bank_m > -_NEARBY_M).sum():
        return np.zeros(len(kept), bool)
    return np.asarray(kept)


def _sighting_rows(seen: np.ndarray, efforts: np.ndarray, reel: Reel) -> np.ndarray:
    sightings = np.empty(len(seen), SIGHTING_DTYPE)
    for name in _SEEN:
        sightings[name] = seen[name]
    sightings["survey_id"] = reel.survey_id
    sightings["camera"] = reel.camera
    for name in ("height_measured", "area_m2", "passed_m2"):
        sightings[name] = efforts[name]
    return sightings
