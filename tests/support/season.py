"""A farm's season in a real store: trips, feedings and records. The rows are written in bulk, so it can be large."""

import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta
from itertools import repeat

import numpy as np
import shapely

from maps.baiting.planner import make_plan
from maps.density.days import farm_day
from maps.geo import MU_M2
from maps.store.database import writing
from maps.store.entries import EntryKind, PondEntry, add_entry
from maps.store.ponds import add_pond
from tests.support.baiting import pond_of
from tests.support.stores import PLANE, START_S

DAY_S = 86_400
_DYKE_M = 8
_ABREAST = 8


def season_store(path, ponds=3, nights=30, mu=(3, 5), cameras=("port",), last_night_s=START_S, seed=0, names=None):
    """Each pond is fed along its even route on every night up to that of `last_night_s`, and surveyed meanwhile.

    Its patches last, and its crabs grow from 10 g to 150 g in 200 nights. They are weighed every 30 nights.
    """
    rng = np.random.default_rng(seed)
    pitch_m = np.sqrt(max(mu) * MU_M2) * np.array([0.8, 1.25]) + _DYKE_M
    nights_s = last_night_s - DAY_S * np.arange(nights)[::-1]
    with writing(path):
        pass
    for number in range(ponds):
        size_m = np.sqrt(rng.uniform(*mu) * MU_M2) * np.array([0.8, 1.25])
        corner_m = np.array([number % _ABREAST, number // _ABREAST]) * pitch_m
        pond = pond_of(shapely.box(*corner_m, *corner_m + size_m), name=names[number] if names else f"{number + 1}号塘")
        with writing(path) as connection:
            add_pond(connection, pond)
            for entry in _record(pond, nights_s, rng):
                add_entry(connection, pond.name, entry)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            patches_m = corner_m + rng.uniform(0.1, 0.9, (5, 2)) * size_m
            _add_nights(
                connection, pond, patches_m, nights_s + 2400 * (number % 8), cameras, f"boat {number // 8 + 1}", rng
            )
    return path


def weight_g(night):
    return 10 + 140 * (night / 200) ** 1.6


def _record(pond, nights_s, rng):
    first = farm_day(nights_s[0], pond.water.bounds[0])
    yield PondEntry(first, EntryKind.STOCKED, round(pond.area_m2, -2))
    for night in range(len(nights_s)):
        day = first + timedelta(night)
        yield PondEntry(day, EntryKind.WATER_C, round(17 + 11 * np.sin(np.pi * night / 220) + rng.normal(0, 0.7), 1))
        yield PondEntry(day, EntryKind.OXYGEN_MG_L, round(rng.uniform(4.6, 9), 1))
        if night % 30 == 0:
            yield PondEntry(day, EntryKind.WEIGHT_G, round(weight_g(night) * rng.normal(1, 0.045), 1), 30)
        if night % 7 == 6:
            yield PondEntry(day, EntryKind.LOST, int(rng.poisson(pond.area_m2 / 300)))
            yield PondEntry(day, EntryKind.LEFTOVER_PERCENT, int(rng.choice([0, 0, 0, 15])))


def _add_nights(connection, pond, patches_m, starts_s, cameras, boat, rng):
    def insert(table, **columns):
        values = (each.tolist() if isinstance(each, np.ndarray) else repeat(each) for each in columns.values())
        count = max((len(each) for each in columns.values() if isinstance(each, np.ndarray)), default=None)
        rows = zip(*values, strict=False) if count is not None else [tuple(columns.values())]
        connection.executemany(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows
        )

    def new_id():
        return str(uuid.UUID(bytes=rng.bytes(16), version=4))

    plan = make_plan(pond, round(pond.area_m2 / 1000, 1), now_s=starts_s[0])
    along_m = np.arange(plan.along_m[-1])
    route_m = np.column_stack(PLANE.east_north_m(*pond.plane.lat_lon(*plan.points_at_m(along_m).T)))
    shares = np.diff(np.interp(along_m, plan.along_m, np.cumsum([0, *plan.bait_kg]))) / plan.ration_kg
    legs = np.searchsorted(plan.along_m, along_m[1:]) - 1
    near = np.exp(-(((route_m[1:, None] - patches_m) / 9) ** 2).sum(axis=2) / 2).sum(axis=1)
    density = 0.3 * (0.3 + 0.7 * near / near.mean())
    seqs = np.arange(len(shares))
    for night, start_s in enumerate(starts_s.tolist()):
        lats, lons = PLANE.lat_lon(*(route_m + rng.normal(0, 0.6, 2)).T)
        ends = {"start_s": start_s + seqs, "end_s": start_s + seqs + 1}
        ends |= {"start_lat": lats[:-1], "start_lon": lons[:-1], "end_lat": lats[1:], "end_lon": lons[1:]}
        key = {"survey_id": new_id()}
        counter = {"model_sha256": "0" * 64, "backend": "test", "software": "test", "threshold": 0.5, "settings": "{}"}
        counter |= {"model_name": "own.onnx", "model_is_starter": False}
        insert("survey", id=key["survey_id"], boat=boat, start_s=start_s, stored_s=start_s, **counter)
        counted = 0
        for index, camera in enumerate(cameras):
            own_seqs = seqs + index * len(seqs)
            insert("footage", **key, camera=camera, fingerprint=new_id(), start_s=start_s, end_s=start_s + len(seqs))
            view = {"width_m": 1, "area_m2": 0.85, "searched_m2": 1, "passed_m2": 1, "chance_error": 0.05, "clarity": 1}
            view |= {"height_m": 0.8, "height_source": "motion", "fix_quality": "standalone"}
            insert("effort", **key, seq=own_seqs, camera=camera, **view, **ends)
            rows = np.repeat(seqs, rng.poisson(0.85 * density))
            sizes_m = 0.04 * (weight_g(night) * rng.lognormal(0, 0.25, len(rows))) ** (1 / 3)
            seen = {
                "time_s": start_s + rows,
                "lat": lats[rows],
                "lon": lons[rows],
                "size_m": sizes_m,
                "confidence": 0.9,
            }
            insert("sighting", **key, seq=counted + np.arange(len(rows)), effort_seq=own_seqs[rows], **seen)
            counted += len(rows)
        ration_kg = round(pond.area_m2 * weight_g(night) * 0.025 / 1000, 1)
        scaled = [leg.model_copy(update={"bait_kg": leg.bait_kg * ration_kg / plan.ration_kg}) for leg in plan.legs]
        own = plan.model_copy(
            update={"id": new_id(), "created_s": start_s, "ration_kg": ration_kg, "legs": tuple(scaled)}
        )
        feeding_id = new_id()
        insert(
            "feeding",
            id=feeding_id,
            stored_s=start_s - 60,
            ration_kg=ration_kg,
            boat=boat,
            pond=pond.name,
            plan=own.to_json(),
        )
        insert(
            "feed",
            run_id=new_id(),
            seq=seqs,
            feeding_id=feeding_id,
            kg=shares * ration_kg,
            leg=legs,
            dry_run=False,
            **ends,
        )
