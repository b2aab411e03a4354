"""Simulate a pond, survey it from the files alone, and draw the map."""

from pathlib import Path

from crabcore.files import staged_folder
from crabcore.progress import Progress, silent
from crabmap import api
from crabmap.wiring.simulate import SimulationTruth, check_folder, simulate
from maps.density.density_map import DensityMap
from pondsim.trip import Scenario


def run_demo(
    out: Path, seed: int, progress: Progress = silent, language: str | None = None
) -> tuple[DensityMap, SimulationTruth]:
    """Write the demo into `out`. With no `language`, its map follows the browser's."""
    check_folder(out)
    with staged_folder(out) as folder:
        truth = simulate(Scenario(seed, fps=5), folder, progress)
        videos = [folder / name for name in truth.videos]
        db = folder / "demo.db"
        api.replay(
            videos,
            gps=folder / "gps.nmea",
            start="first-fix",
            config=folder / "boat.toml",
            db=db,
            progress=progress,
        )
        api.add_pond("Demo pond", folder / "boundary.geojson", db=db)
        density_map = api.read_map(db)
        api.export(density_map, folder / "map.html", language=language)
        api.export(density_map, folder / "summary.json")
    return density_map, truth
