"""Ponds to plan for, and a simulated boat that carries a plan's mission out."""

import numpy as np
import shapely

from edge.feeding.meter import FeedMeter
from maps.baiting.missions import DO_CHANGE_SPEED, Mission
from maps.geo import LocalPlane
from maps.ponds.pond import Pond
from pondsim import spreader
from tests.support.stores import PLANE, START_S

NEXT_MORNING_S = START_S + 12 * 3600


def pond_of(water_m, no_go_m=None, name="A"):
    """From metres on the plane of `stores.lane`, which starts at the corner of a simulated pond."""
    return Pond(name, PLANE.in_degrees(water_m), PLANE.in_degrees(no_go_m or shapely.MultiPolygon()))


def metres(lat_lon, plane: LocalPlane = PLANE):
    return np.column_stack(plane.east_north_m(*np.transpose(lat_lon)))


def mission_route(plan):
    """The waypoints as the autopilot gets them, and the speed from each to the next."""
    places = []
    speeds_m_s = []
    speed_m_s = None
    for item in Mission(plan).items[1:]:
        if item.command == DO_CHANGE_SPEED:
            speed_m_s = item.params[1]
        elif places[-1:] != [(item.lat, item.lon)]:
            places.append((item.lat, item.lon))
            speeds_m_s.append(speed_m_s)
    return metres(places), np.array(speeds_m_s[1:])


def carry_out(plan, seed=0, drift_m=1.2):
    """The voyage, the plan's answer at each step, and the kilograms that the boat's own meter then commands."""
    settings = plan.settings
    dose = None
    doses = []
    kg = [0.0]
    voyage = spreader.drive(*mission_route(plan), settings.turn_radius_m, seed, drift_m)
    meter = FeedMeter(plan, (settings.min_kg_per_min, settings.max_kg_per_min), settings.min_pulse_s, [])
    fixes = zip(*PLANE.lat_lon(*voyage.reported_m.T), voyage.courses_deg, voyage.speeds_m_s, strict=True)
    for lat, lon, course_deg, speed_m_s in fixes:
        dose = plan.dose_at(lat, lon, course_deg, dose)
        doses.append(dose)
        lead_m = speed_m_s * (settings.delay_s + meter.smoothing_s)
        kg_per_s = 0.0
        if dose.leg is not None:
            meter.reach(dose.along_m, lead_m)
            kg_per_s = meter.kg_per_s(kg[-1] > 0, lead_m)
        kg.append(kg_per_s * spreader.STEP_S)
        meter.pay(kg[-1])
    return voyage, doses, np.array(kg[1:])


def pellets_of(plan, seed=0, drift_m=1.2):
    voyage, _, kg = carry_out(plan, seed, drift_m)
    return spreader.throw(voyage, kg, plan.settings.spread_width_m, plan.settings.delay_s, seed)


def random_pond(seed):
    """Water, no-go zones and settings: oblongs, bays and arms, or a ragged traced bank, with islands."""
    rng = np.random.default_rng(seed)
    size_m = rng.uniform(25, 110, 2)

    def blob(middle_m, radius_m, corners, ragged):
        angles = (np.arange(corners) + rng.uniform(-0.3, 0.3, corners)) * 2 * np.pi / corners
        ring = radius_m * np.exp(1j * angles) * (1 + rng.uniform(-ragged, ragged, corners))
        return shapely.Polygon(np.column_stack([ring.real, ring.imag]) + middle_m).buffer(0)

    if seed % 4 == 0:
        water = shapely.box(0, 0, *size_m)
    elif seed % 4 == 1:
        water = shapely.box(0, 0, *size_m)
        for _ in range(rng.integers(1, 4)):
            middle_m = rng.permutation([rng.integers(2), rng.random()]) * size_m
            half_m = rng.uniform(0.03, 0.5, 2) * size_m
            water -= shapely.box(*(middle_m - half_m), *(middle_m + half_m))
    else:
        water = blob(size_m / 2, size_m.mean() / 2, rng.integers(3, 14), 0.45)
    if seed % 4 == 3:
        traced_m = shapely.get_coordinates(water.buffer(4).segmentize(1.5).exterior)
        water = shapely.Polygon(rng.normal(traced_m, 0.15)[:-1]).buffer(0)

    def spots(most, radii_m):
        made = [blob(rng.random(2) * size_m, rng.uniform(*radii_m), rng.integers(3, 12), 0.3) for _ in range(most)]
        return shapely.union_all(made[: rng.integers(most + 1)])

    water = max(shapely.get_parts(water - spots(3, (1, 9))), key=shapely.area)
    no_go = spots(3, (0.5, 7))
    turn_rad = rng.uniform(0, np.pi)
    water, no_go = (shapely.affinity.rotate(each, turn_rad, (0, 0), use_radians=True) for each in (water, no_go))
    settings = {
        "spread_width_m": rng.uniform(3, 12),
        "turn_radius_m": rng.choice([0, 1, 1.5, 2.5, 4]),
        "bank_margin_m": rng.uniform(1, 4),
        "hopper_kg": rng.uniform(5, 40),
    }
    return water, no_go, settings if rng.random() < 0.6 else {}
