"""The live loop with its real store and recorder, on stand-in devices and a clock that the test winds on."""

import threading
import time
from collections import deque
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np

from crabmap.settings import Settings
from edge.camera.capture import CapturedFrame
from edge.detect.detections import Detections
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.live.loop import LiveLoop, LoopComponents
from edge.live.recorder import Recorder
from edge.live.status import status_of
from edge.recording.settings import RecordingSettings
from firmware_bridge.decoder import LinkDecoder
from maps.store.writer import StoreWriter
from pondsim import receiver
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings
from tests.support.ponds import PERFECT, StandInFinder, settings_for
from tests.support.stored import Stored

BOOTED_S = 17.0
"""The monotonic clock at the start of the trip."""
LINK_DELAY_S = 0.08
CAMERA = Camera(width_px=320, height_px=180)
POND = PondSettings(crabs_per_m2=5, clustered_share=0, weed_share=0)
RECEIVER = receiver.Receiver(drift_m=0.1, dropouts=0)
TRIP = Trip(Scenario(3, POND, BoatSettings(stops=0), (CAMERA,), RECEIVER, fps=5, max_duration_s=32))


def nmea_bursts(trip=TRIP):
    return receiver.epochs(trip.scenario.receiver, trip.boat, trip.pond, trip.start_utc_s)


def thumbnail(bgr):
    return cv2.resize(bgr, (32, 18), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()


@cache
def film():
    renderer = Renderer(TRIP)
    return [(time_s, renderer.frame(CAMERA, time_s)) for time_s in TRIP.frame_times_s]


@cache
def truths():
    boxes = [true_boxes(TRIP.view(CAMERA, time_s), time_s)[0] for time_s, _ in film()]
    return np.array([thumbnail(bgr) for _, bgr in film()]), boxes


class TrueDetector(Detector):
    """It recognises the trip's frames, and gives their true boxes."""

    input_size_px = (320, 192)

    def __init__(self, before=lambda: None):
        starter = load_model()
        self.model = replace(starter, info=starter.info.model_copy(update={"detectability": PERFECT}))
        self.threshold, self.backend = 0.5, SimpleNamespace(name="truth")
        self._before = before

    def crab_stream(self):
        def find(bgr):
            self._before()
            thumbnails, boxes = truths()
            return Detections.certain(boxes[np.abs(thumbnails - thumbnail(bgr)).sum(axis=1).argmin()])

        return StandInFinder(lambda frames: list(map(find, frames.values())), self.input_size_px)


class Device:
    """It hands over what has come by now. `items` are pairs of a time in the trip and a thing."""

    thread = threading.main_thread()

    def __init__(self, boat, items):
        self.boat, self._items = boat, iter(items)
        self._next = next(self._items, None)

    def due(self, delay_s):
        while self._next and self._next[0] + delay_s <= self.boat.time_s:
            yield self._next
            self._next = next(self._items, None)


class StandInCamera(Device):
    def __init__(self, boat, name, frames, fault_at=lambda time_s: None):
        super().__init__(boat, frames)
        self.settings, self._fault_at, self.unfrozen = settings_for(CAMERA, name=name), fault_at, 0

    @property
    def fault(self):
        return self._fault_at(self.boat.time_s)

    def drain(self):
        return list(deque((CapturedFrame(BOOTED_S + time_s + LINK_DELAY_S, bgr) for time_s, bgr in self.due(0.15)), 40))

    def unfreeze(self):
        self.unfrozen += 1


class StandInLink(Device):
    problem = None

    def __init__(self, boat, bursts):
        super().__init__(boat, bursts)
        self._decoder, self._last_s = LinkDecoder(), 0.0

    def drain(self):
        chunks = []
        for time_s, data in [*self.due(LINK_DELAY_S), (self.boat.time_s - LINK_DELAY_S, None)]:
            while time_s - self._last_s > 0.25:
                self._last_s += 0.2
                chunks.append(self._decoder.feed(b"", BOOTED_S + self._last_s + LINK_DELAY_S))
            if data is not None:
                self._last_s = time_s
                chunks.append(self._decoder.feed(data, BOOTED_S + time_s + LINK_DELAY_S))
        return chunks


class WarpedBoat:
    def __init__(
        self,
        folder,
        frames=None,
        fault_at=lambda time_s: None,
        bursts=None,
        backends=None,
        before=lambda boat: None,
        **more,
    ):
        """`before` is called as the detector takes each frame."""
        self.time_s, self.db, self.recordings = 0.0, folder / "crabs.db", folder / "recordings"
        cameras = [StandInCamera(self, "port", film() if frames is None else frames, fault_at)]
        if "starboard" in more:
            cameras.append(StandInCamera(self, "starboard", *more["starboard"]))
        backends = backends or SimpleNamespace(
            detector=TrueDetector(lambda: before(self)), fallback=None, poll=lambda: None, give_up_gpu=lambda why: None
        )
        recording = more.get("recording", RecordingSettings(keep_free_gb=0.001))
        link, store_writer = StandInLink(self, bursts or nmea_bursts()), more.get("store_writer") or StoreWriter()
        self.parts = LoopComponents(cameras, link, backends, store_writer, Recorder(self.recordings, recording))
        settings = Settings(camera=[camera.settings for camera in cameras]).model_dump()
        self.loop = LiveLoop(self.parts, settings, self.db, BOOTED_S, lambda: BOOTED_S + self.time_s)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.loop.finish()
        self.parts.store_writer.close()
        self.parts.recorder.close()

    def run_until(self, end_s=TRIP.duration_s):
        """The store and the recorder get the time that they would have had."""
        while self.time_s < end_s:
            self.time_s += 0.05
            self.loop.tick()
            while (
                self.parts.store_writer.backlog and not self.parts.store_writer.problem
            ) or self.parts.recorder.backlog:
                assert self.parts.recorder.thread.is_alive() and self.parts.store_writer.thread.is_alive()
                time.sleep(0.001)
        return self

    def status(self):
        return status_of(self.loop)

    def stored(self, camera="port"):
        return Stored(self.db, TRIP, camera)
