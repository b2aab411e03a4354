"""A boat that runs lanes, turns, stops, backs, yaws, rolls and heaves, or is carried."""

from dataclasses import dataclass

import numpy as np

from pondsim.noise import RandomField

_STEP_S = 0.02
_BANK_MARGIN_M = 1.8
_SPEED_LAG_S = 0.8
_WAVE_PERIOD_S = 0.8


@dataclass(frozen=True)
class BoatSettings:
    """The settings of a simulated boat's route and motion."""

    speed_m_s: float = 1.0
    lane_spacing_m: float = 4.5
    second_pass: bool = False
    stops: int = 1
    stop_s: float = 5.0
    roll_deg: float = 2.0
    """The deviation of roll. Pitch and yaw have half of it."""
    list_deg: float = 0.0
    """A steady roll, with starboard down."""
    trim_deg: float = 0.0
    """A steady pitch, with the bow up."""
    heave_m: float = 0.0
    """The deviation of its rise and fall on small waves."""
    astern_s: tuple[float, float] = (0.0, 0.0)
    """From when until when it backs along its route."""
    carried_s: tuple[float, float] = (0.0, 0.0)
    """From when until when someone walks along its route with it."""
    cadence_hz: float = 1.8
    bounce_m: float = 0.02
    """How far each of that walker's steps takes it above and below its mean."""


@dataclass(frozen=True)
class TrueBoatState:
    """The boat's true place, velocity and attitude at one moment."""

    antenna_m: np.ndarray
    velocity_m_s: np.ndarray
    heading_rad: float
    """Clockwise from north."""
    roll_rad: float
    pitch_rad: float
    distance_m: float
    """Travelled, ahead or astern."""
    rise_m: float = 0.0


class Boat:
    """A simulated boat, whose whole motion is worked out in advance from a seed."""

    def __init__(self, settings: BoatSettings, pond_size_m: np.ndarray, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        self.settings = settings
        route_m = route(settings, pond_size_m)
        steps = np.diff(route_m, axis=0)
        along_m = np.concatenate([[0], np.cumsum(np.hypot(*steps.T))])
        distance_m = _drive(settings, along_m[-1], rng)
        self._times_s = np.arange(len(distance_m)) * _STEP_S
        self.duration_s = float(self._times_s[-1])
        east_m, north_m = (np.interp(distance_m, along_m, axis) for axis in route_m.T)
        course = np.unwrap(np.arctan2(*np.gradient(route_m, axis=0).T))
        sway = np.radians(settings.roll_deg)
        backed_m = np.cumsum(np.maximum(-np.diff(distance_m, prepend=distance_m[0]), 0))
        self._channels = [
            east_m,
            north_m,
            np.gradient(east_m, _STEP_S),
            np.gradient(north_m, _STEP_S),
            np.interp(distance_m, along_m, course) + sway / 2 * RandomField(rng, 5.0)(self._times_s),
            sway * RandomField(rng, 1.6)(self._times_s) + np.radians(settings.list_deg),
            sway / 2 * RandomField(rng, 1.6)(self._times_s) + np.radians(settings.trim_deg),
            distance_m - distance_m[0] + 2 * backed_m,
            _rise_m(settings, self._times_s, rng),
        ]

    def at(self, time_s: float) -> TrueBoatState:
        values = [float(np.interp(time_s, self._times_s, channel)) for channel in self._channels]
        return TrueBoatState(np.array(values[:2]), np.array(values[2:4]), *values[4:])


def route(settings: BoatSettings, pond_size_m: np.ndarray) -> np.ndarray:
    """Return the points of a route of north-south lanes, joined by half circles."""
    radius_m = settings.lane_spacing_m / 2
    count = max(1, int((pond_size_m[0] - 2 * _BANK_MARGIN_M) / settings.lane_spacing_m) + 1)
    lanes_m = (pond_size_m[0] / 2 + (np.arange(count) - (count - 1) / 2) * settings.lane_spacing_m).tolist()
    if settings.second_pass:
        lanes_m += lanes_m[-2::-1]
    ends_m = [_BANK_MARGIN_M + radius_m, pond_size_m[1] - _BANK_MARGIN_M - radius_m]
    pieces = []
    turn = np.linspace(0, np.pi, 200)[1:-1]
    for index, east_m in enumerate(lanes_m):
        north_m = np.linspace(ends_m[0], ends_m[1], 2000)
        pieces.append(np.column_stack([np.full_like(north_m, east_m), north_m]))
        if index + 1 < len(lanes_m):
            across_m = (lanes_m[index + 1] - east_m) / 2
            ahead_m = np.copysign(radius_m, ends_m[1] - ends_m[0])
            arc = [east_m + across_m * (1 - np.cos(turn)), ends_m[1] + ahead_m * np.sin(turn)]
            pieces.append(np.column_stack(arc))
        ends_m.reverse()
    return np.vstack(pieces)


def _drive(settings: BoatSettings, length_m: float, rng: np.random.Generator) -> np.ndarray:
    """The distance along the route at each time step."""
    stops_m = sorted(rng.uniform(0.1, 0.9, settings.stops) * length_m)
    phase = rng.uniform(0, 2 * np.pi)
    distances_m = [0.0]
    speed_m_s = settings.speed_m_s
    resume_s = 0.0
    if settings.astern_s[0] <= 0 < settings.astern_s[1]:  # it starts far enough along to have room to back
        distances_m = [1.1 * speed_m_s * (settings.astern_s[1] + _SPEED_LAG_S)]
        speed_m_s = -speed_m_s
    while distances_m[-1] < length_m:
        time_s = len(distances_m) * _STEP_S
        if stops_m and distances_m[-1] >= stops_m[0]:
            resume_s = time_s + 2 * _SPEED_LAG_S + settings.stop_s
            stops_m.pop(0)
        wanted_m_s = 0.0 if time_s < resume_s else settings.speed_m_s * (1 + 0.06 * np.sin(time_s / 3 + phase))
        if settings.astern_s[0] <= time_s < settings.astern_s[1]:
            wanted_m_s = -wanted_m_s
        speed_m_s += (wanted_m_s - speed_m_s) * _STEP_S / _SPEED_LAG_S
        distances_m.append(distances_m[-1] + speed_m_s * _STEP_S)
    return np.array(distances_m)


def _rise_m(settings: BoatSettings, times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By waves, or by a walker whose steps vary a little in pace and height."""
    afloat_m = settings.heave_m * RandomField(rng, _WAVE_PERIOD_S)(times_s)
    start_s, end_s = settings.carried_s
    if end_s <= start_s:
        return afloat_m
    phases = 2 * np.pi * settings.cadence_hz * _STEP_S * np.cumsum(1 + 0.04 * RandomField(rng, 3.0)(times_s))
    steps_m = (
        settings.bounce_m * (1 + 0.15 * RandomField(rng, 2.0)(times_s)) * (np.sin(phases) + 0.15 * np.sin(2 * phases))
    )
    return np.where((start_s <= times_s) & (times_s < end_s), steps_m, afloat_m)
