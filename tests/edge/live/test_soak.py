"""Hours of the service's own loop, with the idle time skipped. Work takes the CPU time that it really does."""

import gc
import itertools
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sqlalchemy import func, select

from crabcore.codes import Code
from crabcore.errors import Problem
from edge.camera.capture import CameraFault
from edge.live.service import LoopService
from edge.recording.settings import RecordingSettings
from maps.records import GapCause
from maps.store import schema
from maps.store.database import reading
from pondsim import receiver
from tests.support.stored import assert_whole
from tests.support.warp import TRIP, WarpedBoat, film

FRAME_S = 0.6
"""The film runs to and fro at a third of its speed, with the boat."""
LEG = 60


class Shuttle:
    """The boat of `TRIP`, going up and down the first twelve metres of its lane."""

    def __init__(self, duration_s):
        self.duration_s = duration_s

    def at(self, time_s):
        leg, into = divmod(time_s / FRAME_S, LEG)
        state = TRIP.boat.at((LEG - into if leg % 2 else into) / 5)
        velocity_m_s = state.velocity_m_s * (-1 if leg % 2 else 1) / 5 / FRAME_S
        return SimpleNamespace(antenna_m=state.antenna_m, velocity_m_s=velocity_m_s, heading_rad=state.heading_rad)


def frames(works):
    for index in itertools.count():
        if works(index * FRAME_S):
            yield index * FRAME_S, film()[LEG - abs(index % (2 * LEG) - LEG)][1].copy()


class SoakedBoat(WarpedBoat):
    skipped_s, zero_s, cpu_clock = 0.0, 0.0, time.pthread_getcpuclockid(threading.get_ident())
    time_s = property(
        lambda self: time.clock_gettime(self.cpu_clock) - self.zero_s + self.skipped_s, lambda self, value: None
    )


def usage():
    gc.collect()
    resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6
    return resident_mb, threading.active_count(), len(list(Path("/proc/self/fd").iterdir()))


def test_nothing_grows(tmp_path, full, figure):
    """Every five minutes the link drops out, and the second camera works for half a minute."""
    hours, samples, delays_s = 8 if full else 0.17, [], []
    bursts = receiver.epochs(
        receiver.Receiver(dropouts=0, compass=True), Shuttle(hours * 3600), TRIP.pond, TRIP.start_utc_s
    )
    unplugged = CameraFault(GapCause.NO_CAMERA, Problem(Code.CAMERA_LOST, "it was disconnected"))
    film()
    SoakedBoat.zero_s = time.thread_time()
    boat = SoakedBoat(
        tmp_path,
        frames(lambda time_s: True),
        bursts=((time_s, burst) for time_s, burst in bursts if not 100 < time_s % 300 < 110),
        starboard=(frames(lambda time_s: time_s % 300 < 30), lambda time_s: None if time_s % 300 < 30 else unplugged),
        recording=RecordingSettings(max_gb=0.01, keep_free_gb=0.01),
    )

    def skip(_):
        boat.skipped_s += 0.2

    def publish(status):
        if (last := boat.loop.survey and boat.loop.survey.last.get("port")) and 130 < boat.time_s % 300 < 290:
            delays_s.append((TRIP.start_utc_s + boat.time_s - last.end_s, boat.parts.store_writer.backlog))
        if boat.time_s > (len(samples) + 1) * hours * 3600 / 8:
            samples.append(usage())
        if len(samples) == 8:
            service.stopping.set()

    with closing(LoopService(tmp_path / "crabs.log")) as service, boat:
        service.wake.wait = skip
        service.run(boat.loop, publish, {})
    memory_mb, threads, files = np.array(samples[1:]).T
    early_s, late_s = (np.median(half[:, 0]) for half in np.array_split(np.array(delays_s), 2))
    worst_s, most_waiting = np.max(delays_s, axis=0)
    assert_whole(boat.db)
    with reading(boat.db) as connection:
        rows, crabs, pictures = (
            connection.scalar(select(func.count()).select_from(table))
            for table in (schema.effort, schema.sighting, schema.picture)
        )
    figure(
        f"{hours} h, {rows} rows of effort, {crabs} crabs: memory {memory_mb[0]:.0f} to {memory_mb[-1]:.0f} MB, "
        f"{threads.max():.0f} threads, {files.min():.0f} to {files.max():.0f} open files; "
        f"the last count is {early_s:.1f} s old in the first half, {late_s:.1f} s in the second "
        f"and {worst_s:.1f} s at worst; at most {most_waiting:.0f} rows wait"
    )
    assert rows > 0.8 * hours * 3600
    assert pictures == 400
    assert memory_mb[-1] - memory_mb[0] < 15
    assert threads.max() == threads[0]
    assert files.max() <= files[0] + 7  # a segment's files and a commit's come and go
    assert late_s < early_s + 0.3
    assert worst_s < 8
    assert sum(path.stat().st_size for path in boat.recordings.glob("*/0*")) < 10e6
