"""A GNSS receiver, compass and echo sounder that speak NMEA 0183."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import xor

import numpy as np

from crabcore.times import utc_datetime
from pondsim.boat import Boat
from pondsim.noise import RandomField
from pondsim.world import SimulatedPond

_KNOT_M_S = 1852 / 3600
TRANSDUCER_ABOVE_CAMERAS_M = 0.15


@dataclass(frozen=True)
class Receiver:
    """The settings of a simulated GNSS receiver, with its errors and its other instruments."""

    rate_hz: float = 1.0
    drift_m: float = 1.2
    """The deviation of the slowly drifting error, on each axis."""
    jitter_m: float = 0.05
    velocity_error_m_s: float = 0.03
    quality: int = 1
    dropouts: int = 1
    dropout_s: float = 4.0
    compass: bool = False
    sounder: bool = False


RTK = Receiver(rate_hz=5.0, drift_m=0.01, jitter_m=0.008, quality=4, dropouts=0, compass=True)


def sentence(body: str) -> bytes:
    return f"${body}*{reduce(xor, body.encode(), 0):02X}\r\n".encode()


def _angle(degrees: float, digits: int, hemispheres: str) -> str:
    whole, micro_minutes = divmod(round(abs(degrees) * 60e6), 60_000_000)
    hemisphere = hemispheres[1] if degrees < 0 else hemispheres[0]
    return f"{whole:0{digits}d}{micro_minutes / 1e6:09.6f},{hemisphere}"


def epochs(receiver: Receiver, boat: Boat, pond: SimulatedPond, start_utc_s: float) -> Iterator[tuple[float, bytes]]:
    """Each burst of sentences, with its time from the start of the trip."""
    rng = np.random.default_rng([pond.seed, 2])
    drift = [RandomField(rng, 200.0), RandomField(rng, 200.0)]
    dropouts_s = rng.uniform(0.15, 0.85, receiver.dropouts) * boat.duration_s
    for time_s in np.arange(0, boat.duration_s + 1 / receiver.rate_hz, 1 / receiver.rate_hz).tolist():
        moment = utc_datetime(start_utc_s + time_s)
        state = boat.at(time_s)
        clock = f"{moment:%H%M%S.%f}"[:-3]
        date = f"{moment:%d%m%y}"
        if ((dropouts_s <= time_s) & (time_s < dropouts_s + receiver.dropout_s)).any():
            bodies = [f"GNRMC,{clock},V,,,,,,,{date},,,N", f"GNGGA,{clock},,,,,0,00,99.9,,,,,,"]
        else:
            error_m = receiver.drift_m * np.array([axis(time_s) for axis in drift])
            lat, lon = pond.lat_lon(rng.normal(state.antenna_m + error_m, receiver.jitter_m))
            place = f"{_angle(lat, 2, 'NS')},{_angle(lon, 3, 'EW')}"
            east, north = rng.normal(state.velocity_m_s, receiver.velocity_error_m_s)
            motion = f"{np.hypot(east, north) / _KNOT_M_S:.3f},{np.degrees(np.arctan2(east, north)) % 360:.2f}"
            bodies = [
                f"GNRMC,{clock},A,{place},{motion},{date},,,{'R' if receiver.quality == 4 else 'A'}",
                f"GNGGA,{clock},{place},{receiver.quality},14,0.8,4.2,M,6.1,M,,",
            ]
        if receiver.compass:
            bodies.append(f"GNHDT,{rng.normal(np.degrees(state.heading_rad), 0.4) % 360:.2f},T")
        if receiver.sounder:
            depth_m = rng.normal(pond.height_m(state.antenna_m) + TRANSDUCER_ABOVE_CAMERAS_M, 0.02)
            bodies.append(f"SDDPT,{depth_m:.2f},0.10,")
        yield time_s, b"".join(map(sentence, bodies))
