"""What ArduRover 4.6.2 really sent, heard by the feeding of today."""

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.codes import Code
from firmware_bridge.feeder import RENEW_S
from maps.baiting.plan import read_plan
from tests.support.autopilot import Rover, captured
from tests.support.feeder import SERVO, FeedingBoat


class Listener(FeedingBoat):
    """Its link is a capture. What it sends goes nowhere."""

    def hear_all(self, path):
        self.report, rows = (lambda *_: b""), captured(path)
        for time_s, data in rows:
            while self.time_s + RENEW_S <= time_s - rows[0][0]:
                self.tick()
            self._hear(data)
        return self


@pytest.mark.parametrize("drive", ["drive-demo-from-start", "drive-demo-from-5m-east"])
def test_the_first_lane_is_fed_wherever_the_boat_starts(data, tmp_path, monkeypatch, drive, figure):
    plan = read_plan(data / "ardupilot/plan-demo.json")
    with Listener(tmp_path, monkeypatch, plan) as boat:
        share = boat.hear_all(data / f"ardupilot/{drive}.jsonl").delivered_kg / plan.ration_kg
        figure(f"{share:.1%} fed")
        assert (share, boat.problem("feeding")) == (pytest.approx(1, abs=0.03), None)


def test_a_boat_that_drops_its_speed_is_blamed_and_not_the_feeder(data, tmp_path, monkeypatch):
    """The capture begins at the refill. The plan's wait is too near the bank for today's rules, so it has none here."""
    plan = read_plan(data / "ardupilot/plan-timed-refill.json").model_copy(update={"refills": ()})
    with Listener(tmp_path, monkeypatch, plan) as boat:
        missed_kg = boat.hear_all(data / "ardupilot/timed-refill-drops-speed.jsonl").control.status().missed_kg
        assert missed_kg["too-fast"] > 2
        assert boat.problem("feeding").code is Code.FEED_MISSED and "faster than the plan" in boat.problem("feeding")


def test_a_mavlink_1_port_cannot_vouch_for_output_9(data, tmp_path, monkeypatch):
    with Listener(tmp_path, monkeypatch, **SERVO) as boat:
        monkeypatch.setattr(Listener, "level", 0)
        problem = boat.hear_all(data / "ardupilot/mavlink1-port.jsonl").problem()
        assert problem.code is Code.FEEDER_UNSAFE and "SERIALn_PROTOCOL to 2" in problem


@pytest.mark.parametrize(("capture", "mavlink_1"), [("upload-18-items", False), ("mavlink1-port", True)])
def test_the_stand_in_answers_an_upload_as_the_real_one_did(data, capture, mavlink_1):
    """It is sent what crabmap sent then."""
    rover, path = Rover(mavlink_1=mavlink_1), data / f"ardupilot/{capture}.jsonl"

    def of_the_mission(parts):
        codec = mav.MAVLink(None)
        codec.robust_parsing = True
        heard = [each for part in parts for each in codec.parse_buffer(part) or ()]
        asked = [each.seq for each in heard if each.get_type() == "MISSION_REQUEST"]
        results = [each.type for each in heard if each.get_type() == "MISSION_ACK"]
        item = [(each.seq, each.total) for each in heard if each.get_type() == "MISSION_CURRENT"][-1]
        return asked, results, item, {each.get_msgbuf()[0] for each in heard if each.get_type() == "HEARTBEAT"}

    rover._item_every_s = 1
    answers = [rover.turn(sent, time_s) for time_s, sent in [*captured(path, "tx"), (np.inf, b"")]]
    assert of_the_mission(answers) == of_the_mission([part for _, part in captured(path)])
