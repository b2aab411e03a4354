import pytest

from tests.support.autopilot import Rover
from tests.support.feeder import SERVO, FeedingBoat, plan_of

LANE = plan_of(0, 100j, kg=[3])
"""At 1 m/s it takes 1.8 kg a minute, so the feeder runs steadily."""


@pytest.fixture
def boat_with(tmp_path, monkeypatch):
    boats = []

    def make(plan=LANE, kind="serial", **more):
        more = ({"rover": Rover()} | SERVO if kind == "servo" else {}) | more
        (folder := tmp_path / str(len(boats))).mkdir()
        boats.append(boat := FeedingBoat(folder, monkeypatch, plan, **more))
        return boat.go(0, 6)

    yield make
    for boat in boats:
        boat.__exit__()


def under_way(boat, seconds=6):
    if boat.rover:
        boat.rover.start()
    assert boat.go(1j, seconds).level > 0.4 and boat.state == "feeding"
    return boat


def stops_after_s(boat, velocity_m_s=1j):
    began_s = boat.time_s
    return round(boat.go(velocity_m_s, 5).last_ran_s - began_s, 3)
