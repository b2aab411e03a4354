"""The shipped models through the whole pipeline, in water of a chosen kind, against the truth."""

from dataclasses import dataclass, replace

import numpy as np

from edge.camera.geometry import CameraGeometry
from edge.pipeline import Frame
from edge.survey.build import build_pipeline
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import Receiver
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip, usual_water
from pondsim.truth import true_count
from pondsim.world import PondSettings
from tests.support.ponds import Outcome, readings_of, settings_for

STEADY = Receiver(dropouts=0)


@dataclass(frozen=True)
class Density:
    """What was counted on a strip, and what lay on it."""

    crabs: int
    area_m2: float
    true_crabs: int
    true_area_m2: float

    @property
    def credited(self):
        return self.area_m2 / self.true_area_m2

    @property
    def error(self):
        return self.crabs / (self.credited * self.true_crabs) - 1

    @property
    def noise(self):
        """The error's 95% limit, were each crab counted with just the chance that was credited."""
        return 1.96 * np.sqrt(max(1 - self.credited, 0) / (self.credited * self.true_crabs))

    def is_right(self, within):
        return self.credited < 0.1 or abs(self.error) <= within + self.noise

    def __str__(self):
        found = f"{self.crabs} of {self.true_crabs} crabs on {self.credited:.0%} of the bottom"
        return found + (f", density {self.error:+.0%} (noise {self.noise:.0%})" if self.credited >= 0.1 else "")


def lane(seed, scattering_per_m=None, height_m=0.85, tilt_deg=0, lamps=1, particles=0, frames=60):
    """A straight lane over an even, crowded pond. The bottom takes about a second to cross the picture."""
    speed_m_s, fps = float(np.clip(1.2 * height_m, 0.3, 1.2)), 5
    heights_m = (0.95 * height_m, 1.05 * height_m)
    pond = PondSettings(6, 10 + speed_m_s * frames / fps, heights_m, min(3 / height_m, 10), 0, weed_share=0)
    water = replace(usual_water(seed), lamps=lamps, particles=particles)
    water = replace(water, scattering_per_m=scattering_per_m or water.scattering_per_m)
    camera = Camera(tilt_deg=tilt_deg)
    return Trip(Scenario(seed, pond, BoatSettings(speed_m_s, stops=0), (camera,), STEADY, water, fps, frames / fps))


def count(trip, detector, every=1, pipeline=None):
    """Of one frame in `every`."""
    (camera,) = trip.scenario.cameras
    settings = settings_for(camera, height_m=float(np.mean(trip.pond.settings.heights_m)))
    pipeline = pipeline or build_pipeline([settings], detector)
    renderer, readings, records = Renderer(trip), readings_of(trip), []
    for time_s in trip.frame_times_s[::every]:
        due = [each for each in readings if each.time_s < trip.start_utc_s + time_s + 2]
        del readings[: len(due)]
        records += pipeline.step([Frame("port", trip.start_utc_s + time_s, renderer.frame(camera, time_s))], due)
    return Outcome(trip, records + pipeline.finish(), pipeline.contradictions())


def density_of(outcome):
    """The truth is that of the rows of the picture that count."""
    (camera,) = outcome.trip.scenario.cameras
    top = CameraGeometry(camera.hfov_deg, camera.tilt_deg, (camera.width_px, camera.height_px)).view_xyxy[1]
    truth = true_count(outcome.trip, camera, top_px=top * camera.height_px)
    return Density(len(outcome.sightings), outcome.area_m2, len(truth.crabs), truth.area_m2)
