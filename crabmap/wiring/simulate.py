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

_MARK = "# Written by `crabmap simulate`, which will overwrite it."


@dataclass(frozen=True)
class SimulationTruth:
    """Over the strips that the cameras passed, leaving out what weed hid."""

    start_utc: str
    videos: list[str]
    crabs_seen: int
    area_viewed_m2: float
    density_per_m2: float | None
    pond_crabs: int
    pond_area_m2: float


def check_folder(out: Path) -> None:
    """A real boat's settings, log and videos could have the same names."""
    settings = out / "boat.toml"
    if settings.is_file() and settings.read_bytes().startswith(_MARK.encode()):
        return
    for name in (
        "boat.toml",
        "gps.nmea",
        "port.mp4",
        "starboard.mp4",
        "boundary.geojson",
        "truth.json",
        "crabs.csv",
    ):
        if (out / name).exists():
            raise CrabmapError(
                Code.OPTION_INVALID,
                tr("{out} exists and is not from a simulation; choose another folder", out=out / name),
            )


def simulate(scenario: Scenario, out: Path, progress: Progress = silent) -> SimulationTruth:
    check_folder(out)
    trip = Trip(scenario)
    if len(trip.frame_times_s) < 2:
        raise CrabmapError(Code.OPTION_INVALID, tr("the trip would be shorter than two frames"))
    pond = trip.pond
    renderer = Renderer(trip)
    with staged_folder(out) as folder:
        for camera in scenario.cameras:
            with video_writer(folder / f"{camera.name}.mp4", scenario.fps) as write:
                for time_s in trip.frame_times_s:
                    write(renderer.frame(camera, time_s))
                    progress(tr("Filming from {name}", name=camera.name), time_s / trip.frame_times_s[-1])
        (folder / "gps.nmea").write_bytes(b"".join(trip.nmea()))
        (folder / "boat.toml").write_text(_settings(scenario))

        ring = pond.lat_lon(np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * pond.size_m)[:, ::-1]
        boundary = {"type": "Polygon", "coordinates": [ring.round(9).tolist()]}
        (folder / "boundary.geojson").write_text(
            json.dumps({"type": "Feature", "geometry": boundary, "properties": {}})
        )

        counts = [true_count(trip, camera) for camera in scenario.cameras]
        sighted = np.bincount(np.concatenate([count.crabs for count in counts]), minlength=len(pond.shapes))
        crabs = zip(*pond.lat_lon(pond.crabs_m(0)).round(9).T, pond.shell_widths_m.round(3), sighted, strict=True)
        write_csv(folder / "crabs.csv", ("lat", "lon", "shell_width_m", "sightings"), crabs)
        seen = int(sighted.sum())
        area_m2 = sum(count.area_m2 for count in counts)
        truth = SimulationTruth(
            start_utc=iso_utc(trip.start_utc_s),
            videos=[f"{camera.name}.mp4" for camera in scenario.cameras],
            crabs_seen=seen,
            area_viewed_m2=round(area_m2, 2),
            density_per_m2=round(seen / area_m2, 4) if area_m2 else None,
            pond_crabs=len(sighted),
            pond_area_m2=float(pond.size_m.prod()),
        )
        (folder / "truth.json").write_text(json.dumps(asdict(truth), indent=2) + "\n")
    return truth


def _settings(scenario: Scenario) -> str:
    lines = [_MARK, "[boat]", 'name = "simulated"']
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
