"""The problems of ports, links and uploads keep their codes, can be translated, and show no password."""

import errno
import os
import time
from contextlib import closing

import pytest
import serial

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.text import without_passwords
from crabcore.translation import LANGUAGES, translate
from firmware_bridge import decoder
from firmware_bridge.feeder.board import BoardFeeder
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.listen import PortListener
from firmware_bridge.mavlink.autopilot import AutopilotState
from firmware_bridge.mavlink.client import autopilot_client
from firmware_bridge.mavlink.mission import upload
from firmware_bridge.port import lost_port_problem, open_port
from maps.baiting.missions import mission_items
from tests.crabmap.chinese import english_in
from tests.support.autopilot import Rover
from tests.support.feeder import FeedingBoat, plan_of

SOURCE = "socket://admin:s3cret@receiver.invalid:4001"


def assert_fit_to_show(problem):
    assert not english_in(translate(without_passwords(problem), "zh"), "MAVLink", "gpsd", "ModemManager")
    for language in LANGUAGES:
        assert "s3cret" not in translate(problem, language)
        assert "***@receiver.invalid" in translate(problem, language)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (OSError(errno.ENOENT, ""), Code.PORT_MISSING),
        (OSError(errno.EACCES, ""), Code.PORT_FORBIDDEN),
        (OSError(errno.EBUSY, ""), Code.PORT_BUSY),
        (OSError(errno.EAGAIN, ""), Code.PORT_BUSY),
        (ValueError(SOURCE), Code.PORT_MISSING),  # pyserial repeats the URL
    ],
)
def test_a_port_that_does_not_open(monkeypatch, error, code):
    def refuse(*_, **__):
        raise error

    monkeypatch.setattr(serial, "serial_for_url", refuse)
    with pytest.raises(CrabmapError) as caught:
        open_port(SOURCE, 9600)
    assert caught.value.code is code
    assert_fit_to_show(caught.value.problem)


def test_a_port_that_is_lost():
    assert_fit_to_show(lost_port_problem(SOURCE))


def test_a_board_that_does_not_answer(monkeypatch):
    loopback = serial.serial_for_url("loop://", timeout=0)
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: loopback)
    skipped_s = 0
    with closing(BoardFeeder(FeederSettings(source=SOURCE), lambda: time.monotonic() + skipped_s)) as feeder:
        feeder.hold(0)
        skipped_s = 3
        feeder.hold(0)
        assert feeder.problem.code is Code.FEEDER_SILENT
        assert_fit_to_show(feeder.problem)


def test_listening_to_a_silent_port_gives_the_links_own_code():
    ends = os.openpty()
    with pytest.raises(CrabmapError, match="nothing comes from") as caught:
        list(PortListener(os.ttyname(ends[1]), 9600).listen(0.1))
    for end in ends:
        os.close(end)
    assert caught.value.code is Code.LINK_SILENT
    assert not english_in(translate(caught.value.problem, "zh"))


def test_a_wrong_baud_rate_without_pymavlink_names_the_extra(monkeypatch):
    monkeypatch.setattr(decoder, "has_mavlink", lambda: False)
    problem = decoder.LinkDecoder().silence_problem("/dev/ttyUSB0", 9600, garbled=True)
    assert problem.code is Code.LINK_BAUD
    assert problem.endswith("probably wrong; " + decoder.MAVLINK_HINT)
    assert not english_in(translate(problem, "zh"), "MAVLink", "pip install")


@pytest.mark.parametrize(
    ("room", "cause"),
    [(2, "items; lower max_mission_items"), (8, "no room for a fence of 9 corners; its mission was cleared")],
)
def test_an_upload_that_is_refused(tmp_path, monkeypatch, room, cause):
    items = mission_items(plan_of(0, 100j, kg=[3]))
    fence = items[:1] * 9
    tasks = []
    with (
        FeedingBoat(tmp_path, monkeypatch, rover=Rover(room=room)) as boat,
        autopilot_client(boat.go(0, 2), AutopilotState()) as client,
        pytest.raises(CrabmapError, match=cause) as caught,
    ):
        upload(client, items, fence, progress=lambda task, _: tasks.append(task))
    assert caught.value.code is Code.UPLOAD_FAILED
    for text in [caught.value.problem, *tasks]:
        assert not english_in(translate(text, "zh"))
