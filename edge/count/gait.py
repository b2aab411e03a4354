"""Telling a boat that is being carried from one that floats, by the bounce of a walker's steps."""

from collections import deque

import numpy as np

_FREQUENCIES_HZ = np.arange(10, 27) / 10
_LEAST_CADENCE_HZ = 1.45
"""The slower frequencies are fitted too, so that a wave is not taken for the cadence nearest to it."""
_LEAST_BOUNCE_M = 0.012
"""Either way from the mean. At 2 Hz that is a fifth of gravity, which small waves do not give a hull."""
_LEAST_SHARE = 0.65
"""Of the vertical speed's variance, at one cadence. Steps are regular, and waves and noise are not."""
_WINDOW_S = 2.0
_CHECK_EVERY_S = 0.25
_LONGEST_SPAN_S = 0.21
"""With frames further apart, a slow swell could pass for steps."""
_AFLOAT_AFTER_S = 2.0
"""Of travel with no steps, so that a stumble or a change of pace does not end it."""


class GaitDetector:
    """A test for one strong, steady frequency in the camera's rise and fall."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float, float]] = deque()
        """The middle, the span and the vertical speed of each step from frame to frame."""
        self._window_s = 0.0
        self._unchecked_s = 0.0
        self._carried_for_s = 0.0

    @property
    def carried(self) -> bool:
        return self._carried_for_s > 0

    def travel(self, time_s: float, span_s: float, rise_m: float) -> None:
        """Only for a boat under way, so that one whose bearers stop for a rest stays carried."""
        self._carried_for_s -= span_s
        if not 0 < span_s <= _LONGEST_SPAN_S:
            return
        self._samples.append((time_s - span_s / 2, span_s, rise_m / span_s))
        self._window_s += span_s
        while self._window_s - self._samples[0][1] >= _WINDOW_S:
            self._window_s -= self._samples.popleft()[1]
        self._unchecked_s += span_s
        if self._window_s >= _WINDOW_S and self._unchecked_s >= _CHECK_EVERY_S:
            self._unchecked_s = 0.0
            if self._shows_steps():
                self._carried_for_s = _AFLOAT_AFTER_S

    def _shows_steps(self) -> bool:
        times_s, spans_s, speeds_m_s = np.array(self._samples).T
        speeds_m_s = speeds_m_s - speeds_m_s.mean()  # a wrong tilt gives a steady rise
        # What a bounce of 1 m would show, averaged over each span.
        gains = 2 * np.sin(np.pi * np.outer(_FREQUENCIES_HZ, spans_s)) / spans_s
        waves = gains * np.exp(2j * np.pi * np.outer(_FREQUENCIES_HZ, times_s - times_s[0]))
        powers = (gains * gains).sum(axis=1) / 2
        bounces_m = np.abs(waves @ speeds_m_s) / powers
        explained = bounces_m**2 * powers
        best = explained.argmax()
        regular = explained[best] > _LEAST_SHARE * (speeds_m_s @ speeds_m_s)
        return bool(regular and _FREQUENCIES_HZ[best] > _LEAST_CADENCE_HZ and bounces_m[best] > _LEAST_BOUNCE_M)
