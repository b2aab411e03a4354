"""Which reels bear on one pond on which survey days, from a farm's index."""

import hashlib
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from maps.density.days import day_numbers
from maps.density.farm_index import FarmIndex
from maps.density.observations import gaps_in
from maps.density.visits import NO_POND
from maps.ponds.pond import Pond
from maps.store.read import read_gaps
from maps.store.supersede import Reel

_NO_ROWS = (1, 0)
_KEY = ["reel", "day"]
_SEQS = ["reel", "first_seq", "last_seq"]
_SUMS = ["reel", "start_s", "end_s", "counted_s", "crabs", "area_m2"]


class PondSurveys:
    """The survey days of one pond, with the reels that count on each.

    A trip that never knew where it was on some day may have been in any pond, so it counts for them all.
    """

    def __init__(self, connection: Connection, index: FarmIndex, pond: Pond) -> None:
        self.pond = pond
        self._reels = index.reels
        self._visits = index.visits_in(pond)
        self._counted = self._visits[self._visits["counted_s"] > 0]
        self._cameras: dict[str, list[int]] = defaultdict(list)
        for number, reel in enumerate(index.reels):
            if reel.counts:
                self._cameras[reel.survey_id].append(number)
        self._seqs = {number: (first, last) for number, first, last in self._visits[_SEQS].tolist()}
        lost = self._lost_trips(connection, index)
        self._trips = {(self._reels[number].survey_id, day) for number, day in self._visits[_KEY].tolist()} | lost
        self.effort_days: list[int] = np.unique(self._counted["day"]).tolist()
        self.days = sorted({*self._visits["day"][self._visits["under_way"]].tolist(), *(day for _, day in lost)})
        """Those on which the boat was out, whether or not it saw the bottom."""

    def reels_on(self, days: Container[int]) -> list[Reel]:
        """The oldest first, narrowed to their rows in the pond. A camera that has no place goes with its trip."""
        numbers = {number for survey_id, day in self._trips if day in days for number in self._cameras[survey_id]}
        return [replace(self._reels[number], seqs=self._seqs.get(number, _NO_ROWS)) for number in sorted(numbers)]

    def methods_on(self, days: Container[int]) -> set[bool]:
        """For the trips of those days, whether they were counted with a chance of detection."""
        return {passed_m2 > 0 for day, passed_m2 in self._counted[["day", "passed_m2"]].tolist() if day in days}

    def state_of(self, day: int) -> str:
        """A text that changes whenever the day's effort does. Stored rows are only added, replaced or left out."""
        parts = [
            (self._reels[number].survey_id, self._reels[number].camera, self._reels[number].covered_s, *sums)
            for number, *sums in self._counted[self._counted["day"] == day][_SUMS].tolist()
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    def _lost_trips(self, connection: Connection, index: FarmIndex) -> set[tuple[str, int]]:
        """Each survey and day that has gaps, none of which has a place, and no effort."""
        visits = index.visits[(index.visits["outline"] != NO_POND) | (index.visits["counted_s"] > 0)]
        placed = {(self._reels[number].survey_id, day) for number, day in visits[_KEY].tolist()}
        lon = self.pond.water.bounds[0]
        spans = day_numbers(np.reshape([(reel.start_s, reel.end_s) for reel in self._reels], (-1, 2)), lon).tolist()
        lost = set()
        for reel, (first, last) in zip(self._reels, spans, strict=True):
            if reel.counts and any((reel.survey_id, day) not in placed for day in range(first, last + 1)):
                gaps = gaps_in(read_gaps(connection, reel), None)[0]
                days = day_numbers((gaps["start_s"] + gaps["end_s"]) / 2, lon)
                has_place = np.isfinite(gaps["end_lat"])
                lost |= {(reel.survey_id, day) for day in days[~has_place].tolist()}
                placed |= {(reel.survey_id, day) for day in days[has_place].tolist()}
        return lost - placed
