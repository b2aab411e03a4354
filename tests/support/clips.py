"""Simulated clips from a camera on a pole, with the crabs that they truly show."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from pondsim.boat import TrueBoatState
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings

POND = PondSettings(8, 12, (0.55, 0.65), crabs_per_m2=5, clustered_share=0, weed_share=0)
PATHS_M = {
    "still": lambda t: (0, 0),
    "sway": lambda t: (0.6 * np.sin(1.3 * t), 0.15 * np.sin(0.9 * t)),
    "sweep": lambda t: (0.05 * np.sin(t), 0.4 * t),
    "back": lambda t: (0.03 * np.sin(t), 1.2 * (1 - np.cos(0.45 * t))),
}
"""East and north, by time: held still, swung from side to side, carried along, and carried there and back."""


class PoleClip:
    def __init__(self, path, seed, seconds, tilt_deg=0, fps=10, size_px=(640, 360), water=None, **pond):
        self.camera = Camera("pole", *size_px, tilt_deg=tilt_deg, forward_m=0, starboard_m=0)
        self.trip = Trip(Scenario(seed, replace(POND, **pond), water=water))
        self.times_s = (np.arange(round(seconds * fps)) / fps).tolist()
        shake_rad = np.radians(0.2 if path == "still" else 2)

        def at(time_s):
            heading, roll, pitch = shake_rad * np.sin(np.array([0.7, 2.1, 1.7]) * time_s + seed)
            place_m = np.add((4, 3), PATHS_M[path](time_s))
            return TrueBoatState(place_m, np.zeros(2), 3 * heading, roll, pitch, 0.0)

        self.trip.boat = SimpleNamespace(at=at)

    def frames(self):
        renderer = Renderer(self.trip)
        return ((time_s, renderer.frame(self.camera, time_s)) for time_s in self.times_s)

    def boxes(self, time_s):
        return true_boxes(self.trip.view(self.camera, time_s), time_s)

    def true_crabs(self):
        """Those that two frames showed with their middle and at 7% of the width or more, and all that ever showed."""
        centred, shown = Counter(), set()
        for time_s in self.times_s:
            boxes, crabs = self.boxes(time_s)
            view = self.trip.view(self.camera, time_s)
            shown.update(crabs.tolist())
            large = boxes[:, 2] - boxes[:, 0] >= 0.07 * self.camera.width_px
            centred.update(crabs[large & view.holds(view.project(self.trip.pond.crabs_m(time_s)[crabs]))].tolist())
        return {crab for crab, frames in centred.items() if frames > 1}, shown
