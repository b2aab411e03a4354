"""One trip: a pond, a boat, its cameras and its receiver, all from one seed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone

import numpy as np

from pondsim import receiver
from pondsim.boat import Boat, BoatSettings
from pondsim.camera import Camera, CameraView
from pondsim.receiver import Receiver
from pondsim.water import Water
from pondsim.world import PondSettings, SimulatedPond

_FIRST_NIGHT_UTC_S = datetime(2026, 6, 1, 13, tzinfo=timezone.utc).timestamp()


@dataclass(frozen=True)
class Scenario:
    """The seed and the settings that decide a simulated trip."""

    seed: int = 0
    pond: PondSettings = field(default_factory=PondSettings)
    boat: BoatSettings = field(default_factory=BoatSettings)
    cameras: tuple[Camera, ...] = (Camera(),)
    receiver: Receiver = field(default_factory=Receiver)
    water: Water | None = None
    """Drawn from the seed unless given."""
    fps: float = 10.0
    max_duration_s: float = float("inf")


def usual_water(seed: int) -> Water:
    return Water.random(np.random.default_rng([seed, 3]))


class Trip:
    """A simulated trip: the pond, the boat and the water that a scenario gives."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.pond = SimulatedPond(scenario.pond, scenario.seed)
        self.boat = Boat(scenario.boat, self.pond.size_m, scenario.seed)
        self.water = scenario.water or usual_water(scenario.seed)
        # Trips of different seeds are hours apart, so that they can share a store.
        self.start_utc_s = _FIRST_NIGHT_UTC_S + 3600.0 * (scenario.seed % 2400)
        self.duration_s = min(self.boat.duration_s, scenario.max_duration_s)
        self.frame_times_s: list[float] = (np.arange(int(self.duration_s * scenario.fps)) / scenario.fps).tolist()

    def view(self, camera: Camera, time_s: float) -> CameraView:
        return CameraView(camera, self.boat.at(time_s), self.pond)

    def nmea(self) -> Iterator[bytes]:
        for time_s, burst in receiver.epochs(self.scenario.receiver, self.boat, self.pond, self.start_utc_s):
            yield burst
            if time_s >= self.duration_s:
                return
