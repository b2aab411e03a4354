"""Time `crabmap plan`, whole and in parts, on surveyed 30-mu ponds. Run it on an idle Linux machine."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import uuid
from pathlib import Path

import numpy as np
import shapely

from crabmap.wiring.baiting import export_plan, plan
from maps.baiting.planner import make_plan
from maps.export.plan import SUFFIXES
from maps.ponds.pond import Pond
from maps.records import Effort, Footage, HeightSource, Sighting, Survey
from maps.store.database import writing
from maps.store.ponds import add_pond
from maps.store.write import add_survey
from pondsim import strips, world
from pondsim.boat import BoatSettings, route

_SIZE_M = np.array([125.0, 160.0])
_NIGHT_S = 1_780_318_800
_RUNS = 3
_AERATORS_M = shapely.MultiPoint([(east_m, north_m) for east_m in (30, 95) for north_m in (25, 80, 135)]).buffer(2)


def traced_m() -> shapely.Geometry:
    """The oblong as a boat would trace it, with a bay and an island."""
    bank_m = shapely.get_coordinates(shapely.box(0, 0, *_SIZE_M).segmentize(1))[:-1]
    water_m = shapely.Polygon(np.random.default_rng(0).normal(bank_m, 0.15)).buffer(0)
    return water_m - shapely.box(55, 120, 62, 170) - shapely.Point(60, 50).buffer(8)


def add_surveyed_pond(db: Path, water_m: shapely.Geometry, no_go_m: shapely.Geometry) -> None:
    pond = world.SimulatedPond(world.PondSettings(*_SIZE_M, crabs_per_m2=0.3, clusters=12, cluster_sigma_m=8), 0)
    seen = strips.survey(pond, route(BoatSettings(lane_spacing_m=8), _SIZE_M), 0)
    rows = []
    for index, crabs in enumerate(seen.crabs):
        time_s = _NIGHT_S + index
        place = [*pond.lat_lon(seen.starts_m[index]), *pond.lat_lon(seen.ends_m[index])]
        sightings = (Sighting(time_s, *place[:2], 0.8, 0.15),) * crabs
        area_m2 = seen.areas_m2[index]
        rows.append(Effort("port", time_s, time_s + 1, *place, 1, area_m2, 0.8, HeightSource.MOTION, 1, "", sightings))
    shapes = shapely.transform([water_m, no_go_m], lambda points_m: pond.lat_lon(points_m)[:, ::-1])
    footage = [Footage("port", "", rows[0].start_s, rows[-1].end_s)]
    with writing(db) as connection:
        add_pond(connection, Pond("Pond", *shapes))
        add_survey(connection, Survey(str(uuid.uuid4()), "boat", rows[0].start_s, "", 0.5, "", {}, footage), rows)


def time_plan_s(*options: object) -> tuple[float, float]:
    """The seconds that one run takes by the clock, and of the CPU."""
    started_s = time.monotonic()
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "crabmap", "plan", "--accept-stale", *map(str, options)],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return time.monotonic() - started_s, sum(os.times()[2:4]) - sum(before[2:4])


def print_parts(label: str, store: Path, ration_kg: float) -> None:
    """In a process that has loaded the libraries, as the page's has."""
    made = plan(store, None, ration_kg, accept_stale=True)
    paths = [store.with_name(f"all{suffix}") for suffix in SUFFIXES]
    parts = {
        "the route alone": lambda: make_plan(made.pond, ration_kg),
        "the whole plan": lambda: plan(store, None, ration_kg, accept_stale=True),
        "all its formats, in Chinese": lambda: export_plan(made, *paths, language="zh"),
    }
    for name, work in parts.items():
        times_s = timeit.repeat(work, "import gc; gc.enable()", time.process_time, _RUNS, number=1)
        print(f"{label}, {name}: {np.median(times_s):.2f} s of CPU", flush=True)


PONDS = {
    "An oblong, 30 kg": (shapely.box(0, 0, *_SIZE_M), shapely.MultiPolygon(), 30),
    "A traced bank with a bay, an island and six aerators, 150 kg": (traced_m(), _AERATORS_M, 150),
}
for label, (water_m, no_go_m, ration_kg) in PONDS.items():
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "crabs.db")
        add_surveyed_pond(store, water_m, no_go_m)
        for name in ("plan.waypoints", "plan.html", "plan.png"):
            runs = [
                time_plan_s("--db", store, "--ration-kg", ration_kg, "--out", Path(folder, name)) for _ in range(_RUNS)
            ]
            print("{}, {}: {:.1f} s, and {:.1f} s of CPU".format(label, name, *np.median(runs, axis=0)), flush=True)
        print_parts(label, store, ration_kg)
