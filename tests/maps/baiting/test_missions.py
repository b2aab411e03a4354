import json
from contextlib import suppress

import numpy as np
import pytest
import shapely
from pymavlink import mavwp
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from crabcore.errors import CrabmapError
from maps.baiting.fence import fence_rings
from maps.baiting.missions import mission_items
from maps.baiting.planner import make_plan
from maps.export.plan import write_plan
from tests.support.baiting import metres, mission_route, pond_of, random_pond

WAYPOINT, SPEED, WAIT = mavlink.MAV_CMD_NAV_WAYPOINT, mavlink.MAV_CMD_DO_CHANGE_SPEED, mavlink.MAV_CMD_NAV_LOITER_UNLIM


def with_settings(plan, **changes):
    return plan.model_copy(update={"settings": plan.settings.model_copy(update=changes)})


def loaded(plan, folder):
    write_plan(plan, folder / "mission.waypoints")
    (loader := mavwp.MAVWPLoader()).load(str(folder / "mission.waypoints"))
    return loader.wpoints


def test_pymavlink_loads_the_route_and_its_speeds_and_nothing_else(heavy_plan, tmp_path):
    items = loaded(heavy_plan, tmp_path)
    assert {item.command for item in items} == {WAYPOINT, SPEED, WAIT}
    assert [item.command for item in items[:3]] == [WAYPOINT, WAYPOINT, SPEED]
    assert {item.frame for item in items[1:] if item.command != SPEED} == {mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT}
    assert {(item.param1, item.param3) for item in items if item.command == SPEED} == {
        (mavlink.SPEED_TYPE_GROUNDSPEED, -1)
    }
    for wait in (item for item in items if item.command == WAIT):
        assert (wait.x, wait.y) == (items[1].x, items[1].y)
        assert [item.command for item in items[wait.seq + 1 : wait.seq + 3]] == [WAYPOINT, SPEED]
    assert sum(item.command == WAIT for item in items) == 2

    line = shapely.LineString(metres([(item.x, item.y) for item in items[1:] if item.command != SPEED]))
    assert line.hausdorff_distance(shapely.LineString(metres(heavy_plan.places))) < heavy_plan.settings.turn_radius_m
    waypoints_m, speeds_m_s = mission_route(heavy_plan)
    duration_s = (np.hypot(*np.diff(waypoints_m, axis=0).T) / speeds_m_s).sum()
    assert duration_s == pytest.approx(heavy_plan.durations_s.sum(), rel=0.05)


def test_with_no_turn_to_allow_for_the_mission_is_the_route(heavy_plan, tmp_path):
    plan = with_settings(heavy_plan, turn_radius_m=0)
    items = loaded(plan, tmp_path)
    line = shapely.LineString(metres([(item.x, item.y) for item in items[1:] if item.command != SPEED]))
    assert line.hausdorff_distance(shapely.LineString(metres(heavy_plan.places))) < 0.03
    waypoints_m, speeds_m_s = mission_route(plan)
    duration_s = (np.hypot(*np.diff(waypoints_m, axis=0).T) / speeds_m_s).sum()
    assert duration_s == pytest.approx(heavy_plan.durations_s.sum(), abs=0.5)


def test_a_refill_can_be_timed(heavy_plan, tmp_path):
    items = loaded(with_settings(heavy_plan, refill_wait_s=120), tmp_path)
    waits = [item for item in items if item.command not in (WAYPOINT, SPEED)]
    for wait in waits:  # Rover would discard a speed that came straight after it
        assert (wait.command, wait.param1) == (mavlink.MAV_CMD_NAV_LOITER_TIME, 120)
        assert [item.command for item in items[wait.seq + 1 : wait.seq + 3]] == [WAYPOINT, SPEED]
    assert len(waits) == 2


def test_a_fence_holds_the_route_and_keeps_out_islands_and_zones_in_few_corners(full):
    for seed in range(40 if full else 4):
        water, no_go, _ = random_pond(seed)
        with suppress(CrabmapError):  # no route fits this pond
            plan = make_plan(pond_of(water, no_go), 5)
            bank, *holes = map(metres, rings := fence_rings(plan))
            fence = shapely.Polygon(bank, holes)
            assert fence.is_valid and sum(map(len, rings)) <= 70
            assert fence.buffer(-2).covers(shapely.LineString(metres(plan.places))), seed
            assert (water - no_go).buffer(1.5).covers(fence), seed


def test_the_plan_file_has_what_qgroundcontrol_documents(heavy_plan, tmp_path):
    write_plan(heavy_plan, tmp_path / "mission.plan")
    whole, (home, *items) = json.loads((tmp_path / "mission.plan").read_text()), loaded(heavy_plan, tmp_path)
    mission, (bank, *others) = whole.pop("mission"), whole["geoFence"].pop("polygons")
    assert (bank["version"], bank["inclusion"]) == (1, True)
    assert others and not any(each["inclusion"] for each in others)
    fence = shapely.Polygon(metres(bank["polygon"]), [metres(each["polygon"]) for each in others])
    assert fence.area == pytest.approx(heavy_plan.pond.open_water_m.area, rel=2e-3)
    assert whole == {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "crabmap",
        "geoFence": {"version": 2, "circles": []},
        "rallyPoints": {"version": 2, "points": []},
        "crabmap": {
            "models": [{"sha256": "0" * 64, "name": None, "is_starter": None}],
            "seen_share": None,
            "unmapped": None,
        },
    }
    for each, item in zip(mission.pop("items"), items, strict=True):
        assert (each["type"], each["autoContinue"], each["doJumpId"]) == ("SimpleItem", True, item.seq)
        assert (each["command"], each["frame"]) == (item.command, item.frame)
        assert each["params"] == [item.param1, item.param2, item.param3, item.param4, item.x, item.y, item.z]
        assert ({"Altitude", "AltitudeMode", "AMSLAltAboveTerrain"} <= each.keys()) == (item.command != SPEED)
    assert mission == {
        "version": 2,
        "firmwareType": mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
        "vehicleType": mavlink.MAV_TYPE_SURFACE_BOAT,
        "globalPlanAltitudeMode": 1,
        "cruiseSpeed": 1,
        "hoverSpeed": 1,
        "plannedHomePosition": [home.x, home.y, 0],
    }


def test_a_small_autopilot_gets_fewer_changes_of_speed_or_a_refusal(heavy_plan, farm_map):
    limit = len(mission_items(heavy_plan)) - 20
    small = with_settings(heavy_plan, max_mission_items=limit)
    with pytest.raises(CrabmapError, match=f"needs {limit + 20} items, and the autopilot holds {limit}"):
        mission_items(small)
    plan = make_plan(farm_map.pond, 30, small.settings, farm_map, accept_stale=True)
    assert len(mission_items(plan)) <= limit
    assert (60 * plan.bait_kg / plan.durations_s).max() < 3
    assert plan.durations_s.sum() > heavy_plan.durations_s.sum()
