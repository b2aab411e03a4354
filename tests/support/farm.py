"""Simulated ponds and their surveys, put into a real store."""

import json
from itertools import product

import numpy as np
import shapely

import crabmap
from edge.media.images import encode
from maps.ponds.pond import Pond
from maps.records import Effort, Gap, GapCause, HeightSource, Picture, Sighting
from maps.store.database import writing
from maps.store.ponds import add_pond
from pondsim import strips, world
from pondsim.boat import BoatSettings, route
from tests.support.stores import PLANE, START_S, lane, store, with_chance

DAY_S = 86_400
SIZE_M = np.array([100.0, 130.0])
LANES_M = route(BoatSettings(lane_spacing_m=10), SIZE_M)
CRABS = {
    "even": {"clustered_share": 0},
    "clustered": {"clustered_share": 0.7, "clusters": 8, "cluster_sigma_m": 8},
    "edge-loving": {"clustered_share": 0, "edge_share": 0.6},
}


def standard_pond(kind, seed, crabs_per_m2=0.3):
    return world.SimulatedPond(world.PondSettings(*SIZE_M, crabs_per_m2=crabs_per_m2, **CRABS[kind]), seed)


def name_pond(db, pond, name="A"):
    corners_m = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * pond.size_m
    with writing(db) as connection:
        add_pond(connection, Pond(name, shapely.Polygon(pond.lat_lon(corners_m)[:, ::-1])))


def efforts(pond, route_m=LANES_M, trip=0, day=0, camera="port", picture=None, **options):
    """Trips of one day start half an hour apart."""
    seen = strips.survey(pond, route_m, trip + 100 * day, **options)
    rows = []
    ends = np.hstack([pond.lat_lon(seen.starts_m), pond.lat_lon(seen.ends_m)]).tolist()
    for second, (place, area_m2, crabs) in enumerate(zip(ends, seen.areas_m2.tolist(), seen.crabs, strict=True)):
        time_s = START_S + day * DAY_S + trip * 1800 + second
        sightings = (Sighting(time_s, *place[:2], 0.8, 0.1 + second % 11 / 100, picture),) * crabs
        rest = (1.0, area_m2, 0.8, HeightSource.MOTION, 1.0, "standalone", sightings)
        rows.append(Effort(camera, time_s, time_s + 1, *place, *rest))
    return rows


def surveyed(db, pond, **options):
    name_pond(db, pond)
    store(db, efforts(pond, **options))
    return db


def cell_of(density_map, lat_lon):
    """The index of the cell under each place."""
    points_m = shapely.points(*density_map.plane.east_north_m(*np.reshape(lat_lon, (-1, 2)).T))
    return shapely.STRtree(density_map.cells.shapes_m).nearest(points_m)


def geojson(path, shape_m):
    """A boundary file, from metres on the plane of `stores.lane`."""
    path.write_text(json.dumps(shapely.geometry.mapping(PLANE.in_degrees(shape_m))))
    return path


def murky_farm(folder, model=("slim", True), name="A"):
    """Three lanes: a clear one, a murky one, and one on which nothing was seen north of 30 m."""
    db = folder / "crabs.db"
    crabmap.add_pond(name, geojson(folder / "water.geojson", shapely.box(0, 0, 40, 60)), db=db)
    rows = [with_chance(row, 0.9, 0.04) for row in lane(range(60), 2, 7)]
    rows += [with_chance(row, 0.5, 0.2) for row in lane(range(60), 1, 17, start_s=START_S + 100)]
    rows += [with_chance(row, 0.5, 0.2, passed=2) for row in lane(range(30), 1, 27, start_s=START_S + 200)]
    rows.append(placed_gap(GapCause.MURKY, START_S + 230, 27, 30, 60))
    store(db, rows, model)
    return db


def placed_gap(cause, start_s, east_m, from_m, to_m):
    """Northwards at 1 m/s."""
    ends = *PLANE.lat_lon(east_m, from_m), *PLANE.lat_lon(east_m, to_m)
    return Gap("port", start_s, start_s + to_m - from_m, cause, *ends)


def small_farm(folder, names):
    """One water under several names. A patch at (10, 50) is new on its second night, and the east is unseen."""
    db = folder / "crabs.db"
    picture = Picture(encode(np.full((40, 40, 3), 90, np.uint8), ".jpg"), [])
    water = geojson(folder / "water.geojson", shapely.box(0, 0, 60, 70).difference(shapely.box(40, 10, 50, 20)))
    for name in names:
        crabmap.add_pond(name, water, db=db, no_go=[geojson(folder / "zone.geojson", shapely.box(40, 50, 50, 60))])
    for day in (0, 1):
        rows = []
        for east_m, second in product((10, 20, 30), range(70)):
            crabs = 4 if day and east_m == 10 and 40 < second < 60 else int(second % 3 == 0)
            if east_m != 30 or not 20 <= second < 30:
                rows += lane(
                    [second], crabs, east_m, "=port", START_S + day * DAY_S + 10 * (east_m - 10), picture=picture
                )
        weed = Gap(
            "=port",
            rows[0].start_s + 220,
            rows[0].start_s + 230,
            GapCause.WEED,
            *PLANE.lat_lon(30, 20),
            *PLANE.lat_lon(30, 30),
        )
        store(db, [*rows, weed])
    return db
