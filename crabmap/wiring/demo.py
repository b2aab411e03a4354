"""Simulate a pond, survey it from the files alone, and draw the map."""

from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import staged_folder
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap import api
from crabmap.wiring.simulate import BOAT_NAME, SimulationTruth, check_folder, simulate
from maps.density.density_map import DensityMap
from maps.store.database import reading
from maps.store.ponds import list_ponds
from maps.store.surveys import list_headers
from pondsim.trip import Scenario

_STORE_NAME = "demo.db"
_POND_NAME = "Demo pond"


def run_demo(
    out: Path, seed: int, progress: Progress = silent, language: str | None = None
) -> tuple[DensityMap, SimulationTruth]:
    """Write the demo into `out`. With no `language`, its map follows the browser's."""
    check_folder(out)
    _check_store(out / _STORE_NAME)
    with staged_folder(out, disposable=[_STORE_NAME]) as folder:
        truth = simulate(Scenario(seed, fps=5), folder, progress)
        videos = [folder / name for name in truth.videos]
        db = folder / _STORE_NAME
        api.replay(
            videos,
            gps=folder / "gps.nmea",
            start="first-fix",
            config=folder / "boat.toml",
            db=db,
            progress=progress,
        )
        api.add_pond(_POND_NAME, folder / "boundary.geojson", db=db)
        density_map = api.read_map(db)
        api.export(density_map, folder / "map.html", language=language)
        api.export(density_map, folder / "summary.json")
    return density_map, truth


def _check_store(db: Path) -> None:
    """Refuse to replace any store but an earlier demo's, to which nobody has added a trip or a pond."""
    if not db.exists():
        return
    with reading(db) as connection:
        trips = [trip for trip in list_headers(connection) if trip.state != "superseded"]
        ponds = {pond.name for pond in list_ponds(connection)}
    if [trip.boat for trip in trips] != [BOAT_NAME] or not ponds <= {_POND_NAME}:
        message = tr("{path} holds more than the demo's own trip and pond; choose another folder", path=db)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
