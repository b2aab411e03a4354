"""Reading what is in force, as columns."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, Select, func, select

from maps.store.schema import effort, gap, sighting
from maps.store.supersede import in_force

EFFORT_DTYPE = np.dtype(
    [(name, float) for name in ("start_s", "end_s", "start_lat", "start_lon", "end_lat", "end_lon", "area_m2")]
    + [("crabs", int), ("survey_id", object), ("camera", object)]
)
SIGHTING_DTYPE = np.dtype(
    [(name, float) for name in ("time_s", "lat", "lon", "confidence", "size_m")]
    + [("survey_id", object), ("camera", object)]
)


@dataclass(frozen=True)
class Observations:
    """`efforts` and `sightings` are structured arrays in order of time."""

    efforts: np.ndarray
    sightings: np.ndarray
    gaps_s: dict[str, float]
    """Camera-seconds without effort, by cause."""


def read_observations(connection: Connection) -> Observations:
    def table(query: Select, dtype: np.dtype) -> np.ndarray:
        return np.fromiter(map(tuple, connection.execute(query.where(in_force(effort)))), dtype)

    owner = (sighting.c.survey_id, sighting.c.effort_seq)
    counts = select(*owner, func.count().label("crabs")).group_by(*owner).subquery()
    columns = {**dict(effort.c.items()), "crabs": func.coalesce(counts.c.crabs, 0)}
    efforts = select(*(columns[name] for name in EFFORT_DTYPE.names or ())).select_from(
        effort.outerjoin(counts, (counts.c.survey_id == effort.c.survey_id) & (counts.c.effort_seq == effort.c.seq))
    )
    columns = {**dict(sighting.c.items()), "camera": effort.c.camera}
    sightings = select(*(columns[name] for name in SIGHTING_DTYPE.names or ())).select_from(sighting.join(effort))
    gaps = select(gap.c.cause, func.sum(gap.c.end_s - gap.c.start_s)).where(in_force(gap)).group_by(gap.c.cause)
    return Observations(
        efforts=table(efforts.order_by(effort.c.end_s, effort.c.camera), EFFORT_DTYPE),
        sightings=table(sightings.order_by(sighting.c.time_s, sighting.c.seq), SIGHTING_DTYPE),
        gaps_s={row[0]: row[1] for row in connection.execute(gaps)},
    )
