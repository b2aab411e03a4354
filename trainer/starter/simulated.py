"""Labelled frames from the simulator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from crabcore.files import atomic_path, write_bytes
from crabcore.progress import Progress, silent
from edge.media.images import encode
from edge.media.video import Video, video_writer
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.noise import tile
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.water import Water
from pondsim.world import PondSettings
from trainer.data.samples import Label, Sample
from trainer.starter.scenes import pond_water

_FILMED_FRAMES = 30


def simulated_samples(
    seeds: Sequence[int], frames_per_pond: int, folder: Path, crowded: bool = True, progress: Progress = silent
) -> list[Sample]:
    """Render labelled frames of one pond per seed, with new water in every frame. Frames already in `folder` are kept.

    A third are filmed from close up. Crowded ponds suit training, since a tile teaches by its crabs and
    look-alikes. A threshold needs ordinary ones.
    """
    samples = []
    for count, seed in enumerate(seeds, 1):
        rng = np.random.default_rng(seed)
        close = seed % 3 == 0
        pond = PondSettings(
            heights_m=(0.2, rng.uniform(0.3, 0.5)) if close else (0.45, rng.uniform(0.9, 1.55)),
            crabs_per_m2=16 if close else 7,
            clustered_share=0,
            shell_widths_m=(0.035, 0.08),
            weed_share=rng.choice([0, 0, 0.2]),
            litter_per_m2=rng.uniform(10, 70),
        )
        pond = pond if crowded else PondSettings(crabs_per_m2=1.5, clustered_share=0)
        boat = BoatSettings(speed_m_s=rng.uniform(0.4, 1.6), stops=0)
        trip = Trip(Scenario(seed, pond, boat))
        renderer = None
        for index, time_s in enumerate(np.linspace(0, trip.duration_s, frames_per_pond).tolist()):
            tilt_deg = rng.choice([0, rng.uniform(0, 50 if close else 30)])
            camera = Camera(hfov_deg=rng.uniform(58, 80), tilt_deg=tilt_deg)
            water = pond_water(pond.heights_m[1], rng) if crowded and index % 2 else Water.random(rng)
            quality = int(rng.integers(65, 98))  # as video codecs leave it
            path = folder / f"pond{seed}_{index:03d}.jpg"
            if not path.exists():
                renderer = renderer or Renderer(trip)
                with atomic_path(path) as scratch:
                    scratch.write_bytes(encode(renderer.frame(camera, time_s, water), ".jpg", quality))
            samples.append(_labelled(path, trip, camera, time_s))
        progress("Rendering", count / len(seeds))
    return samples


def filmed_samples(seeds: Sequence[int], folder: Path, crabs: bool = True, progress: Progress = silent) -> list[Sample]:
    """Frames that have been through a video codec, from ponds with many of the tufts and twigs that look like crabs."""
    samples = []
    for count, seed in enumerate(seeds, 1):
        rng = np.random.default_rng(seed)
        pond = PondSettings(
            heights_m=(0.22, 0.4) if seed % 5 == 0 else (0.55, rng.uniform(0.8, 1.2)),
            crabs_per_m2=8 if seed % 5 == 0 else 2.5,
            clustered_share=0,
            litter_per_m2=rng.uniform(10, 40),
        )
        pond = pond if crabs else replace(pond, crabs_per_m2=0, litter_per_m2=60)
        trip = Trip(Scenario(seed, pond, BoatSettings(rng.uniform(0.5, 1.2), stops=0), fps=5))
        camera = Camera(tilt_deg=rng.choice([0, 0, 30]))
        times_s = 4 + np.arange(_FILMED_FRAMES) / 5
        video = folder / f"pond{seed}.mp4"
        if not video.exists():
            renderer = Renderer(trip)
            with atomic_path(video) as scratch, video_writer(scratch, 5) as write:
                for time_s in times_s:
                    write(renderer.frame(camera, time_s))
        for index, (time_s, (_, bgr)) in enumerate(zip(times_s, Video(video).frames(), strict=True)):
            if index % 2:
                path = folder / f"pond{seed}_{index:03d}.png"
                write_bytes(path, encode(bgr, ".png"))
                samples.append(_labelled(path, trip, camera, time_s))
        progress("Filming", count / len(seeds))
    return samples


def _labelled(path: Path, trip: Trip, camera: Camera, time_s: float) -> Sample:
    view = trip.view(camera, time_s)
    xyxy = true_boxes(view, time_s)[0] / np.tile(view.size_px, 2)
    return Sample(path, [Label(0, tuple(box)) for box in xyxy.tolist()], f"pond{trip.scenario.seed}")


def bare_mud(count: int, folder: Path) -> list[Sample]:
    """Bottoms of more colours and grains than the simulator's ponds have."""
    paths = [folder / f"mud{index}.jpg" for index in range(count)]
    for index, path in enumerate(paths):
        if not path.exists():
            rng = np.random.default_rng(index)
            grain = tile(rng, 640, rng.uniform(0.5, 1.9), rng.uniform(10, 200))[:360, :, None]
            colour = np.array([75, 100, 100]) * np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.15, 3))
            bgr = colour * (1 + grain * np.exp(rng.uniform(np.log(0.015), np.log(0.16))))
            write_bytes(path, encode(bgr.clip(0, 255).astype(np.uint8), ".jpg"))
    return [Sample(path, [], "bare mud") for path in paths]
