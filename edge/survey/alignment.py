"""Laying a camera's path on a track, to find the time at which the one began on the other's clock.

The pictures give the path's shape, but not its size or its north. So each chord of the track is compared with the
camera's chord over the same time, once that is turned and scaled to suit the chords round it. A straight run at a
steady speed then fits anywhere, and a turn or a stop only at its own time.
"""

import cmath
import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.count.height import MAX_HEIGHT_M, MIN_HEIGHT_M
from edge.survey.picture_path import PicturePath
from edge.survey.track_path import TrackPath, chord_noise_m, surprises_m

_NORTH_WINDOW_S = 5.0
_SCALE_WINDOW_S = 7.0
"""Either side of a chord. A sloping bottom makes the picture's north drift, and changes its scale."""
_HEIGHT_RANGE = 4.0
"""The mean height is sought within this factor of the setting."""
_DEPTH_RANGE = 1.6
"""And the height at any one place within this factor of the mean."""
_PICTURE_NOISES_M = (0.05, 0.09)
_NOISE_SHARE = 0.04
"""Of a chord, for what the model leaves out."""
_STEADY_COST = 1.0
"""A chord that surprises by less than this is only steady travel. One that fits well costs about half of it."""
_EVENT_COST = 1.8
_MIN_CHORDS = 6
"""Fewer can be turned and scaled to fit nearly anything."""
_GOOD_COST = 1.1
"""The most that the chords of a match may cost on average."""
_WILD_COSTS = (1.8, 3.8)
_MAX_WILD = 6.0
"""More than a receiver's jump, which spoils two chords."""
MIN_EVIDENCE = 7.0
"""About half of one turn or stop, as a plain receiver shows it."""
_RIVAL_EVIDENCE_SHARE = 0.6
_YAW_TOLERANCE_DEG = 30.0
_FINE_REACH_S = 0.5
_CHUNK_CHORDS = 100_000


@dataclass(frozen=True)
class Fits:
    """How well a camera's path fits a track, for each of a series of starts.

    A chord's cost is log(1 + (error / noise)²), so that a few wild ones decide nothing.
    """

    starts_s: np.ndarray
    chords: np.ndarray
    """How many the pictures cover."""
    weight: np.ndarray
    """The same, with a long one counting for more than one."""
    cost: np.ndarray
    score: np.ndarray
    """How much less those chords cost than they would with no pictures to foretell them."""
    evidence: np.ndarray
    """The part of the score that comes from turns and stops."""
    wild: np.ndarray
    """The cost of chords that do not fit at all, with a limit on each."""
    run_m: np.ndarray
    height_m: np.ndarray

    @property
    def best(self) -> int:
        return int(self.score.argmax())

    @property
    def mean_cost(self) -> np.ndarray:
        return np.asarray(self.cost / np.maximum(self.weight, 1e-9))

    @property
    def is_match(self) -> bool:
        """Whether the best start explains turns or stops, and the rest of the path too."""
        best = self.best
        # Long lanes fit anywhere, and would hide the turns that do not fit from the mean.
        fits = self.mean_cost[best] <= _GOOD_COST and self.wild[best] < _MAX_WILD + self.evidence[best] / 2
        return bool(fits and self.chords[best] >= _MIN_CHORDS and self.evidence[best] >= MIN_EVIDENCE)

    @property
    def is_clean(self) -> np.ndarray:
        """Whether each start leaves no turn or stop unexplained, in the pictures or in the track."""
        return np.asarray((self.weight > 0) & (self.mean_cost <= _GOOD_COST) & (self.wild < _MAX_WILD))

    def misfit(self, mean_cost: float) -> np.ndarray:
        """What each start costs beyond this rate, in units of the most that chance would explain."""
        return np.asarray((self.cost - self.weight * mean_cost) / (3.5 + 0.35 * np.sqrt(self.weight)))

    def rivals(self) -> list[int]:
        """The peak of each run of starts that fits about as well as the best, which comes first."""
        enough = _RIVAL_EVIDENCE_SHARE * self.evidence[self.best]
        plausible = np.flatnonzero((self.misfit(self.mean_cost[self.best]) < 1) & (self.evidence >= enough))
        runs = np.split(plausible, np.flatnonzero(np.diff(self.starts_s[plausible]) > 3) + 1)
        peaks = [int(run[self.score[run].argmax()]) for run in runs if len(run)]
        return sorted(peaks, key=lambda index: -self.score[index])


class Aligner:
    """A comparer of one camera's path with one track."""

    def __init__(
        self, paths: Sequence[PicturePath], track: TrackPath, camera: CameraSettings, scale: float = 1.0
    ) -> None:
        """`scale` is the real seconds that pass in one second of the pictures' own time."""
        self.scale = scale
        self._track = track
        self._span_s = float(np.median(track.spans_s)) if len(track.chords_m) else 1.0
        scaled = (PicturePath(path.times_s * scale, path.places, path.turns_rad) for path in paths)
        self._paths = [path for path in scaled if np.ptp(path.times_s) > 3 * self._span_s and len(track.chords_m)]
        self._bow = _bow(paths, camera)
        self._offset_m = complex(camera.starboard_m, camera.forward_m) * self._bow
        self._lowest_m = max(MIN_HEIGHT_M, camera.height_m / _HEIGHT_RANGE)
        self._highest_m = min(MAX_HEIGHT_M, camera.height_m * _HEIGHT_RANGE)
        self._weights = np.sqrt(track.spans_s)
        noise_m2 = track.noise_m**2 + self._picture_noise_m(camera.height_m) ** 2
        self._variances_m2 = noise_m2 + (_NOISE_SHARE * np.abs(track.chords_m)) ** 2
        surprises = surprises_m(track.chords_m, track.spans_s) ** 2 / self._variances_m2
        self._blind_costs = np.maximum(np.log1p(surprises), _STEADY_COST)

    def _picture_noise_m(self, height_m: float) -> float:
        """Rolling shakes the picture, and its turn is levered by the camera's distance from the antenna."""
        chords_m = [np.empty(0)]
        for path in self._paths:
            antenna_m = height_m * path.places - self._offset_m * np.exp(1j * path.turns_rad)
            chords_m.append(np.diff(np.interp(np.arange(*path.times_s[[0, -1]]), path.times_s, antenna_m)))
        joined_m = np.concatenate(chords_m)
        return float(np.clip(chord_noise_m(joined_m, np.ones(len(joined_m))), *_PICTURE_NOISES_M))

    @property
    def has_paths(self) -> bool:
        return bool(self._paths)

    @property
    def most_weight(self) -> float:
        """What `Fits.weight` would be if the shorter of the two paths lay wholly within the other."""
        followed_s = sum(np.ptp(path.times_s) - self._span_s for path in self._paths)
        return float(min(followed_s / math.sqrt(self._span_s), self._weights.sum()))

    def remounted(self, fits: Fits) -> "Aligner | None":
        """The same with the camera further forward or aft than its settings say, if that fits far better.

        Such a camera goes round each turn early or late, which would otherwise pass for a wrong start.
        """
        starts_s = fits.starts_s[fits.best] + np.arange(-6, 6, 0.2)
        tried = []
        for forward_m in np.arange(-3, 3.1, 0.5):
            other = copy.copy(self)
            other._offset_m += 1j * forward_m * self._bow
            tried.append((other.fits(starts_s), other))
        found, other = max(tried, key=lambda each: each[0].score.max())
        return other if found.is_match and fits.misfit(found.mean_cost[found.best])[fits.best] > 1 else None

    def search(self, progress: Progress = silent) -> Fits:
        """Try every start at which the two paths share some time."""
        step_s = 0.4
        firsts = np.ceil((self._track.starts_s - self._paths[-1].times_s[-1]) / step_s)
        lasts = np.ceil((self._track.ends_s - self._paths[0].times_s[0]) / step_s)
        # A log may hold several days' trips, with nothing between them.
        breaks = np.flatnonzero(firsts[1:] > lasts[:-1])
        runs = zip(firsts[np.r_[0, breaks + 1]], lasts[np.r_[breaks, -1]], strict=True)
        return self.fits(step_s * np.concatenate([np.arange(first, last) for first, last in runs]), progress)

    def refine(self, start_s: float) -> tuple[float, float]:
        """The start at the peak that is near this one, and its standard error."""
        fits = self.fits(start_s + np.arange(-1.5, 1.51, 0.05))
        # By the mean cost, since chords come and go at the ends of the pictures.
        costs = np.where(fits.weight > 0, fits.mean_cost, _WILD_COSTS[1]) * fits.weight.max()
        start_s, error_s = _expected(fits.starts_s, costs)
        if error_s > _FINE_REACH_S / 2:
            return start_s, error_s
        starts_s = start_s + np.linspace(-_FINE_REACH_S, _FINE_REACH_S, 41)
        return _expected(starts_s, Fits(starts_s, *self._totals(starts_s, fine=True)).cost)

    def fits(self, starts_s: np.ndarray, progress: Progress = silent) -> Fits:
        chords = sum(np.ptp(path.times_s) for path in self._paths) / self._span_s
        parts = np.array_split(starts_s, min(len(starts_s), 1 + int(len(starts_s) * chords / _CHUNK_CHORDS)))
        totals = []
        for done, part in enumerate(parts):
            progress(tr("Matching the track"), done / len(parts))
            totals.append(self._totals(part))
        return Fits(starts_s, *np.concatenate(totals, axis=1))

    def _totals(self, starts_s: np.ndarray, fine: bool = False) -> np.ndarray:
        """With `fine`, the starts are close together, and are all judged on the same chords."""
        paired = [self._pair(path, starts_s, fine) for path in self._paths]
        run_m = sum(np.abs(chords_m).sum(axis=1) for _, _, chords_m, _, _ in paired)
        # The antenna's chords need the height, for the camera's swing round it. The camera's own give a first guess.
        height_m = np.full(len(starts_s), np.inf)
        for _ in range(2):
            seen = [shifts - swings_m / height_m[:, None] for _, _, _, shifts, swings_m in paired]
            run = sum(np.abs(each).sum(axis=1) for each in seen)
            height_m = np.clip(run_m / np.maximum(run, 1e-9), self._lowest_m, self._highest_m)

        totals = np.zeros((6, len(starts_s)))
        for indices, covered, chords_m, shifts, swings_m in paired:
            errors_m = self._errors_m(chords_m, shifts * height_m[:, None], swings_m)
            if fine and self._span_s < 1.5:  # a roll's error comes back within a second or two
                errors_m = (_window_sums(errors_m, 1) + errors_m) / 2
            costs = np.log1p(np.abs(errors_m) ** 2 / self._variances_m2[indices])
            weights = covered * self._weights[indices]
            blind = self._blind_costs[indices]
            gains = weights * (blind - costs)
            wild = covered * (np.clip(costs, *_WILD_COSTS) - _WILD_COSTS[0]) * self._weights[indices]
            terms = (covered, weights, weights * costs, gains, gains * (blind > _EVENT_COST), wild)
            totals += [term.sum(axis=1) for term in terms]
        return np.vstack([totals, run_m, height_m])

    def _pair(self, path: PicturePath, starts_s: np.ndarray, fine: bool) -> tuple[np.ndarray, ...]:
        """A row for each start: the track's chords during the path, and the camera's shift and swing over each."""
        track = self._track
        firsts = np.searchsorted(track.starts_s, starts_s + path.times_s[0] - 1e-3)
        ends = np.searchsorted(track.ends_s, starts_s + path.times_s[-1] + 1e-3)
        if fine:
            firsts[:] = firsts.max()
            ends[:] = ends.min()
        indices = firsts[:, None] + np.arange(max(1, (ends - firsts).max()))
        covered = indices < ends[:, None]
        indices = np.minimum(indices, len(track.chords_m) - 1)
        from_s = track.starts_s[indices] - starts_s[:, None]
        to_s = track.ends_s[indices] - starts_s[:, None]

        def change(values: np.ndarray) -> np.ndarray:
            return np.asarray(
                covered * (np.interp(to_s, path.times_s, values) - np.interp(from_s, path.times_s, values))
            )

        swings_m = change(self._offset_m * np.exp(1j * path.turns_rad))
        return indices, covered, covered * track.chords_m[indices], change(path.places), swings_m

    def _errors_m(self, chords_m: np.ndarray, shifts_m: np.ndarray, swings_m: np.ndarray) -> np.ndarray:
        north_reach = max(1, round(_NORTH_WINDOW_S / self._span_s))
        scale_reach = max(1, round(_SCALE_WINDOW_S / self._span_s))
        powers = _window_sums(np.abs(shifts_m) ** 2, scale_reach) + 1e-9
        seen_m = shifts_m - swings_m
        for _ in range(2):
            north = _window_sums(chords_m * seen_m.conj(), north_reach) + 1e-9
            turned_m = chords_m * north.conj() / np.abs(north)
            scales = _window_sums(((turned_m + swings_m) * shifts_m.conj()).real, scale_reach) / powers
            seen_m = np.clip(scales, 1 / _DEPTH_RANGE, _DEPTH_RANGE) * shifts_m - swings_m
        return np.asarray(turned_m - seen_m)


def _expected(starts_s: np.ndarray, costs: np.ndarray) -> tuple[float, float]:
    """The mean and the deviation of the starts, each weighed by its likelihood."""
    likelihoods = np.exp(2 * (costs.min() - costs))
    offsets_s = starts_s - starts_s[0]
    mean_s = np.average(offsets_s, weights=likelihoods)
    return float(starts_s[0] + mean_s), math.sqrt(np.average((offsets_s - mean_s) ** 2, weights=likelihoods))


def _window_sums(rows: np.ndarray, reach: int) -> np.ndarray:
    sums = np.cumsum(np.pad(rows, ((0, 0), (reach + 1, reach))), axis=1)
    return np.asarray(sums[:, 2 * reach + 1 :] - sums[:, : -2 * reach - 1])


def _bow(paths: Sequence[PicturePath], camera: CameraSettings) -> complex:
    """What turns the boat's axes into the camera's: the setting, unless the boat mostly goes another way."""
    setting = cmath.exp(1j * math.radians(camera.yaw_deg))
    ahead = sum(complex(np.diff(path.places) @ np.exp(-1j * path.turns_rad[1:])) for path in paths) / 1j
    return ahead / abs(ahead) if abs(cmath.phase(ahead / setting)) > math.radians(_YAW_TOLERANCE_DEG) else setting
