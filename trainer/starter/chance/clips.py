"""Short videos with known crabs, in every kind of water: simulated ponds, and real crabs on real bottoms."""

import pickle
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from crabcore.files import write_bytes
from edge.camera.settings import CameraSettings
from edge.count.chance import USUAL_SPAN_M
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Reading
from maps.geo import LocalPlane
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import RTK
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.water import Water
from pondsim.world import PondSettings
from trainer.starter.chance import strips

FIRST_SEED = 3_000_000
_CODECS = ("mpeg4 -q:v 3", "libx264 -preset veryfast -crf 18", "libx264 -preset veryfast -crf 23", "mjpeg -q:v 2")


@dataclass(frozen=True)
class TruthClip:
    """A short video, with the true places of its crabs."""

    video: Path
    camera: CameraSettings
    start_s: float
    readings: list[Reading]
    corner: tuple[float, float]
    """The latitude and longitude from which `crabs_m` are measured."""
    crabs_m: np.ndarray
    """By frame and crab: east and north."""
    middles: np.ndarray
    """By frame and crab: its place in the picture, as shares of the width and height."""
    optical_depth: float | None = None
    """Straight down, where the water is simulated."""
    span_m: float = USUAL_SPAN_M
    """What a count should take the crabs' size to be at first. A strip's scale is made up, so it has its own."""

    @property
    def plane(self) -> LocalPlane:
        return LocalPlane(*self.corner)

    def save(self) -> "TruthClip":
        write_bytes(self.video.with_suffix(".truth"), pickle.dumps(self))
        return self


def saved_clip(video: Path) -> TruthClip | None:
    truth = video.with_suffix(".truth")
    return pickle.loads(truth.read_bytes()) if truth.exists() else None


def simulated_clip(seed: int, video: Path, most_optical_depth: float) -> TruthClip:
    rng = np.random.default_rng([seed, 17])
    trip = Trip(_scenario(seed, most_optical_depth, rng))
    camera = trip.scenario.cameras[0]
    renderer = Renderer(trip)
    times_s = trip.frame_times_s
    _encode_video(_degrade((renderer.frame(camera, time_s) for time_s in times_s), rng), video, trip.scenario.fps, rng)

    views = [trip.view(camera, time_s) for time_s in times_s]
    pond = trip.pond
    reader = NmeaReader()
    near = np.unique(np.concatenate([view.near(pond.crabs_m(0)) for view in views]))
    crabs_m = np.array([pond.crabs_m(time_s)[near] for time_s in times_s])
    height_m = float(np.mean(pond.settings.heights_m))
    mounting = {name: getattr(camera, name) for name in ("hfov_deg", "tilt_deg", "yaw_deg", "forward_m", "starboard_m")}
    return TruthClip(
        video,
        CameraSettings(name="port", height_m=height_m, **mounting),
        trip.start_utc_s,
        reader.feed(b"".join(trip.nmea())) + reader.flush(),
        (pond.settings.corner_lat, pond.settings.corner_lon),
        crabs_m,
        np.array([view.project(each_m) / view.size_px for view, each_m in zip(views, crabs_m, strict=True)]),
        trip.water.scattering_per_m * height_m,
    ).save()


def _scenario(seed: int, most_optical_depth: float, rng: np.random.Generator) -> Scenario:
    height_m = _log_uniform(0.22, 1.4, rng)
    tilt_deg = rng.choice([0, rng.uniform(10, 50), rng.uniform(40, 80)], p=[0.5, 0.25, 0.25])
    if tilt_deg > 55:
        height_m = _log_uniform(0.2, 0.7, rng)
    camera = Camera(hfov_deg=rng.uniform(60, 80), tilt_deg=tilt_deg, yaw_deg=rng.choice([0, 180]))
    water = Water.random(rng)
    if rng.random() < 0.8:
        optical_depth = rng.uniform(0.2, most_optical_depth) * np.cos(np.radians(min(tilt_deg, 60)))
        water = replace(water, scattering_per_m=min(optical_depth / height_m, 10))
    if rng.random() < 0.35:
        water = replace(water, lamps=2, beam_width=rng.uniform(0.3, 0.7), ambient=rng.uniform(0.02, 0.25))
    if rng.random() < 0.4:
        water = replace(water, particles=int(rng.integers(10, 120)))
    grown = 1.0 if rng.random() < 0.75 else rng.uniform(0.35, 1)
    pond = PondSettings(
        heights_m=(0.95 * height_m, 1.05 * height_m),
        crabs_per_m2=float(np.clip(2.8 / height_m, 2, 10)),
        clustered_share=0,
        shell_widths_m=(0.04 * grown, 0.075 * grown),
        weed_share=0,
        litter_per_m2=rng.choice([12, rng.uniform(0, 40)]),
    )
    speed_m_s = float(np.clip(height_m * rng.uniform(0.8, 1.8), 0.3, 1.5))
    fps = rng.choice([5, 10]) if speed_m_s < 1.3 * height_m else 10
    frames = 70 if height_m > 0.5 else 120
    return Scenario(seed, pond, BoatSettings(speed_m_s, stops=0), (camera,), RTK, water, float(fps), frames / fps)


def real_clip(
    seed: int, video: Path, scenes: list[list[np.ndarray]], bottoms: list[list[Path]], least_passed: float
) -> TruthClip:
    """Film real crabs on a strip of real bottoms.

    Each list of `bottoms` is one kind. The veil lets `least_passed` of the contrast through, or more.
    """
    rng = np.random.default_rng([seed, 17])
    width_share = _log_uniform(0.045, 0.45, rng)
    strip = strips.laid_strip(scenes, bottoms[seed % len(bottoms)], width_share, 24, seed)
    strip = replace(strip, step_px=int(rng.uniform(32, 90)))
    frames = strip.frames(rng, min(_log_uniform(least_passed, 1.3, rng), 1), rng.uniform(0.3, 2.8))
    _encode_video(_degrade(frames, rng), video, strips.FPS, rng)
    middles_px = (strip.crabs_xyxy[:, :2] + strip.crabs_xyxy[:, 2:]) / 2
    return TruthClip(
        video,
        strips.CAMERA,
        strips.START_S,
        list(strip.fixes()),
        strips.PLANE.lat_lon(0, 0),
        np.array([strip.crabs_m] * len(strip.tops_px)),
        np.array([(middles_px - [0, top_px]) / [strips.WIDTH_PX, strips.HEIGHT_PX] for top_px in strip.tops_px]),
        span_m=width_share * strips.WIDTH_PX * strips.PIXEL_M,
    ).save()


def _degrade(frames: Iterable[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Some clips are dark, burnt out or out of focus."""
    gain = rng.choice([1, _log_uniform(0.02, 0.5, rng), rng.uniform(1.8, 4)], p=[0.85, 0.11, 0.04])
    blur_px = _log_uniform(1.5, 10, rng) if rng.random() < 0.1 else 0
    noise_levels = rng.choice([0, 1.5]) if blur_px or gain < 1 else 0
    for bgr in frames:
        degraded = np.float32(gain) * (cv2.GaussianBlur(bgr, (0, 0), blur_px) if blur_px else bgr)
        if noise_levels:
            degraded += noise_levels * rng.standard_normal((*bgr.shape[:2], 1), np.float32)
        yield degraded.clip(0, 255).astype(np.uint8)


def _encode_video(frames: Iterable[np.ndarray], video: Path, fps: float, rng: np.random.Generator) -> None:
    """A codec takes faint detail away with the noise, so it is part of what hides a crab."""
    command = f"ffmpeg -loglevel error -y -f rawvideo -pix_fmt bgr24 -s 640x360 -r {fps} -i - -threads 1 -c:v"
    codec = _CODECS[rng.integers(len(_CODECS))]
    colours = "yuvj420p" if codec.startswith("mjpeg") else "yuv420p"
    video.parent.mkdir(parents=True, exist_ok=True)
    raw = b"".join(bgr.tobytes() for bgr in frames)
    subprocess.run([*command.split(), *codec.split(), "-pix_fmt", colours, video], input=raw, check=True)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
