"""Filming a checkerboard with a live camera, for `crabmap calibrate`."""

import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.camera.capture import FIRST_FRAME_WAIT_S, LiveCamera
from edge.camera.settings import CameraSettings

_WIDTH_PX = 1280


def film_board(settings: CameraSettings, seconds: float, progress: Progress) -> Iterator[np.ndarray]:
    """Yield the camera's newest frame, as often as one is asked for, until the time is up."""
    patience_s = min(FIRST_FRAME_WAIT_S, seconds - 0.5)
    with closing(LiveCamera(settings, _WIDTH_PX)) as camera:
        started_s = time.monotonic()
        last_frame_s = started_s
        while (now_s := time.monotonic()) - started_s < seconds:
            progress(tr("Move the board about"), (now_s - started_s) / seconds)
            frames = camera.drain()
            fault = camera.fault
            if frames:
                yield frames[-1].bgr
                last_frame_s = time.monotonic()
            elif fault and now_s - last_frame_s > patience_s:
                message = tr("camera {name}: {problem}", name=settings.name, problem=fault.problem)
                raise CrabmapError(fault.problem.code, message)
            time.sleep(0.1)
