"""Counting a strip of real crabs on real bottoms."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.pipeline import Frame, Pipeline
from maps.records import Effort
from tests.support.ponds import perfect_estimator
from trainer.starter.chance.strips import CAMERA, FPS, PIXEL_M, PLANE, START_S, WIDTH_PX, laid_strip


@dataclass
class Tally:
    crabs: int
    confidences: np.ndarray
    """Of the sightings."""
    true: np.ndarray
    """Which of those pair with a crab, one to one."""
    credited_share: float

    @classmethod
    def of(cls, tallies):
        confidences, true = (
            np.concatenate([getattr(each, name) for each in tallies]) for name in ("confidences", "true")
        )
        return cls(sum(each.crabs for each in tallies), confidences, true, np.mean([t.credited_share for t in tallies]))

    @property
    def counted_share(self):
        return self.true.sum() / self.crabs

    @property
    def false_share(self):
        return (~self.true).sum() / max(len(self.true), 1)

    def __str__(self):
        return (
            f"{self.counted_share:.0%} of {self.crabs} counted, "
            f"{(~self.true).sum()} of {len(self.true)} sightings false, "
            f"{self.credited_share:.0%} of the bottom credited"
        )


def efforts_on(strip, pipeline, seed, passed=1.0):
    """Behind a veil that lets the share `passed` of the contrast through."""
    fixes, records = strip.fixes(), []
    for index, bgr in enumerate(strip.frames(np.random.default_rng(seed), passed)):
        due = [fix for fix in fixes if fix.time_s < START_S + index / FPS + 3]
        del fixes[: len(due)]
        records += pipeline.step([Frame("port", START_S + index / FPS, bgr)], due)
    return [record for record in records + pipeline.finish() if isinstance(record, Effort)]


def count_strip(detector, scenes, bottoms, width_share, count, seed):
    """It tests the model, so all bottom that shows is credited, however low the chance."""
    strip = laid_strip(scenes, bottoms, width_share, count, seed)
    pipeline = Pipeline([CAMERA], detector.crab_stream(), perfect_estimator)
    efforts = efforts_on(strip, pipeline, seed)
    sightings = [sighting for effort in efforts for sighting in effort.sightings]

    seen_m = np.column_stack(PLANE.east_north_m(*np.reshape([(each.lat, each.lon) for each in sightings], (-1, 2)).T))
    within_m = max(0.5 * width_share * WIDTH_PX, 40) * PIXEL_M
    distances_m = np.linalg.norm(seen_m[:, None] - strip.crabs_m, axis=2)
    rows, columns = linear_sum_assignment(np.minimum(distances_m, within_m))
    true = np.isin(np.arange(len(sightings)), rows[distances_m[rows, columns] < within_m])
    credited = sum(effort.area_m2 for effort in efforts) / strip.area_m2
    return Tally(count, np.array([each.confidence for each in sightings]), true, credited)
