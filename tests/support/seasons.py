"""Simulated seasons in a closed loop: each night's feeding is that night's survey, from which the next is planned."""

import uuid
from functools import cache

import numpy as np
import shapely

from maps.baiting.planner import make_plan, plan_pond
from maps.records import Effort, Feeding, FeedRecord, HeightSource, Sighting
from maps.store.feeding import FeedLog
from pondsim import spreader, strips
from pondsim.season import SimulatedSeason
from tests.support.baiting import NEXT_MORNING_S, carry_out, pond_of
from tests.support.farm import DAY_S, name_pond
from tests.support.stores import PLANE, START_S, store

RATION_KG = 16
"""4% of the standard pond's 3,900 crabs, at about 100 g each."""
_DRIFTS = 40
"""Ponds share this many drifts of the receiver, so that each even trip is driven only once."""
_STEPS_A_SECOND = round(1 / spreader.STEP_S)


def efforts_of(seen, night):
    """The rows of one night's strips."""
    ends = np.column_stack([*PLANE.lat_lon(*seen.starts_m.T), *PLANE.lat_lon(*seen.ends_m.T)]).tolist()
    rows = []
    for time_s, place, area_m2, crabs in zip(_seconds(night, len(ends)), ends, seen.areas_m2, seen.crabs, strict=True):
        sightings = (Sighting(time_s, *place[:2], 0.8, 0.15),) * crabs
        rest = (1.0, float(area_m2), 0.8, HeightSource.MOTION, 1.0, "standalone", sightings)
        rows.append(Effort("port", time_s, time_s + 1, *place, *rest))
    return rows


def log_feed(db, plan, night, places_m, kg, dry_run=False):
    """Store a feeding that gave `kg` in each second, between these places."""
    places = np.transpose(PLANE.lat_lon(*places_m.T)).tolist()
    times_s = _seconds(night, len(kg))
    rows = [
        FeedRecord(times_s[i], times_s[i] + 1, *places[i], *places[i + 1], float(kg[i]), 0, dry_run)
        for i in np.flatnonzero(kg)
    ]
    feeding = Feeding(
        id=str(uuid.uuid4()), stored_s=times_s[0], ration_kg=plan.ration_kg, boat="boat", pond="A", plan=plan.to_json()
    )
    FeedLog(db, feeding).append(rows)


def _seconds(night, count):
    return (START_S + night * DAY_S + np.arange(count)).tolist()


@cache
def _even_plan(size_m):
    return make_plan(pond_of(shapely.box(0, 0, *size_m)), RATION_KG)


@cache
def _even_trip(size_m, seed):
    return carry_out(_even_plan(size_m), seed)[::2]


def _pellets(plan, voyage, kg, seed):
    return spreader.throw(voyage, kg, plan.settings.spread_width_m, plan.settings.delay_s, seed)


def run_season(db, pond, habits, nights, logs_feed=True, seen_share=1.0, begins_unfed=False):
    """By planned night: the feed misplaced by the plan, by the same boat feeding evenly, and by perfectly even feed.

    Even feeding has a season of its own, since the crabs may follow it. The first plan has one survey behind it, which
    was an even feeding. With `begins_unfed`, no feed fell until that plan. Each night, the cameras count on a run of
    `seen_share` of the route, and find between 60% and all of the crabs.
    """
    name_pond(db, pond)
    size_m = tuple(pond.size_m)
    rng = np.random.default_rng(pond.seed)
    seasons = [SimulatedSeason(pond, habits) for _ in range(3)]
    planned = seasons[0]
    if habits.lured_share and not begins_unfed:
        for season in seasons:
            season.next_night()
    shares = []
    for night in range(nights + 1):
        seed = (7 * pond.seed + night) % _DRIFTS
        plan, (voyage, kg) = _even_plan(size_m), _even_trip(size_m, seed)
        pellets = even_pellets = _pellets(plan, voyage, kg, seed)
        if night:
            plan = plan_pond(db, "A", RATION_KG, now_s=NEXT_MORNING_S + (night - 1) * DAY_S)
            voyage, _, kg = carry_out(plan, seed)
            pellets = _pellets(plan, voyage, kg, seed)
        spreads = list(zip(seasons, (pellets, even_pellets, None), strict=True))
        shares.append([spreader.misplaced(pond, season.crabs_m, spread) for season, spread in spreads])

        true_m, reported_m = voyage.true_m[::_STEPS_A_SECOND], voyage.reported_m[::_STEPS_A_SECOND]
        found = rng.random(len(planned.crabs_m)) < rng.uniform(0.6, 1)
        rows = efforts_of(strips.count_along(planned.crabs_m[found], true_m, reported_m), night)
        count = round(seen_share * len(rows))
        store(db, rows[rng.integers(len(rows) - count + 1) :][:count])
        if night or not begins_unfed:
            if logs_feed:
                log_feed(db, plan, night, reported_m, np.add.reduceat(kg, np.arange(0, len(kg), _STEPS_A_SECOND))[:-1])
            for season, spread in spreads:
                season.next_night(spread)
    return np.array(shares[1:])
