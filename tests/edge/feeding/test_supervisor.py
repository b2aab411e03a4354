"""A plan that is under way: changes to its pond, pauses, and what was missed. In warped time."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.wiring.feeding import drop_current, make_current
from maps.baiting.missions import mission_items
from maps.store.database import writing
from maps.store.ponds import add_pond, remove_pond, rename_pond
from tests.edge.feeding.conftest import LANE, stops_after_s, under_way
from tests.support.autopilot import Rover, held
from tests.support.feeder import plan_of
from tests.support.stores import PLANE, START_S

NET = PLANE.in_degrees(shapely.MultiPolygon([shapely.box(-5, 50, 5, 52)]))


def on_its_mission(boat, plan=LANE):
    boat.rover.mission, boat.rover.current_item = held(mission_items(plan)), 3
    return under_way(boat.go(0, 3))


def edit(boat, change, *arguments):
    with writing(boat.db) as connection:
        change(connection, *arguments)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ((add_pond, replace(LANE.pond, name="West", no_go=NET), True), Code.ROUTE_BLOCKED),
        ((remove_pond, "West"), Code.POND_REMOVED),
    ],
)
def test_a_change_to_the_pond_stops_the_feed_and_withdraws_the_mission(boat_with, change, code):
    boat = on_its_mission(boat_with(kind="servo"))
    edit(boat, add_pond, LANE.pond)
    edit(boat, rename_pond, "东塘", "West")
    assert boat.go(1j, 2).state == "feeding"
    edit(boat, *change)
    assert (stops_after_s(boat) < 1, boat.state, boat.supervisor.objection.code) == (True, "fault", code)
    assert [item[1] for item in boat.rover.mission[1:]] == [mav.MAV_CMD_NAV_DELAY]
    assert (boat.rover.current_item, boat.rover.mode, boat.rover.armed) == (1, Rover.AUTO, True)


def test_a_change_while_the_boat_is_off_holds_when_it_comes_on(boat_with):
    boat = under_way(boat_with())
    boat.kill()
    edit(boat.go(0, 2), add_pond, replace(LANE.pond, no_go=NET))
    boat.boot()
    assert (stops_after_s(boat) < 0, boat.supervisor.objection.code) == (True, Code.ROUTE_BLOCKED)


@pytest.mark.parametrize("why", ["another mission", "lapsed"])
def test_a_mission_that_is_not_the_plans_is_left_alone(boat_with, why):
    boat = on_its_mission(boat_with(kind="servo", lapse_h=30 / 3600))
    if why == "lapsed":
        boat.go(0, 20)
    else:
        boat.rover.mission += boat.rover.mission[-1:]
    before = list(boat.go(1j, 2).rover.mission)
    edit(boat, add_pond, replace(LANE.pond, no_go=NET))
    boat.rover.start()
    assert (boat.go(1j, 3).rover.mission, boat.rover.speed_m_s) == (before, 2)


@pytest.mark.parametrize("mavlink_1", [False, True])
def test_the_speed_is_kept_through_a_hold(boat_with, mavlink_1):
    boat = on_its_mission(boat_with(rover=Rover(mavlink_1=mavlink_1)))
    boat.rover.mode = Rover.HOLD
    boat.go(0, 4).rover.start()
    assert (boat.rover.speed_m_s, boat.go(1j, 0.4).rover.speed_m_s) == (2, 1)
    boat.go(1j, 3).rover.speed_m_s = 0.7  # a person's own choice stands
    assert boat.go(0.7j, 5).rover.speed_m_s == 0.7
    sent = {each.get_type() for each in boat.rover.received} | {each.command for each in boat.rover.commands()}
    assert not sent & {"PARAM_SET", "SET_MODE", mav.MAV_CMD_DO_SET_MODE, mav.MAV_CMD_COMPONENT_ARM_DISARM}


def test_with_no_autopilot_the_start_is_still_found(boat_with):
    """The lap's last leg lies across the way to its first, and a transit then runs beside that."""
    plan = plan_of(0, 30j, 10 + 30j, 10, 1, 1.5 + 12j, kg=[0.9, 0.3, 0.9, 0.27, 0])
    boat = boat_with(plan)
    boat.place_m = 6 + 0j
    boat.kill()
    boat.boot()
    boat.go(0, 4).go(-1, 6).go(1j, 28)
    assert sum(kg for kg, place_m in boat.landed if place_m.imag > 0.5) == pytest.approx(0.87, abs=0.06)


@pytest.mark.parametrize("cause", ["no-fix", "not-in-auto", "off-route", "too-fast"])
def test_missed_feed_has_its_true_cause_and_can_be_given(boat_with, monkeypatch, cause):
    monkeypatch.setattr("time.time", lambda: START_S + 600)
    boat = under_way(boat_with(rover=Rover()))
    report = boat.report
    if cause == "no-fix":
        boat.report = lambda *_: b""
    elif cause == "not-in-auto":
        boat.rover.mode = Rover.HOLD
    elif cause == "off-route":
        boat.go(1, 7)
    boat.go(*((3j, 20) if cause == "too-fast" else (1j, 30))).go(-1, 7 * (cause == "off-route"))
    boat.report, boat.rover.mode = report, Rover.AUTO
    boat.go(1j, 101 - boat.place_m.imag).go(0, 2)
    missed_kg = boat.control.status().missed_kg
    assert missed_kg == {cause: pytest.approx(3 - boat.delivered_kg, abs=0.1)} and missed_kg[cause] > 0.4
    assert boat.problem("feeding").code is Code.FEED_MISSED

    drop_current(boat.db)
    boat.go(-1j, 101).go(0, 2)
    assert make_current(LANE, boat.db).left_kg == pytest.approx(missed_kg[cause], abs=0.1)
    assert boat.go(0, 3).problem("feeding") is None
    assert boat.go(1j, 101).delivered_kg == pytest.approx(3, rel=0.04)


def test_a_fault_that_lasts_to_the_missions_end_is_reported_too(boat_with):
    boat = on_its_mission(boat_with(rover=Rover()))
    boat.board.speaks = False
    boat.go(1j, 94).rover.state = mav.MISSION_STATE_COMPLETE
    assert boat.go(0, 2).control.status().missed_kg == {"fault": pytest.approx(3 - boat.delivered_kg, abs=0.1)}


def test_the_rest_can_be_given_by_another_route(boat_with, monkeypatch):
    monkeypatch.setattr("time.time", lambda: START_S + 600)
    boat = under_way(boat_with(), 40).go(0, 2)
    first = len(boat.landed)
    back = plan_of(2 + 100j, 2, kg=[3])
    assert make_current(back, boat.db, rest=True).left_kg == pytest.approx(1.8, abs=0.2)
    boat.go(0.03 + 1j, 61).go(0, 3).go(-1j, 101)
    assert np.min([place_m.imag for _, place_m in boat.landed[first:]]) > 36
    assert boat.delivered_kg == pytest.approx(3, abs=0.2)
    with pytest.raises(CrabmapError, match="nothing is left of 2 kg"):
        make_current(plan_of(0, 100j, kg=[2]), boat.db, rest=True)
