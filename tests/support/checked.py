"""A detector with known faults, and a stand-in for the person who checks it."""

import json
from dataclasses import asdict, replace

from maps.check.sample import questions
from maps.check.stretch import Stretch
from maps.check.verdicts import CheckReply, record_reply
from maps.density.read import MapRequest, read_sample_of
from maps.records import Picture, Sighting
from maps.store.answers import picture_of
from maps.store.database import editing

FRAME_SHARE = 0.63
"""Of a second's strip at 1 m/s, for a camera of 70 degrees that is 0.8 m up."""
TAP_XYXY = (300, 160, 340, 200)


def miscounted(rows, rng, missed=0.3, false=0.15):
    """From a perfect counter's rows. The `false` share of the sightings lies evenly, as stones do.

    In place of a JPEG, each picture has the reply that it deserves.
    """
    per_m2 = sum(len(row.sightings) for row in rows) / sum(row.area_m2 for row in rows)
    false_per_m2 = per_m2 * (1 - missed) * false / (1 - false)
    spoilt = []
    for row in rows:
        lost = rng.binomial(len(row.sightings), missed)
        real = [True] * (len(row.sightings) - lost) + [False] * rng.poisson(false_per_m2 * row.area_m2)
        seen = [Sighting(row.start_s, row.end_lat, row.end_lon, 0.8, 0.15, _picture_with(crab=each)) for each in real]
        stretch = Stretch([], [0, 0, 640, 360], ["1"], FRAME_SHARE * row.area_m2)
        frame = _picture_with(missed_xyxy=[TAP_XYXY] * rng.binomial(lost, FRAME_SHARE))
        spoilt.append(replace(row, sightings=tuple(seen), picture=replace(frame, counted=asdict(stretch))))
    return spoilt


def _picture_with(**reply):
    return Picture(json.dumps(reply).encode(), [])


def truthfully(picture):
    return CheckReply(**json.loads(picture.jpeg))


def answer(db, count=100, reply_to=truthfully, **request):
    """The questions that the page would ask."""
    sample = read_sample_of(db, MapRequest(**request))
    asked = questions(sample.sightings, count) + questions(sample.stretches, count)
    with editing(db) as connection:
        for subject in asked:
            record_reply(connection, subject, reply_to(picture_of(connection, subject)))
    return asked
