"""Other processes looking in on the loop."""

import socket
import time
from contextlib import ExitStack

import cv2
import numpy as np
import pytest

from crabcore.codes import Code
from edge.ipc.client import ask_status
from edge.ipc.instance_lock import address_of
from edge.ipc.requests import Router
from edge.live import doctor, onlooker
from edge.live.onlooker import Onlooker
from edge.live.preview import MOST_TRACK_POINTS, PreviewBuffer
from firmware_bridge.readings import Fix
from tests.support.loop_server import loop_server
from tests.support.warp import TRIP, WarpedBoat, film, thumbnail, truths


class CountingRouter(Router):
    def __init__(self):
        super().__init__()
        self.asked = []

    def answer(self, request, progress):
        self.asked.append(request)
        return super().answer(request, progress)


@pytest.fixture
def boat(tmp_path):
    router = CountingRouter()
    with WarpedBoat(tmp_path) as boat, loop_server(tmp_path, boat.status()) as server, server.serving(router):
        boat.loop.preview.add_routes(router)
        boat.asked = router.asked
        yield boat


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def test_pictures_boxes_and_the_track(boat, monkeypatch):
    assert (Onlooker(boat.db).view("port"), Onlooker(boat.db).track()) == (None, [])
    assert Onlooker(boat.run_until(0.5).db).view("port").boxes is None  # it has no fix yet
    monkeypatch.setattr(onlooker, "REFRESH_S", 600)
    counts = np.array([len(boxes) for boxes in truths()[1]])
    time_s = next(film()[at][0] for at in range(25, len(counts)) if counts[at - 3 : at].all())
    looking = Onlooker(boat.run_until(time_s).db)
    boat.asked.clear()
    view, *again = (looking.view("port") for _ in range(20))
    assert (again, len(boat.asked)) == ([view] * 19, 1)
    raw, enhanced = decoded(view.raw_jpeg), decoded(view.enhanced_jpeg)
    index = np.abs(truths()[0] - thumbnail(raw)).sum(axis=1).argmin()
    assert time_s - 1 < film()[index][0] < time_s and len(view.boxes) > 0
    assert np.array(view.boxes)[:, :4] * 320 / view.size_px[0] == pytest.approx(truths()[1][index], abs=0.1)
    assert enhanced.shape == raw.shape and enhanced.std() > raw.std()
    lon, lat = looking.track()[-1]
    assert (lat, lon) == pytest.approx(TRIP.pond.lat_lon(TRIP.boat.at(time_s - 0.5).antenna_m), abs=3e-5)


def test_stalled_and_garbled_requests_hold_up_nobody(boat):
    boat.run_until(3)
    with ExitStack() as stack:
        for request in (b"", b'{"ask": "picture", "camera": "port"}\n', b"[1]\n", b"\xff\n"):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(address_of(boat.db))
            client.sendall(request)
        assert b"does not understand" in client.recv(999)
        assert Onlooker(boat.db).view("port")


def test_with_no_loop_there_is_nothing_to_see(tmp_path):
    assert (Onlooker(tmp_path / "a.db").view("port"), Onlooker(tmp_path / "a.db").track()) == (None, [])
    with loop_server(tmp_path, store="a.db"):  # nor while one starts
        assert (Onlooker(tmp_path / "a.db").view("port"), Onlooker(tmp_path / "a.db").track()) == (None, [])


def test_the_track_is_bounded_and_keeps_its_start():
    preview = PreviewBuffer()
    for metres in range(20_000):
        preview.add_fix(Fix(time.time(), 31 + metres / 110_000, 119))
    lats = np.array(preview.track)[:, 1]
    assert MOST_TRACK_POINTS / 2 <= len(lats) <= MOST_TRACK_POINTS
    assert (lats[0], lats[-1]) == pytest.approx((31, 31 + 20 / 110), abs=2e-4)
    assert np.diff(lats).max() * 110_000 < 20


def test_problems_keep_their_codes_through_the_socket(boat):
    status = ask_status(boat.db)
    assert status.problem_codes == {"fix": "fix-none"}
    codes = {each.part: each.code for each in doctor.check_running(status) if not each.ok}
    assert codes == {"camera port": Code.CAMERA_SLOW, "fix": Code.FIX_NONE, "clock": Code.CLOCK_UNKNOWN}
