"""Every rule of feeding, from a link's bytes to the reference firmware or a stand-in for ArduPilot, in warped time."""

import errno
import json
import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import shapely
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import translate
from crabmap.wiring.feeding import current, drop_current, make_current
from edge.feeding import ledger
from maps.baiting.plan import Plan
from maps.baiting.planner import make_plan
from maps.baiting.settings import BaitingSettings
from maps.store.database import reading
from maps.store.feeding import list_feedings, read_feed
from maps.store.merge import merge
from pondsim import spreader
from tests.crabmap.chinese import english_in
from tests.edge.feeding.conftest import LANE, stops_after_s, under_way
from tests.support import baiting
from tests.support.autopilot import Rover, mission_item
from tests.support.feeder import SERVO, FeedingBoat, mavlink, nmea, plan_of
from tests.support.stores import PLANE, START_S

KINDS = pytest.mark.parametrize("kind", ["serial", "servo"])


def report_with(boat, spoil):
    boat.report = partial(spoil, boat.report, boat.time_s, boat.reported_m)


FAULTS = {
    "killed": lambda boat: boat.kill(),
    "cable pulled": lambda boat: (
        vars(boat.board).update(hears=False) or (boat.rover and vars(boat).update(linked=False))
    ),
    "no fixes": lambda boat: report_with(boat, lambda *_: b""),
    "a frozen place": lambda boat: report_with(boat, lambda report, _, at_m, t, m, v: report(t, at_m, v)),
    "a frozen time": lambda boat: report_with(boat, lambda report, at_s, _, t, m, v: report(at_s, m, v)),
    "late fixes": lambda boat: report_with(boat, lambda report, at_s, _, t, m, v: report(at_s + (t - at_s) / 9, m, v)),
    "a jump": lambda boat: report_with(boat, lambda report, _, __, t, m, v: report(t, m + 30j, v)),
    "dropped": lambda boat: drop_current(boat.db),
}
ONLY = {
    "serial": {
        "a void fix": lambda boat: vars(boat).update(report=partial(nmea, status="V")),
        "no acknowledgements": lambda boat: vars(boat.board).update(speaks=False),
    },
    "servo": {
        "dead reckoning": lambda boat: vars(boat).update(report=partial(mavlink, measured_s=boat.time_s)),
        "no acknowledgements": lambda boat: vars(boat.rover).update(loses=lambda m: m.get_type() == "COMMAND_ACK"),
        "hold": lambda boat: vars(boat.rover).update(mode=Rover.HOLD),
        "disarmed": lambda boat: vars(boat.rover).update(armed=False),
        "trim changed": lambda boat: boat.rover.parameters.update(SERVO9_TRIM=1500),
    },
}


@KINDS
def test_feed_stops_within_2_s_of_any_fault(boat_with, kind, full, figure):
    worst_s = {}
    for name, fault in (FAULTS | ONLY[kind]).items():
        for phase_s in np.arange(10 if full else 1) / 10:  # of the fault, between one fix and the next
            fault(boat := under_way(boat_with(kind=kind), 3 + phase_s))
            worst_s[name] = max(stops_after_s(boat), worst_s.get(name, 0))
    figure(f"at worst, in seconds: {worst_s}")
    assert {name: seconds for name, seconds in worst_s.items() if not 0 < seconds <= 2} == {}


def test_it_stops_at_rest_on_land_in_a_no_go_zone_and_off_the_route(boat_with):
    """The boat strays 3.5 m to the east of its lane, where there is a zone and then a spit of land."""
    water, zone = shapely.box(-20, -9, 20, 110) - shapely.box(3.1, 50, 20, 70), shapely.box(3.1, 20, 9, 30)
    plan = Plan(**LANE.model_dump() | {"water": PLANE.in_degrees(water), "no_go": PLANE.in_degrees(zone)})
    boat = under_way(boat_with(plan))
    assert (stops_after_s(boat, 0) <= 1.1, boat.state) == (True, "at-rest")
    assert boat.go(0.35 + 1j, 10).go(1j, 10).state == "outside-pond" and boat.go(1j, 8).state == "feeding"
    assert boat.go(1, 8).state == "off-route" == boat.go(1j, 2).state
    assert boat.go(-1, 8).go(1j, 20).state == "outside-pond"
    north_m = np.array([place_m.imag for _, place_m in boat.landed])
    assert not ((north_m > 19.7) & (north_m < 29.9) | (north_m > 49.7)).any()
    east_m = np.array([place_m.real for _, place_m in boat.landed])
    assert np.abs(east_m - east_m.clip(0, 3.5)).max() < 1.1  # beyond the lane on one side and the stray on the other


@pytest.mark.parametrize("speed_m_s", [0.35, 1.3])
def test_feed_lands_where_the_plan_puts_it_at_any_speed(boat_with, speed_m_s):
    """A transit, a stretch that needs pulses, a heavy one, and a transit."""
    plan = plan_of(0, 8j, 28j, 43j, 52j, kg=[0, 0.1, 0.5, 0])
    boat = boat_with(plan, baiting={"delay_s": 2}).go(speed_m_s * 1j, 52 / speed_m_s)
    kg, places_m = np.array(boat.landed).T
    landed_kg = np.histogram(places_m.imag + 2 * speed_m_s, [-9, 6, 26, 46, 99], weights=kg.real)[0]
    assert landed_kg == pytest.approx([0, 0.09, 0.51, 0], abs=0.025)
    assert kg.real.min() * 600 >= 0.74  # never below the lowest rate
    starts = np.flatnonzero(np.diff(places_m.imag, prepend=-9, append=99) > 0.15 * speed_m_s)
    assert len(starts) > 6 and np.diff(starts)[:-1].min() >= 5  # only the transit cuts a pulse short


def test_a_second_pass_feeds_only_what_the_first_missed(boat_with):
    boat = under_way(boat_with(plan_of(0, 50j, kg=[1.5])), 15)
    report, boat.report = boat.report, lambda *_: b""
    boat.go(1j, 20).report = report
    assert boat.go(1j, 16).delivered_kg == pytest.approx(0.9, abs=0.1)
    boat.control.close()
    boat.boot()
    first = len(boat.go(-1j, 51).landed)
    assert boat.go(1j, 51).delivered_kg == pytest.approx(1.5, rel=0.04)
    assert boat.landed[first][1].imag > 14 and boat.landed[-1][1].imag < 42


def test_no_run_of_power_cuts_exceeds_the_ration(boat_with, figure):
    boat, rng, cuts = boat_with(plan_of(0, 40j, kg=[1.2])), np.random.default_rng(0), 0
    while boat.state != "spent":
        boat.go(1j, rng.uniform(5, 9)).kill()
        boat.go(1j, 1.5)
        cuts, kept = cuts + 1, ledger.FeedingFolder(boat.db).ledger(current(boat.db))
        assert boat.delivered_kg <= kept.real.drawn_kg * 1.03  # the calibration is not exact
        boat.place_m *= boat.place_m.imag < 36  # the mission begins again
        boat.boot()
        boat.go(1j, 0.1)
        assert cuts < 50
    figure(f"{boat.delivered_kg:.2f} of 1.2 kg, after {cuts} cuts")
    assert cuts > 3 and 1.2 - 0.16 * cuts < boat.delivered_kg <= 1.2
    assert stops_after_s(boat) < 0


def test_a_plan_that_arrives_under_way_waits_for_rest(boat_with, monkeypatch):
    monkeypatch.setattr("time.time", lambda: START_S + 60)
    boat = boat_with(None).go(1j, 3)
    assert boat.state == "no-plan"
    make_current(LANE, boat.db)  # as if the boat had moved off just after it was checked
    assert (boat.go(1j, 5).state, boat.landed) == ("awaiting-rest", [])
    boat.kill()
    boat.boot()
    assert (boat.go(1j, 6).state, boat.landed) == ("awaiting-rest", [])
    under_way(boat.go(0, 3))

    assert drop_current(boat.db) and not drop_current(boat.db) and current(boat.db) is None
    before_kg = boat.go(1j, 2).delivered_kg
    made = make_current(LANE, boat.db)
    assert made.resumed and made.left_kg == pytest.approx(3 - before_kg, abs=0.01)
    assert (boat.go(1j, 5).state, boat.delivered_kg) == ("awaiting-rest", before_kg)
    assert under_way(boat.go(0, 3)).control.status().fed_kg == pytest.approx(boat.delivered_kg, rel=0.05)


def test_a_plan_lapses_even_across_a_restart(boat_with):
    boat = under_way(boat_with(lapse_h=15 / 3600))
    assert (boat.go(1j, 9).state, stops_after_s(boat) < 0) == ("lapsed", True)
    boat.kill()
    boat.boot()
    assert (stops_after_s(boat) < 0, boat.state) == (True, "lapsed")


def test_a_dry_run_sends_nothing_and_spends_nothing(boat_with, tmp_path):
    boat = boat_with(mode="Dry run", calibration=[])
    boat.board.write = None
    assert (boat.go(1j, 20).state, boat.landed) == ("feeding", [])
    boat.control.close()
    del boat.board.write
    with reading(boat.db) as connection:
        (fed,) = list_feedings(connection)
    assert (fed.fed_kg, fed.dry_run_kg) == (0, pytest.approx(0.6, abs=0.05))
    boat.settings = boat_with(None).settings
    boat.place_m = 0j
    boat.boot()
    boat.go(0, 6).go(1j, 20)
    assert boat.control.status().fed_kg == pytest.approx(0.6, abs=0.05)


def test_what_was_commanded_is_stored_even_while_the_store_is_locked(boat_with):
    boat = boat_with()
    with closing(sqlite3.connect(boat.db)) as reader:
        reader.execute("BEGIN EXCLUSIVE")
        under_way(boat, 20).go(0, 2)
    with reading(boat.stored()) as connection:
        rows = read_feed(connection, current(boat.db).id)
    assert sum(row.kg for row in rows) == pytest.approx(boat.delivered_kg, rel=0.02)
    assert all(0 < row.end_s - row.start_s < 1.2 and (row.leg, row.dry_run) == (0, False) for row in rows)
    for row in rows[:-1]:  # it left at 6 s, and the feeder's delay is half a second
        assert PLANE.east_north_m(row.end_lat, row.end_lon) == pytest.approx((0, row.end_s - START_S - 5.5), abs=0.1)


def test_another_boats_plan_does_not_become_current_by_a_merge(boat_with):
    first, second = boat_with(), boat_with(None)
    merge([first.db], second.db)
    assert (second.go(0, 2).go(1j, 5).state, second.landed) == ("no-plan", [])


def test_nothing_is_fed_that_cannot_be_noted(boat_with, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    boat = under_way(boat_with())
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "write_text", full_disk)
        drawn_kg = ledger.FeedingFolder(boat.db).ledger(current(boat.db)).real.drawn_kg
        assert boat.go(1j, 10).delivered_kg < drawn_kg
        assert (boat.state, boat.problem("feeding").code) == ("fault", Code.RATION_UNKEPT)
    assert under_way(boat).problem("feeding") is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: path.write_text(""),
        lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2})),
    ],
)
def test_a_lost_ledger_is_never_a_fresh_ration(boat_with, spoil):
    boat = under_way(boat_with())
    boat.kill()
    spoil(*boat.db.parent.glob("*.feeding/ledger-*"))
    boat.go(1j, 2).boot()
    assert (stops_after_s(boat) < 0, boat.problem("feeding").code) == (True, Code.PLAN_UNUSABLE)


@pytest.mark.parametrize("name", ["current.json", "ledger-*.json"])
def test_a_newer_crabmaps_files_feed_nothing_and_ask_for_an_upgrade(boat_with, name):
    boat = under_way(boat_with())
    boat.kill()
    (path,) = boat.db.parent.glob(f"*.feeding/{name}")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2, "new_key": 1}))
    boat.go(1j, 2).boot()
    assert stops_after_s(boat) < 0
    problem = boat.problem("feeding")
    assert problem.code is Code.PLAN_UNUSABLE
    assert problem.endswith("of format 2, from a newer crabmap; upgrade crabmap")


def test_an_uncalibrated_or_outrun_feeder_is_reported(boat_with):
    boat = boat_with(calibration=[]).go(1j, 5)
    assert (boat.problem().code, boat.landed) == (Code.FEEDER_UNCALIBRATED, [])
    boat = boat_with().go(3j, 30)
    assert boat.problem("feeding").code is Code.FEED_MISSED
    assert boat.delivered_kg < 1.5


@pytest.mark.parametrize(
    ("rover", "mission", "cause"),
    [
        ({"trim": 1500}, [], "SERVO9_TRIM, which is 1500"),
        ({"function": 1}, [], "SERVO9_FUNCTION is 1"),
        ({"function": 70}, [], "SERVO9_FUNCTION is 70"),
        ({"kind": mav.MAV_AUTOPILOT_PX4}, [], "only ArduPilot"),
        ({}, [mission_item(mav.MAV_CMD_DO_SET_SERVO, 9, 1900)], "item 40 sets it"),
        ({}, [mission_item(mav.MAV_CMD_DO_REPEAT_SERVO, 10, 1900)], "item 40 takes"),
        ({}, [mission_item(mav.MAV_CMD_DO_REPEAT_RELAY)], "item 40 takes"),
    ],
)
def test_a_servo_that_could_latch_on_is_never_run(boat_with, rover, mission, cause):
    rover = Rover(**rover)
    rover.mission = [mission_item(mav.MAV_CMD_DO_SET_SERVO, 10, 1900)] * 40 + mission
    rover.start()
    boat = boat_with(kind="servo", rover=rover).go(1j, 4)
    assert (boat.problem().code, boat.landed) == (Code.FEEDER_UNSAFE, [])
    assert cause in boat.problem()
    assert not english_in(translate(boat.problem(), "zh"), "ArduPilot")
    sent = {each.command for each in rover.commands()}
    assert sent <= {mav.MAV_CMD_SET_MESSAGE_INTERVAL, *[mav.MAV_CMD_DO_SET_SERVO] * len(mission)}
    if mission:
        rover.mission[40] = rover.mission[0]
        under_way(boat, 4)


def test_a_servo_is_only_ever_latched_off_and_is_freed_when_stranded(boat_with):
    boat = under_way(boat_with(kind="servo"))
    boat.velocity_m_s = 0j
    boat.rover.repeat(10, 1900, 1, 2, boat.now())  # a ground station takes the only timer
    assert stops_after_s(boat, 0) < 1
    boat.rover.pwm[9] = 1900  # and latches the feeder on
    assert stops_after_s(boat, 0) < 1
    commands = [each for each in boat.rover.commands() if each.command != mav.MAV_CMD_SET_MESSAGE_INTERVAL]
    assert {(each.command, each.param1, each.param3, each.param4) for each in commands} == {
        (183, 9, 0, 0),
        (184, 9, 1, 2),
    }
    assert {each.param2 for each in commands if each.command == mav.MAV_CMD_DO_SET_SERVO} == {1000}

    boat.rover.pwm[9], boat.rover.loses = 1900, lambda message: message.get_type() == "COMMAND_LONG"
    assert boat.go(0, 3).problem().code is Code.FEEDER_STUCK


def test_a_board_beside_px4_feeds_only_in_mission_mode(boat_with):
    boat = boat_with(rover=Rover(kind=mav.MAV_AUTOPILOT_PX4))
    boat.rover.start()  # ArduPilot's number for Auto
    assert (boat.go(1j, 3).state, boat.landed) == ("not-in-auto", [])
    _, main_mode, sub_mode = mavutil.px4_map["MISSION"]
    boat.rover.mode = sub_mode << 24 | main_mode << 16
    assert boat.go(1j, 4).level > 0.4


def test_a_mission_that_changes_is_searched_again(boat_with):
    boat = under_way(boat_with(kind="servo"))
    boat.rover.mission.append(mission_item(mav.MAV_CMD_DO_REPEAT_SERVO, 10, 1900))
    assert (stops_after_s(boat) < 2, boat.problem().code) == (True, Code.FEEDER_UNSAFE)


def test_a_second_ration_needs_asking_for(boat_with, monkeypatch):
    boat, other = under_way(boat_with()).go(0, 2), plan_of(5, 5 + 90j, kg=[2])
    other = other.model_copy(update={"pond_name": "西塘"})  # it has been renamed
    monkeypatch.setattr("time.time", lambda: START_S + 3600)
    for remembered in ("by the ledger", "by the store"):
        with pytest.raises(CrabmapError, match=r"西塘 has had 0.\d kg in the last few hours") as caught:
            make_current(other, boat.stored())
        assert (caught.value.code, current(boat.db).ration_kg) == (Code.FED_ALREADY, 3), remembered
        make_current(plan_of(99, 99 + 100j, kg=[3], water_m=(90, -9, 110, 110)), boat.db, replacing=True)
    assert not make_current(other, boat.db, again=True, replacing=True).resumed
    monkeypatch.setattr("time.time", lambda: START_S + 7 * 3600)
    assert make_current(LANE, boat.db, replacing=True).left_kg == 3


def test_a_simulated_boat_delivers_the_plan(tmp_path, monkeypatch, full, figure):
    """It swings wide and strays, its fixes are noisy, and its feeder's curve is not quite the calibration's."""
    errors = []
    for seed in range(24 if full else 1):
        rng = np.random.default_rng(seed)
        water_m, no_go_m, settings = baiting.random_pond(seed) if full else (shapely.box(0, 0, 22, 30), None, {})
        ration_kg = water_m.area * rng.uniform(0.001, 0.008) * (4 if seed % 8 == 7 else 1)  # that needs several laps
        try:
            plan = make_plan(baiting.pond_of(water_m, no_go_m), ration_kg, BaitingSettings(**settings))
        except CrabmapError:  # no route fits this pond
            continue
        if seed % 3 == 0:  # as uneven as a clustered pond's
            legs = [leg.model_copy(update={"bait_kg": leg.bait_kg * rng.uniform(0.1, 1)}) for leg in plan.legs]
            plan = Plan(
                **plan.model_dump() | {"legs": legs, "ration_kg": (ration_kg := sum(leg.bait_kg for leg in legs))}
            )
        voyage = spreader.drive(*baiting.mission_route(plan), plan.settings.turn_radius_m, seed)
        (folder := tmp_path / str(seed)).mkdir()
        with FeedingBoat(folder, monkeypatch, plan, **({"rover": Rover()} | SERVO if seed % 2 else {})) as boat:
            path_m, report = voyage.reported_m @ [1, 1j], boat.report

            def noisy(time_s, place_m, velocity_m_s, report=report, rng=rng):
                errors = rng.normal(0, 1, (2, 2)) @ [1, 1j]
                return report(time_s, place_m + 0.1 * errors[0], velocity_m_s + 0.03 * errors[1])

            boat.place_m, boat.report = path_m[0], noisy
            if boat.go(0, 8).rover:
                boat.rover.start()
            for step_m in np.diff(path_m):
                boat.go(step_m / spreader.STEP_S, spreader.STEP_S)
            boat.go(0, 2)
        with reading(boat.db) as connection:
            rows = read_feed(connection, current(boat.db).id)
        assert sum(row.kg for row in rows) == pytest.approx(boat.delivered_kg, rel=0.02)
        errors.append(boat.delivered_kg / ration_kg - 1)
    figure(f"{len(errors)} ponds: {min(errors):+.1%} to {max(errors):+.1%} of the ration, mean {np.mean(errors):+.1%}")
    assert len(errors) >= (20 if full else 1) and np.abs(errors).max() < 0.05
