"""Against ArduRover's own simulator, with the parameters that it comes with, in waves and a drift."""

import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
import shapely
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.wiring.feeding import make_current
from edge.ipc.client import ask_status
from maps.baiting.missions import NAV_LOITER_UNLIM, Mission
from maps.baiting.planner import make_plan
from maps.baiting.settings import BaitingSettings
from maps.store.database import writing
from maps.store.ponds import add_pond
from tests.support import cli
from tests.support.baiting import metres, pond_of, random_pond
from tests.support.feeder import CALIBRATION, SERVO
from tests.support.rig import wait_for
from tests.support.sitl import AUTO, HOLD, Sitl, SitlBoat
from tests.support.stores import PLANE
from tests.support.wire import settings_file, state_of


def evening(seed):
    """A pond's open water, a plan of two loads, and a start that is up to 10 m off and in sight of the plan's."""
    rng = np.random.default_rng(seed)
    for attempt in range(seed, 1000, 40):
        water, no_go, _ = random_pond(attempt)
        ration_kg = water.area * rng.uniform(0.002, 0.007)
        baiting = {"hopper_kg": round(0.65 * ration_kg, 1)} | ({"refill_wait_s": 40} if seed % 2 else {})
        try:
            if water.area < 2600:
                plan = make_plan(pond_of(water, no_go), ration_kg, BaitingSettings(**baiting))
                break
        except CrabmapError:  # no route fits this pond
            pass
    first_m, roomy = metres(plan.places)[0], (water - no_go).buffer(-3)
    while True:
        start_m = first_m + rng.uniform(3, 10) * np.array([np.cos(angle := rng.uniform(0, 7)), np.sin(angle)])
        if roomy.covers(shapely.LineString([start_m, first_m])):
            return water - no_go, plan, baiting, complex(*start_m)


def uploaded(sitl, folder, plan, **choices):
    with sitl.real_time(folder / "gps") as port:
        made = make_current(plan, folder / "crabs.db", settings_file(folder, port), **choices)
    (folder / "gps").unlink()
    return made


def clearance_m(sitl, open_m):
    track_m = shapely.LineString([(each.real, each.imag) for each in sitl.track_m])
    return open_m.boundary.distance(track_m) if open_m.covers(track_m) else -1


def feed_one_pond(folder, monkeypatch, seed, **parameters):
    """The share of the ration that was fed, and the nearest that the boat came to a bank or zone."""
    rng, (open_m, plan, baiting, start_m) = np.random.default_rng(seed), evening(seed)
    items, drift = Mission(plan).items, {"SIM_TIDE_DIR": rng.uniform(0, 360), "SIM_WAVE_DIR": rng.uniform(0, 360)}
    with closing(Sitl(folder, start_m, rng.uniform(0, 360), **drift, **parameters)) as sitl:
        assert uploaded(sitl, folder, plan).fenced
        with SitlBoat(folder, monkeypatch, sitl, baiting) as boat:
            boat.wait(8)
            sitl.start()
            assert boat.wait(2000, lambda: boat.delivered_kg > 0.25 * plan.ration_kg), (sitl.texts, boat.state)
            sitl.set_mode(HOLD)
            boat.wait(4)
            sitl.set_mode(AUTO)
            while (
                boat.wait(3000, lambda: sitl.is_done or items[sitl.item].command == NAV_LOITER_UNLIM)
                and not sitl.is_done
            ):
                wait = sitl.item
                boat.wait(3000, lambda: any(f"waypoint #{wait}" in text for text in sitl.texts))  # noqa: B023
                boat.wait(90)
                sitl.command(mav.MAV_CMD_DO_SET_MISSION_CURRENT, wait + 1)
                boat.wait(2)
            assert sitl.is_done, sitl.texts[-5:]
            return boat.delivered_kg / plan.ration_kg, clearance_m(sitl, open_m), boat, sitl


def test_ordinary_evenings(tmp_path, monkeypatch, full, figure):
    """Each has a start that is off the route, a Hold, and a refill that is timed or not."""
    results = []
    for seed in range(10 if full else 2):
        (folder := tmp_path / str(seed)).mkdir()
        results.append(feed_one_pond(folder, monkeypatch, seed)[:2])
    shares, clearances_m = np.transpose(results)
    figure(
        f"{len(results)} ponds: {shares.min():.1%} to {shares.max():.1%} fed; {clearances_m.round(1)} m from the banks"
    )
    assert 0.97 <= shares.min() <= shares.max() <= 1.03
    assert clearances_m.min() >= 1


def test_the_parameters_that_are_advised_do_no_harm(tmp_path, monkeypatch):
    advised = {"WP_SPEED": 1, "FENCE_ENABLE": 1, "FENCE_ACTION": 2}
    share, near_m, _, sitl = feed_one_pond(tmp_path, monkeypatch, 1, **advised)
    assert share >= 0.97 and near_m >= 1
    assert not [text for text in sitl.texts if "breach" in text.lower()]


def test_a_new_zone_stops_the_boat_and_a_kill_the_feed(tmp_path, figure):
    """As `crabmap run`, in real time."""
    pond, db = pond_of(shapely.box(0, 0, 30, 60)), tmp_path / "crabs.db"
    plan = make_plan(pond, 8)
    with writing(db) as connection:
        add_pond(connection, pond)
    with ExitStack() as stack:
        sitl = stack.enter_context(closing(Sitl(tmp_path, complex(*metres(plan.places)[0]))))
        port = stack.enter_context(sitl.real_time(tmp_path / "gps"))
        config = settings_file(tmp_path, port, mode="on", calibration=CALIBRATION, **SERVO)
        process = stack.enter_context(subprocess.Popen(cli.command("run", "--config", config, "--db", db)))
        stack.callback(process.kill)
        wait_for(lambda: state_of(db))

        def feed_by(plan, **choices):
            made = make_current(plan, db, config, **choices)
            wait_for(lambda: state_of(db) == "at-rest")
            time.sleep(1.5)
            sitl.start()
            wait_for(lambda: sitl.level and ask_status(db).feeding.fed_kg > plan.ration_kg - made.left_kg + 0.15, 90)
            return made

        advice = feed_by(plan).advice
        assert [each.split()[0] for each in advice] == ["WP_SPEED", "FENCE_ENABLE", "FENCE_ACTION"]
        pond = replace(pond, no_go=PLANE.in_degrees(shapely.MultiPolygon([shapely.box(0, 30, 8, 36)])))
        with writing(db) as connection:
            add_pond(connection, pond, replacing=True)
        wait_for(lambda: "withdrawn" in ask_status(db).problems.get("plan", ""))
        stopped_at = len(sitl.track_m)
        time.sleep(8)
        assert not sitl.level
        assert np.abs(np.array(sitl.track_m[stopped_at:]) - sitl.track_m[stopped_at]).max() < 3.5

        sitl.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 0, 21196)
        time.sleep(6)
        with pytest.raises(CrabmapError) as refusal:
            make_current(again := make_plan(pond, 8), db, config, rest=True)
        assert refusal.value.code is Code.BOAT_IN_AUTO
        sitl.set_mode(HOLD)
        made = feed_by(again, rest=True)
        assert (made.resumed, made.saved_fence) == (True, None)

        process.kill()
        killed_s = time.monotonic()
        wait_for(lambda: not sitl.level)
        figure(f"feed stopped {(stop_s := time.monotonic() - killed_s):.2f} s after the kill")
        assert stop_s < 2
