"""What a live run has left in its store."""

import sqlite3
from contextlib import closing

import numpy as np
from sqlalchemy import select

from maps.geo import LocalPlane
from maps.store import schema
from maps.store.database import reading
from maps.store.read import GAP_DTYPE, read_efforts, read_gaps, read_sightings
from maps.store.supersede import reels


def assert_whole(db):
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []  # no sighting lacks its effort


class Stored:
    """The rows in force. Times that its methods take and give are from the start of the trip."""

    def __init__(self, db, trip, camera="port"):
        assert_whole(db)
        self.trip = trip
        efforts = []
        sightings = []
        gaps = [np.empty(0, GAP_DTYPE)]
        counts = []
        with reading(db) as connection:
            self.surveys = connection.execute(select(schema.survey).order_by("stored_s")).all()
            for reel in (reel for reel in reels(connection) if reel.camera == camera and reel.counts):
                efforts.append(read_efforts(connection, reel))
                seen = read_sightings(connection, reel)
                sightings.append(seen[np.isin(seen["effort_seq"], efforts[-1]["seq"])])
                seqs = efforts[-1]["seq"].astype(int)
                counts.append(np.bincount(seen["effort_seq"].astype(int), minlength=seqs.max(initial=0) + 1)[seqs])
                gaps.append(read_gaps(connection, reel))
        self.efforts, self.sightings, self.gaps = map(np.concatenate, (efforts, sightings, gaps))
        self._crabs_by_row = np.concatenate(counts)
        self.crabs = len(self.sightings)
        self.area_m2 = self.efforts["area_m2"].sum()
        self.ends_s = np.sort(self.efforts["end_s"]) - trip.start_utc_s

    @property
    def density(self):
        return self.crabs / self.area_m2

    def density_after(self, start_s):
        later = self.efforts["end_s"] - self.trip.start_utc_s > start_s
        return self._crabs_by_row[later].sum() / self.efforts["area_m2"][later].sum()

    def gap_s(self, *causes):
        own = self.gaps[np.isin(self.gaps["cause"], [cause.value for cause in causes])]
        return (own["end_s"] - own["start_s"]).sum()

    def area_between_m2(self, start_s, end_s):
        times_s = self.efforts["end_s"] - self.trip.start_utc_s
        return self.efforts["area_m2"][(start_s < times_s) & (times_s < end_s)].sum()

    def resumed_s(self, after_s):
        """How long after this the next row of effort ended."""
        return self.ends_s[self.ends_s > after_s].min(initial=np.inf) - after_s

    def worst_place_m(self):
        """The furthest that a row of effort lies from where the antenna then was."""
        pond = self.trip.pond.settings
        rows = self.efforts
        places_m = LocalPlane(pond.corner_lat, pond.corner_lon).east_north_m(rows["end_lat"], rows["end_lon"])
        true_m = [self.trip.boat.at(time_s - self.trip.start_utc_s).antenna_m for time_s in rows["end_s"]]
        return np.hypot(*(np.column_stack(places_m) - true_m).T).max()
