"""Small surveys with known contents."""

import uuid
from dataclasses import replace

from maps.geo import LocalPlane
from maps.records import Effort, Footage, HeightSource, Sighting, Survey
from maps.store.database import writing
from maps.store.write import add_survey

PLANE = LocalPlane(31.62, 119.74)
START_S = 1_780_318_800.0


def lane(seconds, crabs=1, east_m=0.0, camera="port", start_s=START_S, area_m2=1.0, picture=None):
    """Northwards at 1 m/s, with the same number of crabs in each second."""
    rows = []
    for second in seconds:
        ends = (*PLANE.lat_lon(east_m, second), *PLANE.lat_lon(east_m, second + 1))
        seen = (Sighting(start_s + second + 0.5, *PLANE.lat_lon(east_m, second + 0.5), 0.8, 0.15, picture),) * crabs
        rest = (1.0, area_m2, 0.8, HeightSource.MOTION, 1.0, "standalone", seen, picture)
        rows.append(Effort(camera, start_s + second, start_s + second + 1, *ends, *rest))
    return rows


def with_chance(row, chance, error=0.0, passed=1.0):
    """A row as it is since format 3. `passed` is a multiple of its bottom."""
    return replace(
        row, area_m2=chance * row.area_m2, searched_m2=row.area_m2, passed_m2=passed * row.area_m2, chance_error=error
    )


def thinned(row, rng, found):
    """As a detector that finds this share would count it."""
    return replace(row, sightings=row.sightings[: rng.binomial(len(row.sightings), found)])


def store(db, records, model=(None, None), **fingerprints):
    """Add a survey whose cameras have these fingerprints. Returns its id and the ids that it supersedes.

    `model` is its name, and whether it is a starter.
    """
    start_s, end_s = min(r.start_s for r in records), max(r.end_s for r in records)
    fingerprints = fingerprints or {record.camera: str(uuid.uuid4()) for record in records}
    footage = [Footage(camera, fingerprint, start_s, end_s) for camera, fingerprint in fingerprints.items()]
    survey = Survey(str(uuid.uuid4()), "boat", start_s, "0" * 64, 0.4, "test", {}, footage, *model)
    with writing(db) as connection:
        return survey.id, add_survey(connection, survey, records)
