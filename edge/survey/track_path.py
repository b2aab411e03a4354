"""A boat's path from its receiver alone, as the chords between fixes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edge.nav.pose import MIN_SPEED_M_S, PoseTrack
from firmware_bridge.readings import Fix, Reading

_LONGEST_SPAN_S = 4
_MAX_NOISE_M = 0.6
"""In a small pond, sparse fixes have no steady part, and its turns would pass for noise."""
_MAX_NOISE_SHARE = 0.1
"""Of a chord. A noisy receiver or a slow boat needs longer ones."""
_LOWER_QUARTILE_SHARE = 0.54 * 2**0.5
"""The lower quartile of the difference between two chords, as a share of the noise of one."""


@dataclass(frozen=True)
class TrackPath:
    """A track as a series of chords, each of a second or more. Where the fix was lost, there is none."""

    starts_s: np.ndarray
    ends_s: np.ndarray
    chords_m: np.ndarray
    """East + i north."""
    noise_m: float
    """The error of one chord."""

    @classmethod
    def of(cls, readings: Iterable[Reading]) -> "TrackPath":
        steps = _steps(readings)
        starts_s, ends_s, chords_m = _joined(steps, 1)
        spans_s = ends_s - starts_s
        noise_m = min(chord_noise_m(chords_m, spans_s), _MAX_NOISE_M)
        speeds_m_s = np.abs(chords_m) / spans_s
        cruise_m_s = np.percentile(np.append(speeds_m_s[speeds_m_s >= MIN_SPEED_M_S], MIN_SPEED_M_S), 75)
        span_s = np.clip(np.ceil(noise_m / _MAX_NOISE_SHARE / cruise_m_s), 1, _LONGEST_SPAN_S)
        return cls(*_joined(steps, span_s), noise_m)

    @property
    def spans_s(self) -> np.ndarray:
        return np.asarray(self.ends_s - self.starts_s)


def surprises_m(chords_m: np.ndarray, spans_s: np.ndarray) -> np.ndarray:
    """How far each chord is from where the one before would have led. Turns, stops and noise make it large."""
    velocities_m_s = chords_m / spans_s
    return np.asarray(np.abs(np.diff(velocities_m_s, prepend=velocities_m_s[:1])) * spans_s)


def chord_noise_m(chords_m: np.ndarray, spans_s: np.ndarray) -> float:
    """The error of one chord, from the steadiest part of the travel."""
    moving = surprises_m(chords_m, spans_s)[np.abs(chords_m) >= MIN_SPEED_M_S * spans_s][1:]
    return float(np.percentile(moving, 25)) / _LOWER_QUARTILE_SHARE if len(moving) else 0.0


def _steps(readings: Iterable[Reading]) -> list[tuple[float, float, complex]]:
    """From each fix to the next, as the count would take them: by Doppler where there is one, and with no jumps."""
    poses = PoseTrack()
    steps = []
    before_s = None
    for reading in readings:
        poses.add(reading)
        if isinstance(reading, Fix) and (before_s is None or reading.time_s > before_s):
            after = poses.at(reading.time_s)
            if before_s is not None and after and (before := poses.at(before_s)):
                steps.append((before_s, reading.time_s, after.run_m - before.run_m))
            before_s = reading.time_s
    return steps


def _joined(steps: list[tuple[float, float, complex]], span_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    chords = []
    start_s = end_s = -np.inf
    chord_m = 0j
    for from_s, to_s, step_m in steps:
        if from_s != end_s or end_s - start_s > 0.9 * span_s:
            start_s = from_s
            chord_m = 0j
        end_s = to_s
        chord_m += step_m
        if end_s - start_s > 0.9 * span_s:
            chords.append((start_s, end_s, chord_m))
    table = np.array(chords, complex).reshape(-1, 3)
    return table[:, 0].real.copy(), table[:, 1].real.copy(), table[:, 2].copy()
