"""The feeder's commands and `crabmap run` as processes, over pseudo-terminals in real time."""

import math
import subprocess
import time
from contextlib import ExitStack, closing
from datetime import date
from types import SimpleNamespace

import pytest
import tomli
from pymavlink import mavwp
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.settings import load_baiting, load_settings
from crabmap.wiring.feeding import current, drop_current, make_current
from edge.feeding.ledger import FeedAccount, FeedingFolder
from edge.ipc.client import ask_status
from edge.live import doctor
from firmware_bridge.mavlink import client
from maps.baiting.fence import fence_items
from maps.baiting.missions import Mission, mission_items
from maps.store.database import writing
from maps.store.ponds import add_pond
from tests.support import cli
from tests.support.autopilot import Rover, held, mission_item
from tests.support.feeder import CALIBRATION, SERVO, plan_of
from tests.support.rig import wait_for
from tests.support.wire import Firmware, Navigator, said, settings_file, state_of

LANE = plan_of(0, 2000j, 4 + 2000j, kg=[60, 0], water_m=(-10, -10, 30, 2100))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("kind", ["serial", "servo"])
def test_feed_stops_when_the_fix_is_lost_the_cable_pulled_or_the_process_killed(tmp_path, stack, kind, full, figure):
    if kind == "servo" and not full:
        pytest.skip("it runs with --full; test_session.py has the same faults in warped time")
    navigator = stack.enter_context(closing(Navigator(tmp_path / "gps", Rover() if kind == "servo" else None)))
    feeder = navigator if navigator.rover else stack.enter_context(closing(Firmware(tmp_path / "feeder")))
    device = SERVO if navigator.rover else {"source": str(feeder.path)}
    config, db = settings_file(tmp_path, navigator, mode="on", calibration=CALIBRATION, **device), tmp_path / "crabs.db"

    def start():
        process = stack.enter_context(subprocess.Popen(cli.command("run", "--config", config, "--db", db)))
        stack.callback(process.kill)
        return process

    process = start()
    wait_for(lambda: state_of(db))
    made = make_current(LANE, db, config)
    assert (made.mode, made.uploaded_items) == ("on", len(mission_items(LANE)) if navigator.rover else None)
    wait_for(lambda: any('rested_in_turn":"' in each.read_text() for each in tmp_path.glob("*.feeding/ledger*")))
    assert feeder.levels == [(0, 0)]
    navigator.speed_m_s = 1.0
    if navigator.rover:
        navigator.rover.current_item = 3
        navigator.rover.start()

    def stop_s(fault):
        """From a moment at which it runs."""
        wait_for(lambda: feeder.levels[-1][1] and state_of(db) == "feeding")
        fault()
        began_s = time.monotonic()
        time.sleep(2.3)
        stopped_s, level = feeder.levels[-1]
        return math.inf if level else stopped_s - began_s

    stops_s = {"fix": [], "cable": [], "kill": []}
    for turn in range(5 if full else 1):
        stops_s["fix"].append(stop_s(lambda: setattr(navigator, "has_fix", False)))
        navigator.has_fix = True
        stops_s["cable"].append(stop_s(lambda: setattr(feeder, "is_whole", False)))
        if not turn:
            found = {each.part: each.code for each in doctor.check_running(ask_status(db))}
            assert found["feeder"] is Code.FEEDER_SILENT
            assert "kg for 东塘" in said("status", "--db", db)
        feeder.is_whole = True
        if not turn and full:
            with pytest.raises(CrabmapError, match=r"the boat is (moving|in Auto)"):
                make_current(LANE, db, config)
        stops_s["kill"].append(stop_s(process.kill))
        process = start() if full and process.wait() else None
    figure(", ".join(f"{name}: at most {max(each):.2f} s in {len(each)}" for name, each in stops_s.items()))
    assert max(map(max, stops_s.values())) < 2
    if process:
        assert stop_s(process.terminate) < 0.5 and process.wait() == 0
        assert "东塘" in said("feedings", "--db", db)


def test_calibrating(tmp_path, stack):
    feeder = stack.enter_context(closing(Firmware(tmp_path / "feeder")))
    config = settings_file(tmp_path, source=str(feeder.path))
    arguments = "calibrate-feeder", "--config", config, "--seconds", 1, "--levels"
    printed = said(*arguments, "1，0.5", input="y\n450\n20 g\nY\n0,05\n").splitlines()[-1]
    _, (on_s, half), (off_s, _), (_, whole), (_, last) = feeder.levels
    assert (half, whole, last) == (500, 1000, 0)
    config.write_text(config.read_text().replace("[feeder]", f"[baiting]\nmax_kg_per_min = 9\n[feeder]\n{printed}"))
    (_, least), (_, most) = tomli.loads(printed)["calibration"]
    assert least == pytest.approx(0.02 / (off_s - on_s) * 60, rel=0.3) and most > least
    assert (load_baiting(config).min_kg_per_min, load_settings(config).baiting.max_kg_per_min) == (least, most)
    with pytest.raises(CrabmapError, match="--levels must be"):
        said(*arguments, "0.5,30")

    settings, before = load_settings(config), feeder.levels
    assert doctor.check_feeder(settings.feeder, settings.gps, lambda *_: None).ok and feeder.levels == before


@pytest.fixture
def autopilot(tmp_path, stack, monkeypatch):
    monkeypatch.setattr(client, "ANSWER_WAIT_S", 0.3)
    navigator = stack.enter_context(closing(Navigator(tmp_path / "gps", Rover())))
    navigator.rover.mission = [mission_item(mav.MAV_CMD_NAV_WAYPOINT)] * 30
    return navigator, navigator.rover, tmp_path / "crabs.db", settings_file(tmp_path, navigator)


def test_the_command_uploads_over_a_lossy_link_and_starts_nothing(autopilot, tmp_path):
    (_, rover, db, config), lost = autopilot, set()

    def once(message):
        key = message.get_type(), getattr(message, "seq", None)
        return key in {("MISSION_ITEM_INT", 1), ("MISSION_REQUEST", 3)} - lost and not lost.add(key)

    rover.loses = once
    (tmp_path / "计划.json").write_text(LANE.to_json(), encoding="utf-8")
    printed = said("use-plan", tmp_path / "计划.json", "--config", config)
    items = mission_items(LANE)
    assert f"Uploaded its mission of {len(items)} items" in printed and "Feeding is off" in printed and len(lost) == 2
    assert [(each[1], *each[4:6], *each[8:10]) for each in rover.mission] == [
        (each.command, *each.params[:2], round(each.lat * 1e7), round(each.lon * 1e7)) for each in items
    ]
    assert "Check the autopilot: WP_SPEED is 2" in printed and "saved" not in printed
    assert rover.fence == held(fence_items(LANE))
    assert (rover.current_item, current(db).pond) == (1, "东塘")
    assert {each.get_type() for each in rover.received} == {
        "HEARTBEAT",
        "COMMAND_LONG",
        "PARAM_REQUEST_READ",
        "MISSION_REQUEST_LIST",
        "MISSION_COUNT",
        "MISSION_ACK",
        "MISSION_ITEM_INT",
    }
    assert {each.command for each in rover.commands()} == {511, mav.MAV_CMD_DO_SET_MISSION_CURRENT}
    assert said("feedings", "--db", db).split()[-5:] == ["60.00", "0.00", "0.00", "东塘,", "boat"]
    assert "the feeder stops" in said("drop-plan", "--db", db) and current(db) is None


def test_another_fence_is_saved_before_it_is_replaced(autopilot):
    _, rover, db, config = autopilot
    rover.fence = [[0, mav.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, 0, 1, 80, 0, 0, 0, 316_200_001, 1_197_400_001, 0]]
    (loader := mavwp.MAVWPLoader()).load(make_current(LANE, db, config).saved_fence)
    assert [(each.command, each.param1, each.x, each.y) for each in loader.wpoints] == [
        (5003, 80, 31.6200001, 119.7400001)
    ]
    other = plan_of(0, 90j, kg=[2])
    assert make_current(other, db, config, replacing=True).saved_fence is None  # that one was crabmap's
    assert rover.fence == held(fence_items(other))


def test_a_mavlink_1_port_gets_no_fence_and_is_named(autopilot):
    _, rover, db, config = autopilot
    rover.mavlink_1, rover.parameters = True, rover.parameters | {"WP_SPEED": 1, "FENCE_ENABLE": 1, "FENCE_ACTION": 2}
    time.sleep(0.1)
    made = make_current(LANE, db, config)
    assert (made.fenced, rover.fence, [each.code for each in made.advice]) == (False, [], [Code.FENCE_UNSENT])


def test_a_stop_during_the_upload_holds(autopilot):
    _, rover, db, config = autopilot
    stops = []
    rover.loses = lambda each: each.get_type() == "MISSION_COUNT" and not stops and stops.append(drop_current(db))
    with pytest.raises(CrabmapError, match="stopped meanwhile"):
        make_current(LANE, db, config)
    assert (stops, current(db)) == ([True], None)


def test_the_rest_of_a_feeding_begins_where_it_stopped(autopilot):
    _, rover, db, config = autopilot
    plan = plan_of(0, 60j, 8 + 60j, 8, 16, 16 + 60j, kg=[1, 0, 1, 0, 1])
    make_current(plan, db, upload=False)
    folder = FeedingFolder(db)
    ledger = folder.ledger(feeding := current(db))
    folder.save_ledger(feeding, ledger.model_copy(update={"real": FeedAccount(drawn_kg=2.2, fed_m=[(0, 148)])}))
    drop_current(db)
    assert "Carrying on with 东塘: 0.8 of 3 kg is left" in said("use-plan", "--config", config)
    assert Mission(plan).along_m[rover.current_item] == pytest.approx(138, abs=0.1)


def test_px4_is_sent_no_home_and_goes_back_to_the_first_item(autopilot):
    _, rover, db, config = autopilot
    rover.kind = mav.MAV_AUTOPILOT_PX4
    assert make_current(LANE, db, config).uploaded_items == len(rover.mission)
    assert [each[:2] for each in rover.mission] == [[each.frame, each.command] for each in mission_items(LANE)[1:]]
    assert rover.current_item == 0


def started_at_item_2(rover):
    def spy(message):
        if message.get_type() == "MISSION_ITEM_INT" and message.seq == 2:
            rover.start()
            rover._beat_s = -math.inf
            return True

    rover.loses = spy


@pytest.mark.parametrize(
    ("spoil", "cause", "items_left"),
    [
        (lambda navigator: setattr(navigator, "speed_m_s", 0.5), "the boat is moving", 30),
        (lambda navigator: navigator.rover.start(), "is in Auto", 30),
        (
            lambda navigator: setattr(navigator.rover, "mode", Rover.AUTO),
            "Hold or Manual first, even if it is disarmed",
            30,
        ),
        (lambda navigator: setattr(navigator, "place_m", 550 + 0j), "the boat is 520 m outside 东塘", 30),
        (lambda navigator: setattr(navigator.rover, "room", 3), "no room for", 30),
        (
            lambda navigator: setattr(navigator.rover, "loses", lambda m: getattr(m, "seq", 0) == 3),
            "not answer; its mission was cl",
            0,
        ),
        (lambda navigator: started_at_item_2(navigator.rover), "started during the upload; its mission was cleared", 0),
    ],
)
def test_a_refused_or_broken_upload_leaves_no_plan_and_no_half_mission(autopilot, spoil, cause, items_left):
    navigator, rover, db, config = autopilot
    spoil(navigator)
    with pytest.raises(CrabmapError, match=cause):
        make_current(LANE, db, config)
    assert (len(rover.mission), list(db.parent.glob("crabs*"))) == (items_left, [])


def test_a_plan_that_does_not_suit_the_boat_or_the_pond_is_refused(tmp_path):
    db, config = tmp_path / "crabs.db", settings_file(tmp_path, calibration=[[1, 1.5]])
    with pytest.raises(CrabmapError, match=r"needs 1.80 kg a minute, and this feeder gives at most 1.5"):
        make_current(LANE, db, config)
    config.write_text(settings_file(tmp_path).read_text() + "[baiting]\nhopper_kg = 25")
    with pytest.raises(CrabmapError, match="hopper_kg = 60, and this one has 25"):
        make_current(LANE, db, config)
    config.unlink()
    with pytest.raises(CrabmapError, match="days old; plan again"):
        make_current(LANE.model_copy(update={"map_days": (date(2020, 6, 1),) * 2}), db)
    with pytest.raises(CrabmapError, match="a boat stores to a file"):
        make_current(LANE, "postgresql://server/crabs")
    with writing(db) as connection:
        add_pond(connection, plan_of(0, 1j, kg=[1], water_m=(-10, -10, 30, 2100), no_go_m=(-1, 50, 1, 52)).pond)
    with pytest.raises(CrabmapError, match="leaves the open water of 东塘"):
        make_current(LANE, db)
    assert current(db) is None
    assert "no plan is current" in cli.refused("drop-plan", cwd=tmp_path)


@pytest.mark.parametrize(
    ("feeder", "cause"),
    [
        ({"mode": "yes"}, r"mode in \[feeder\]: Input should be 'off', 'dry-run' or 'on'"),
        ({"enabled": True}, "it has no enabled; set mode"),
        ({"source": "/dev/null"}, "has the same source"),
        ({"kind": "relay"}, "'serial' or 'servo'"),
        ({"kind": "servo", "channel": 9, "full_pwm": 2000}, "needs a channel, an off_pwm"),
        ({"channel": 9}, 'need kind = "servo"'),
        ({"calibration": [[0.5, 2], [1, 1]]}, "above the one before"),
        ({"calibration": [[50, 2]]}, r"calibration in \[feeder\]"),
        ({"delay_s": 1}, r"belongs under \[baiting\]"),
    ],
)
def test_bad_settings_are_named(tmp_path, feeder, cause):
    with pytest.raises(CrabmapError, match=cause):
        load_settings(settings_file(tmp_path, SimpleNamespace(path="/dev/null"), **feeder))
