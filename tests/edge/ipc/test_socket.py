"""The loop's socket: its types, its limits and its refusals."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import get_args

import pytest
from pydantic import ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.translation import tr, translate
from edge.feeding.states import FeedingState
from edge.ipc import server as rpc
from edge.ipc.client import ask, ask_status, find_loop
from edge.ipc.instance_lock import InstanceLock, address_of
from edge.ipc.requests import Router, TrackRequest, TrackResponse, UploadRequest, UploadResponse
from edge.ipc.status import FeedingStatus, StartingStatus, StoppedStatus
from tests.support.loop_server import STATUS, loop_server
from tests.support.rig import wait_for

TRACK = TrackResponse(lon_lat=[(119.74, 31.62)])
UPLOAD = UploadRequest(plan_json="x" * 1_000_000, first_item=1)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "crabs.db"


@contextmanager
def answering(db, kind=TrackRequest, handler=lambda request, progress: TRACK):
    router = Router()
    router.add(kind, handler)
    with loop_server(db.parent, STATUS) as server, server.serving(router):
        yield


def connected(db):
    client = socket.socket(socket.AF_UNIX)
    client.connect(address_of(db))
    client.settimeout(60)
    return client


def refusal(call, *arguments):
    with pytest.raises(CrabmapError) as raised:
        call(*arguments)
    return raised.value


def test_from_stopped_through_starting_to_running(db):
    assert (ask_status(db), ask(db, TrackRequest())) == (StoppedStatus(), None)
    with loop_server(db.parent) as server:
        assert (ask_status(db), ask(db, TrackRequest())) == (StartingStatus(), None)
        server.publish(STATUS)
        assert ask_status(db) == ask_status(db.parent / "boat.toml") == STATUS
        assert refusal(InstanceLock, db).code is Code.LOOP_RUNNING
    assert ask_status(db) == StoppedStatus()


def test_a_status_is_frozen_and_knows_every_state_of_the_feeder():
    with pytest.raises(ValidationError):
        STATUS.crabs_seen = 0
    assert get_args(FeedingStatus.model_fields["state"].annotation) == tuple(state.value for state in FeedingState)


def test_a_status_arrives_with_its_codes_and_can_be_translated(db):
    with loop_server(db.parent, STATUS):
        status = ask_status(db)
    for problem in (status.problems["camera port"], status.cameras[0].problem):
        assert problem.code is Code.CAMERA_DARK
        assert translate(problem, "zh").startswith("画面全黑")
    assert status.fallback.template == STATUS.fallback.template


def test_a_path_that_is_not_utf_8_arrives(tmp_path):
    name = os.fsdecode("东塘.db".encode("gbk"))
    with loop_server(tmp_path, STATUS.model_copy(update={"recording": name}), store=name):
        found = find_loop(tmp_path / name)
    assert (found.identity.store, found.status.recording) == (str(tmp_path / name), name)


def test_progress_advice_and_errors_can_be_translated(db):
    silent = Problem(Code.AUTOPILOT_SILENT, tr("no autopilot or receiver was heard"))

    def upload(request, progress):
        progress(tr("Listening to the boat"), 0.5)
        if request.first_item > 1:
            message = tr("the mission was not uploaded: {problem}; or add --no-upload", problem=silent)
            raise CrabmapError(silent.code, message)
        return UploadResponse(item_count=len(request.plan_json), fenced=True, saved_fence=None, advice=[silent])

    reports = []
    with answering(db, UploadRequest, upload):
        response = ask(db, UPLOAD, lambda task, done: reports.append((translate(task, "zh"), done)))
        error = refusal(ask, db, UploadRequest(plan_json="", first_item=2))
    assert reports == [("正在接收船的信号", 0.5)]
    assert (response.item_count, response.advice[0].code) == (1_000_000, Code.AUTOPILOT_SILENT)
    assert error.code is Code.AUTOPILOT_SILENT
    assert translate(error.problem, "zh").startswith("航点任务没有上传：没有收到")


def test_the_status_is_answered_while_slow_requests_fill_the_server(db):
    begun, release = [], threading.Event()

    def slow(request, progress):
        begun.append(time.monotonic())
        release.wait(60)
        return TRACK

    count = rpc.MOST_AT_ONCE + 3
    with answering(db, handler=slow), ThreadPoolExecutor(count) as pool:
        asked_s = time.monotonic()
        futures = [pool.submit(ask, db, TrackRequest()) for _ in range(count)]
        try:
            wait_for(lambda: len(begun) >= rpc.MOST_AT_ONCE)
            assert ask_status(db) == STATUS
            time.sleep(0.2)
            assert len(begun) == rpc.MOST_AT_ONCE
        finally:
            release.set()
        assert [future.result() for future in futures] == [TRACK] * count
    assert begun[rpc.MOST_AT_ONCE - 1] - asked_s >= (rpc.MOST_AT_ONCE - 1) / rpc.MOST_PER_S


def test_silent_clients_hold_up_nobody_and_are_turned_away(db, monkeypatch):
    monkeypatch.setattr(rpc, "MOST_WAITING", 5)
    with answering(db), ExitStack() as stack:
        clients = [stack.enter_context(connected(db)) for _ in range(20)]
        assert (ask_status(db), ask(db, TrackRequest())) == (STATUS, TRACK)
        assert {json.loads(client.recv(999))["problem"]["code"] for client in clients} == {"loop-silent"}


@pytest.mark.parametrize(
    "line",
    [
        b"[1]",
        b"\xff",
        b"[" * 100_000,
        b'{"ask": "feed"}',
        b'{"ask": "picture"}',
        b'{"ask": "upload", "plan_json": "", "first_item": 0}',
    ],
    ids=lambda line: ascii(line[:20]),
)
def test_a_garbled_request_is_refused(db, line):
    with answering(db), connected(db) as client:
        client.sendall(line + b"\n")
        assert json.loads(client.recv(999))["problem"]["code"] == "request-invalid"
        assert ask(db, TrackRequest()) == TRACK


def test_a_request_that_is_too_long_is_refused(db):
    with answering(db, UploadRequest, lambda request, progress: TRACK):
        request = UploadRequest(plan_json="x" * 2 * rpc.MOST_REQUEST_BYTES, first_item=1)
        assert refusal(ask, db, request).code is Code.REQUEST_INVALID


def test_another_user_gets_only_the_status(db, monkeypatch):
    with answering(db):
        with connected(db) as client:
            assert rpc._peer_uid(client) == os.getuid()
        monkeypatch.setattr(rpc, "_peer_uid", lambda connection: os.getuid() + 1)
        assert ask_status(db) == STATUS
        assert [refusal(ask, db, request).code for request in (TrackRequest(), UPLOAD)] == [Code.LOOP_FORBIDDEN] * 2
        monkeypatch.setattr(rpc, "_peer_uid", lambda connection: 0)
        assert ask(db, TrackRequest()) == TRACK


@pytest.mark.parametrize(
    "answer",
    [
        b'{"running": true, "starting": true}',
        b"\xff\n",
        b"[1]\n",
        b'{"reply": "error", "problem": {"code": "new-code", "message": "a"}}\n',
        b'{"reply": "progress", "done": 0, "task": {"template": "{a}", "values": {"b": 1}}}\n',
    ],
)
def test_an_answer_that_cannot_be_understood_is_one_line(db, answer):
    def reply(listener):
        with listener.accept()[0] as client:
            client.sendall(answer)
            client.recv(999)

    with closing(InstanceLock(db)) as lock, ThreadPoolExecutor(1) as pool:
        lock.sockets[0].listen()
        pool.submit(reply, lock.sockets[0])
        assert str(refusal(ask_status, db)).startswith("the loop's answer cannot be understood; restart it")


def test_asking_for_the_status_loads_nothing_heavy():
    code = "import sys, edge.ipc.client, edge.feeding.states, edge.live.wording; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "cv2", "shapely", "sqlalchemy", "babel"} & set(loaded) == set()
