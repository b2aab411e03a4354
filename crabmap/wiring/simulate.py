"""Writing a simulated trip as the files that a real boat would bring home, with the truth beside them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import staged_folder, write_csv
from crabcore.progress import Progress, silent
from crabcore.times import iso_utc
from crabcore.translation import tr
from edge.media.video import video_writer
from pondsim.receiver import TRANSDUCER_ABOVE_CAMERAS_M
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_count

BOAT_NAME = "simulated"
_MARK = "# Written by `crabmap simulate`, which will overwrite it."
_FILE_NAMES = ("boat.toml", "gps.nmea", "port.mp4", "starboard.mp4", "boundary.geojson", "truth.json", "crabs.csv")


@dataclass(frozen=True)
class SimulationTruth:
    """The true figures of a simulated trip. Its count is over the strips passed, leaving out what weed hid."""

    start_utc: str
    videos: list[str]
    crabs_seen: int
    area_viewed_m2: float
    density_per_m2: float | None
    pond_crabs: int
    pond_area_m2: float


def check_folder(out: Path) -> None:
    """Refuse a folder in which a simulation could overwrite a real boat's settings, log or videos."""
    settings = out / "boat.toml"
    if settings.is_file() and settings.read_bytes().startswith(_MARK.encode()):
        return
    for name in _FILE_NAMES:
        if (out / name).exists():
            message = tr("{path} exists and is not from a simulation; choose another folder", path=out / name)
            raise CrabmapError(Code.OUTPUT_REFUSED, message)


def simulate(scenario: Scenario, out: Path, progress: Progress = silent) -> SimulationTruth:
    check_folder(out)
    trip = Trip(scenario)
    if len(trip.frame_times_s) < 2:
        raise CrabmapError(Code.OPTION_INVALID, tr("the trip would be shorter than two frames"))
    with staged_folder(out) as folder:
        _write_videos(scenario, trip, folder, progress)
        (folder / "gps.nmea").write_bytes(b"".join(trip.nmea()))
        (folder / "boat.toml").write_text(_settings(scenario))
        _write_boundary(trip, folder)
        return _write_truth(scenario, trip, folder)


def _write_videos(scenario: Scenario, trip: Trip, folder: Path, progress: Progress) -> None:
    renderer = Renderer(trip)
    for camera in scenario.cameras:
        task = tr("Filming from {name}", name=camera.name)
        with video_writer(folder / f"{camera.name}.mp4", scenario.fps) as write:
            for time_s in trip.frame_times_s:
                write(renderer.frame(camera, time_s))
                progress(task, time_s / trip.frame_times_s[-1])


def _write_boundary(trip: Trip, folder: Path) -> None:
    corners_m = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * trip.pond.size_m
    ring = trip.pond.lat_lon(corners_m)[:, ::-1]
    boundary = {"type": "Polygon", "coordinates": [ring.round(9).tolist()]}
    (folder / "boundary.geojson").write_text(json.dumps({"type": "Feature", "geometry": boundary, "properties": {}}))


def _write_truth(scenario: Scenario, trip: Trip, folder: Path) -> SimulationTruth:
    pond = trip.pond
    counts = [true_count(trip, camera) for camera in scenario.cameras]
    sightings = np.bincount(np.concatenate([count.crabs for count in counts]), minlength=len(pond.shapes))
    lats, lons = pond.lat_lon(pond.crabs_m(0)).round(9).T
    rows = zip(lats, lons, pond.shell_widths_m.round(3), sightings, strict=True)
    write_csv(folder / "crabs.csv", ("lat", "lon", "shell_width_m", "sightings"), rows)

    crabs_seen = int(sightings.sum())
    area_m2 = sum(count.area_m2 for count in counts)
    truth = SimulationTruth(
        start_utc=iso_utc(trip.start_utc_s),
        videos=[f"{camera.name}.mp4" for camera in scenario.cameras],
        crabs_seen=crabs_seen,
        area_viewed_m2=round(area_m2, 2),
        density_per_m2=round(crabs_seen / area_m2, 4) if area_m2 else None,
        pond_crabs=len(sightings),
        pond_area_m2=float(pond.size_m.prod()),
    )
    (folder / "truth.json").write_text(json.dumps(asdict(truth), indent=2) + "\n")
    return truth


def _settings(scenario: Scenario) -> str:
    lines = [_MARK, "[boat]", f'name = "{BOAT_NAME}"']
    for camera in scenario.cameras:
        lines += [
            "",
            "[[camera]]",
            f'name = "{camera.name}"',
            f"height_m = {np.mean(scenario.pond.heights_m):.2f}",
        ]
        lines += [
            f"{key} = {getattr(camera, key)}" for key in ("hfov_deg", "tilt_deg", "yaw_deg", "forward_m", "starboard_m")
        ]
        if scenario.receiver.sounder:
            lines.append(f"below_sounder_m = {TRANSDUCER_ABOVE_CAMERAS_M}")
    return "\n".join(lines) + "\n"
