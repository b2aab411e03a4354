"""Time `crabmap export` on one trip and on seasons of simulated ones. Run it on an idle Linux machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
import shapely

from edge.media.images import encode
from maps.ponds.pond import Pond
from maps.records import Effort, Footage, HeightSource, Picture, Sighting, Survey
from maps.store.database import writing
from maps.store.ponds import add_pond
from maps.store.write import add_survey
from pondsim import strips, world
from pondsim.boat import BoatSettings, route

_FIRST_NIGHT_S = 1_774_962_000
_SIZE_M = np.array([100.0, 130.0])
_ROWS_PER_CAMERA = 5000


def add_trip(db: Path, day: int) -> None:
    """Two cameras, and four rounds of the lanes. The pictures are noise, which compresses worse than any crab."""
    pond = world.SimulatedPond(world.PondSettings(*_SIZE_M, crabs_per_m2=0.3, clusters=8, cluster_sigma_m=8), day)
    lanes_m = route(BoatSettings(lane_spacing_m=10), _SIZE_M)
    start_s = _FIRST_NIGHT_S + day * 86_400
    rows = []
    picture = Picture(encode(np.random.default_rng(day).integers(256, size=(160, 160, 3), dtype=np.uint8), ".jpg"), [])
    for camera, aside_m in (("port", 0.5), ("starboard", -0.5)):
        seen = strips.survey(pond, np.vstack([lanes_m, lanes_m[::-1]] * 2), day, aside_m=aside_m)
        places = np.hstack([pond.lat_lon(seen.starts_m), pond.lat_lon(seen.ends_m)])[:_ROWS_PER_CAMERA].tolist()
        for time_s, place, area_m2, crabs in zip(
            range(start_s, 2**40), places, seen.areas_m2, seen.crabs, strict=False
        ):
            sightings = (Sighting(time_s, *place[:2], 0.8, 0.15, picture if day == 0 else None),) * crabs
            rows.append(
                Effort(camera, time_s, time_s + 1, *place, 1, area_m2, 0.8, HeightSource.MOTION, 1, "", sightings)
            )
    footage = [Footage(name, f"{day}{name}", start_s, start_s + _ROWS_PER_CAMERA) for name in ("port", "starboard")]
    with writing(db) as connection:
        if day == 0:
            corners = pond.lat_lon(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * _SIZE_M)[:, ::-1]
            add_pond(connection, Pond("Pond", shapely.Polygon(corners)))
        add_survey(connection, Survey(str(uuid.uuid4()), "boat", start_s, "", 0.5, "", {}, footage), rows)


def export(db: Path, label: str, *options: str) -> None:
    page = db.with_name("map.html")
    started_s = time.monotonic()
    command = [sys.executable, "-m", "crabmap", "export", "--db", str(db), "--out", str(page), *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    cost = f"{time.monotonic() - started_s:.1f} s, {usage.ru_maxrss / 1024:.0f} MB of memory"
    print(f"{label}: {cost}, a page of {page.stat().st_size / 1e6:.1f} MB", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trips", type=int, nargs="+", default=[1, 50, 100, 200], help="of 10,000 effort rows each")
sizes = parser.parse_args().trips
with tempfile.TemporaryDirectory() as folder:
    store = Path(folder, "season.db")
    for count in range(1, max(sizes) + 1):
        add_trip(store, count - 1)
        if count in sizes:
            export(store, f"{count} trips, the latest day with the trend")
            if count > 1:
                export(store, f"{count} trips, all pooled", "--from", "2026-01-01")
