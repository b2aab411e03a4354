"""Reading one reel's rows, as structured arrays."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, case, func, select

from maps.records import HeightSource
from maps.store.schema import effort, gap, picture, sighting
from maps.store.supersede import Reel

_ENDS = ("start_s", "end_s", "start_lat", "start_lon", "end_lat", "end_lon")
GAP_DTYPE = np.dtype([*((name, float) for name in _ENDS), ("cause", object)])
_SAMPLED_SURVEYS = 40
_MOST_SEQ = 2**31 - 1
Bounds = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""


def _of_reel(query: Select[Any], table: Table, seq: ColumnElement[int] | None = None) -> Select[Any]:
    """Built once, since a season has thousands of reels."""
    query = query.where(table.c.survey_id == bindparam("survey_id")).order_by(table.c.seq)
    return query if seq is None else query.where(seq.between(bindparam("first"), bindparam("last")))


_IF_OLD: dict[str, Any] = {"searched_m2": effort.c.area_m2, "passed_m2": 0.0, "chance_error": 0.0}
_EFFORTS = _of_reel(
    select(
        *(effort.c[name] for name in ("seq", *_ENDS, "area_m2", "height_m")),
        case((effort.c.height_source == HeightSource.SETTING.value, 0), else_=1).label("height_measured"),
        *(func.coalesce(effort.c[name], value).label(name) for name, value in _IF_OLD.items()),
    ).where(effort.c.camera == bindparam("camera")),
    effort,
    effort.c.seq,
)
_SIGHTINGS = _of_reel(
    select(*(sighting.c[name] for name in ("seq", "effort_seq", "time_s", "lat", "lon", "confidence", "size_m")))
    .join(effort)
    .where(effort.c.camera == bindparam("camera")),
    sighting,
    sighting.c.effort_seq,
)
_GAPS = _of_reel(select(*(gap.c[name] for name in (*_ENDS, "cause"))).where(gap.c.camera == bindparam("camera")), gap)


def _parameters(reel: Reel) -> dict[str, Any]:
    first, last = reel.seqs or (0, _MOST_SEQ)
    return {"survey_id": reel.survey_id, "camera": reel.camera, "first": first, "last": last}


def read_efforts(connection: Connection, reel: Reel, within: Bounds | None = None) -> np.ndarray:
    """A reel's effort rows that are in force, in order of time.

    An old row has a chance of 1 with no error, and 0 for the bottom passed.
    """
    query = _EFFORTS
    if within:
        query = query.where(effort.c.start_lon.between(*within[::2]), effort.c.start_lat.between(*within[1::2]))
    rows = read_numbers(connection, query, _parameters(reel))
    return rows[reel.in_force(rows)]


def read_sightings(connection: Connection, reel: Reel) -> np.ndarray:
    """All of a reel's sightings. A sighting is in force if its effort row is."""
    return read_numbers(connection, _SIGHTINGS, _parameters(reel))


def read_gaps(connection: Connection, reel: Reel) -> np.ndarray:
    """A reel's gaps that are in force. An end whose place is unknown has NaN."""
    rows = np.array(list(map(tuple, connection.execute(_GAPS, _parameters(reel)))), GAP_DTYPE)
    return rows[reel.in_force(rows)]


def read_pictures(connection: Connection, survey_id: str) -> dict[int, bytes]:
    """The JPEGs that a survey kept of its sightings, by their sequence numbers."""
    query = select(picture.c.sighting_seq, picture.c.jpeg).where(picture.c.survey_id == survey_id)
    return {row.sighting_seq: row.jpeg for row in connection.execute(query.where(picture.c.sighting_seq.is_not(None)))}


def read_track(connection: Connection, reel: Reel) -> np.ndarray:
    """Longitudes and latitudes in order of time, from its effort and its gaps, whether in force or not."""
    own = [
        select(table.c.end_s, table.c.end_lon, table.c.end_lat).where(
            table.c.survey_id == reel.survey_id, table.c.camera == reel.camera, table.c.end_lat.is_not(None)
        )
        for table in (effort, gap)
    ]
    return np.reshape(sorted(tuple(row) for query in own for row in connection.execute(query)), (-1, 3))[:, 1:]


def sample_track(connection: Connection, reels: Sequence[Reel]) -> np.ndarray:
    """Rows of longitude, latitude and time, from some of the latest reels' effort."""
    ids = list(dict.fromkeys(reel.survey_id for reel in reversed(reels)))[:_SAMPLED_SURVEYS]
    query = select(effort.c.end_lon, effort.c.end_lat, effort.c.end_s)
    rows = read_numbers(connection, query.where(effort.c.survey_id.in_(ids), effort.c.seq % 5 == 0))
    return rows.view(float).reshape(-1, 3)


def read_numbers(connection: Connection, query: Select[Any], parameters: dict[str, Any] | None = None) -> np.ndarray:
    """A query's rows, as a structured array of floats."""
    with connection.execute(query, parameters) as result:  # the driver's own tuples, since a season has millions
        values = np.fromiter(chain.from_iterable(result.cursor.fetchall()), float)
    return values.view([(name, float) for name in query.selected_columns.keys()])  # noqa: SIM118
