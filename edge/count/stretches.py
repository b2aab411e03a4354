"""Whole frames for the field check. Each is held until its bottom has been credited and its crabs counted."""

from collections import deque
from dataclasses import asdict, dataclass, replace

import numpy as np

from edge.camera.geometry import CameraGeometry, GroundMotion
from edge.count.coverage import CoverageGrid
from edge.count.observation import FrameObservation
from edge.count.pictures import frame_picture, frame_size_px
from edge.count.tracker import GroundTrack
from maps.check.stretch import Stretch
from maps.records import Picture

_GRID = (18, 32)
_BEHIND = 0.2
"""Of the picture. By then a crab that the frame's edge cut has been settled too."""
_LEAST_CREDITED = 0.1
_MOST_HELD = 16
_SAME_PASS_S = 2.0


@dataclass
class _HeldFrame:
    picture: Picture
    size_px: tuple[int, int]
    time_s: float
    camera: GroundMotion
    geometry: CameraGeometry
    areas: np.ndarray
    points: np.ndarray
    """The middles of its grid, on the coverage's fixed ground."""
    credited: np.ndarray

    def is_after(self, track: GroundTrack) -> bool:
        """Whether the track was last seen on an earlier pass than this frame's."""
        return track.seen_s < self.time_s - _SAME_PASS_S


class StretchSampler:
    """A sampler of whole frames for the field check, over one unbroken strip of bottom."""

    def __init__(self, geometry: CameraGeometry, coverage: CoverageGrid) -> None:
        self._geometry = geometry
        self._coverage = coverage
        left, top, right, bottom = geometry.zone_xyxy
        edges = np.meshgrid(np.linspace(left, right, _GRID[1] + 1), np.linspace(top, bottom, _GRID[0] + 1))
        self._grid = np.stack(edges, axis=-1)
        self._held: deque[_HeldFrame] = deque(maxlen=_MOST_HELD)
        self._settled: deque[_HeldFrame] = deque(maxlen=2)
        self._counted: deque[GroundTrack] = deque(maxlen=200)
        self._second: int | None = None

    def offer(self, observation: FrameObservation, geometry: CameraGeometry, second: int) -> None:
        """The first frame of each second is held, whatever it shows."""
        if second == self._second or not (picture := frame_picture(observation)):
            return
        self._second = second
        camera = self._coverage.camera
        corners = geometry.to_ground(self._grid)
        falling = corners[1:, 1:] - corners[:-1, :-1]
        rising = corners[:-1, 1:] - corners[1:, :-1]
        areas = np.abs((falling.conjugate() * rising).imag) / 2
        points = camera(corners[:-1, :-1] + falling / 2)
        self._held.append(
            _HeldFrame(
                picture,
                frame_size_px(observation),
                observation.time_s,
                camera,
                geometry,
                areas,
                points,
                np.zeros(_GRID, bool),
            )
        )

    def update(self, counted: list[GroundTrack], ended: bool = False) -> None:
        """After each step, with the crabs that it counted."""
        self._counted += counted
        for held in self._held:
            held.credited |= self._coverage.credited(held.points)  # as it goes, since the coverage soon forgets
        while self._held and (ended or self._is_behind(self._held[0])):
            if (held := self._held.popleft()).credited.mean() >= _LEAST_CREDITED:
                self._settled.append(held)
        while self._counted and self._is_past(self._counted[0]):  # each holds its crops, which are large
            self._counted.popleft()

    def take(self, height_m: float) -> Picture | None:
        """One for the effort row that is closing."""
        if not self._settled:
            return None
        held = self._settled.popleft()
        stretch = Stretch(
            self._crabs_on(held),
            (self._geometry.zone_xyxy * np.tile(held.size_px, 2)).round(1).tolist(),
            ["".join(row) for row in np.where(held.credited, "1", "0").tolist()],
            float(held.areas[held.credited].sum()) * height_m**2,
        )
        return replace(held.picture, counted=asdict(stretch))

    def _is_behind(self, held: _HeldFrame) -> bool:
        now = _in_picture(held.points[::2, ::2], self._coverage.camera, self._geometry)
        view_xyxy = self._geometry.view_xyxy
        return not ((view_xyxy[:2] - _BEHIND < now) & (now < view_xyxy[2:] + _BEHIND)).all(axis=-1).any()

    def _is_past(self, track: GroundTrack) -> bool:
        """Whether it can be on none of the frames that wait, and can be seen no more."""
        waiting = self._settled or self._held
        return bool(waiting) and waiting[0].is_after(track) and self._coverage.at(track.point) is None

    def _crabs_on(self, held: _HeldFrame) -> list[list[float]]:
        """Each with the frame's own box where it has one, and else with one from where the crab was counted."""
        own = [np.array(box) for box in held.picture.boxes_xyxy]
        boxes = []
        for track in self._counted:
            if held.is_after(track):
                continue
            rim = track.point + track.best.size / 2 * np.exp(1j * np.linspace(0, 2 * np.pi, 16))
            rim_px = _in_picture(rim, held.camera, held.geometry) * held.size_px
            box = np.concatenate([rim_px.min(axis=0), rim_px.max(axis=0)]).clip(0, np.tile(held.size_px, 2))
            if (box[2:] - box[:2]).min() < 0.1 * np.ptp(rim_px, axis=0).max():
                continue
            apart_px = [np.hypot(*(each - box).reshape(2, 2).mean(axis=0)) for each in own]
            if apart_px and min(apart_px) < 0.5 * np.ptp(rim_px, axis=0).max():
                box = own.pop(int(np.argmin(apart_px)))
            boxes.append(box.round(1).tolist())
        return boxes


def _in_picture(points: np.ndarray, camera: GroundMotion, geometry: CameraGeometry) -> np.ndarray:
    """From the fixed ground to shares of the width and height."""
    ground = (points - camera.shift) * np.exp(-1j * camera.turn_rad)
    to_picture = np.linalg.inv(geometry.picture_to_ground)
    rays = np.stack([ground.real, ground.imag, np.ones(ground.shape)], axis=-1) @ to_picture.T
    return np.asarray(rays[..., :2] / np.maximum(rays[..., 2:], 1e-3))
