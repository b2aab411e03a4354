"""Which rows are in force. Footage that is replayed again replaces its earlier count, and nothing is deleted."""

from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, FromClause, and_, exists, or_, select

from maps.geo import LocalPlane
from maps.records import Footage, Survey
from maps.store.schema import effort, footage, supersession

_SAME_TRACK_M = 2.0
_SAME_MOMENT_S = 1.0


def supersede(connection: Connection, survey: Survey) -> list[str]:
    """Record what a newly added survey replaces, and return those surveys' ids."""
    rows: list[dict[str, Any]] = []
    for new in survey.footage:
        overlapping = and_(footage.c.camera == new.camera, footage.c.start_s < new.end_s, footage.c.end_s > new.start_s)
        earlier = select(footage).where(
            footage.c.survey_id != survey.id,
            or_(footage.c.fingerprint == new.fingerprint, overlapping),
            ~_wholly_superseded(footage),
        )
        for old in connection.execute(earlier).all():
            row = {"camera": new.camera, "old_survey_id": old.survey_id, "old_camera": old.camera}
            if old.fingerprint == new.fingerprint:
                rows.append(row | {"start_s": None, "end_s": None})
            elif _same_track(connection, survey.id, old.survey_id, new):  # a converted or trimmed copy
                rows.append(row | {"start_s": new.start_s, "end_s": new.end_s})
    for seq, row in enumerate(rows):
        connection.execute(supersession.insert(), row | {"survey_id": survey.id, "seq": seq})
    return sorted({row["old_survey_id"] for row in rows})


def in_force(table: FromClause) -> ColumnElement[bool]:
    """A condition on the effort or gap table."""
    claim = supersession.alias()
    # A claim on an interval lapses when its own footage is replayed, since its start time may have been wrong.
    covered = exists().where(
        claim.c.old_survey_id == table.c.survey_id,
        claim.c.old_camera == table.c.camera,
        ((table.c.start_s + table.c.end_s) / 2).between(claim.c.start_s, claim.c.end_s),
        ~_wholly_superseded(claim),
    )
    return and_(~_wholly_superseded(table), ~covered)


def _wholly_superseded(table: FromClause) -> ColumnElement[bool]:
    claim = supersession.alias()
    return exists().where(
        claim.c.old_survey_id == table.c.survey_id,
        claim.c.old_camera == table.c.camera,
        claim.c.start_s.is_(None),
    )


def _same_track(connection: Connection, new_id: str, old_id: str, new: Footage) -> bool:
    """Whether two cameras were in one place at one time. Names cannot tell: two boats may share them."""

    def track(survey_id: str) -> np.ndarray:
        columns = [(effort.c[f"start_{name}"] + effort.c[f"end_{name}"]) / 2 for name in ("s", "lat", "lon")]
        query = select(*columns).where(effort.c.survey_id == survey_id, effort.c.camera == new.camera)
        return np.array([tuple(row) for row in connection.execute(query.order_by(effort.c.end_s))]).reshape(-1, 3).T

    (times_s, lats, lons), (old_times_s, old_lats, old_lons) = track(new_id), track(old_id)
    if not len(times_s) or not len(old_times_s):
        return False
    nearest = np.interp(times_s, old_times_s, np.arange(len(old_times_s))).round().astype(int)
    shared = np.abs(old_times_s[nearest] - times_s) <= _SAME_MOMENT_S
    plane = LocalPlane(lats[0], lons[0])
    old_m = [np.interp(times_s, old_times_s, axis) for axis in plane.east_north_m(old_lats, old_lons)]
    apart_m = np.hypot(*np.subtract(plane.east_north_m(lats, lons), old_m))[shared]
    return bool(shared.any() and np.median(apart_m) < _SAME_TRACK_M)
