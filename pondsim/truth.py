"""What a perfect detector and a perfect counter would report. Nothing here renders a picture."""

from dataclasses import dataclass

import numpy as np

from pondsim.camera import Camera, CameraView
from pondsim.trip import Trip

_LEAST_SHOWN = 0.25
_PROBE_SPACING_M = 0.05
_NEW_PASS_AFTER_M = 3.0


def true_boxes(view: CameraView, time_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The xyxy boxes of the crabs in view, legs included and cut at the picture's edge, and which crabs."""
    pond = view.pond
    crabs_m = pond.crabs_m(time_s)
    boxes = []
    shown = []
    for index in view.near(crabs_m).tolist():
        joints = pond.skeletons[pond.shapes[index]].reshape(-1, 2)
        pixels = view.place(joints, crabs_m[index], pond.shell_widths_m[index], pond.facings_rad[index])
        whole = np.array([pixels.min(axis=0), pixels.max(axis=0)])
        cut = np.clip(whole, 0, view.size_px)
        in_picture = np.ptp(cut, axis=0).prod() / np.ptp(whole, axis=0).prod()
        if in_picture >= _LEAST_SHOWN and not view.hidden(whole.mean(axis=0)):
            boxes.append(cut.ravel())
            shown.append(index)
    return np.array(boxes).reshape(-1, 4), np.array(shown, int)


@dataclass(frozen=True)
class TrueCount:
    """The true sightings and area of one camera's trip.

    A crab is sighted when its centre shows in the picture, once per pass.
    """

    crabs: np.ndarray
    times_s: np.ndarray
    places_m: np.ndarray
    area_m2: float


def true_count(
    trip: Trip, camera: Camera, skip_s: list[tuple[float, float]] | None = None, top_px: float = 0.0
) -> TrueCount:
    """Count the crabs, and measure the area by counting a dense scatter of probes in the same way.

    Frames within the `skip_s` intervals are left out, and so is the picture above `top_px`.
    """
    pond = trip.pond
    shape = np.ceil(pond.size_m / _PROBE_SPACING_M).astype(int)
    cells = np.moveaxis(np.indices(shape), 0, -1)
    probes_m = (cells + np.random.default_rng(0).random(cells.shape)) * _PROBE_SPACING_M
    # How far the boat had come when each was last in view.
    probe_seen_m = np.full(shape, -np.inf)
    crab_seen_m = np.full(len(pond.shapes), -np.inf)
    sightings: list[tuple[float, ...]] = []
    probe_count = 0
    last_m = -np.inf

    for time_s in trip.frame_times_s:
        state = trip.boat.at(time_s)
        if state.distance_m - last_m < 0.02 or any(start <= time_s <= end for start, end in skip_s or []):
            continue
        last_m = state.distance_m
        view = CameraView(camera, state, pond)

        low, high = (np.clip(corner / _PROBE_SPACING_M, 0, shape).astype(int) for corner in view.bounds_m(0.1))
        window = np.s_[low[0] : high[0], low[1] : high[1]]
        visible = _visible(view, probes_m[window], top_px)
        probe_count += int((visible & (last_m - probe_seen_m[window] > _NEW_PASS_AFTER_M)).sum())
        probe_seen_m[window][visible] = last_m

        crabs_m = pond.crabs_m(time_s)
        near = view.near(crabs_m)
        for index in near[_visible(view, crabs_m[near], top_px)]:
            if last_m - crab_seen_m[index] > _NEW_PASS_AFTER_M:
                sightings.append((index, time_s, *crabs_m[index]))
            crab_seen_m[index] = last_m

    table = np.array(sightings).reshape(-1, 4)
    return TrueCount(table[:, 0].astype(int), table[:, 1], table[:, 2:], probe_count * _PROBE_SPACING_M**2)


def _visible(view: CameraView, points_m: np.ndarray, top_px: float) -> np.ndarray:
    pixels = view.project(points_m)
    return view.holds(pixels) & (pixels[..., 1] >= top_px) & ~view.hidden(pixels)
