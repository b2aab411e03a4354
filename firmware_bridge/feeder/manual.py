"""Opening a feeder, and running it by hand to calibrate it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from firmware_bridge.decoder import MAVLINK_HINT, has_mavlink
from firmware_bridge.feeder import RENEW_S, Feeder
from firmware_bridge.feeder.board import BoardFeeder
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.link import Link
from firmware_bridge.settings import GpsSettings

_CHECK_TIMEOUT_S = 40.0
"""For a long mission on a slow link."""
_SETTLING_S = 1.5
_FELL_BEHIND = Problem(Code.FEEDER_SILENT, tr("this computer fell behind"))


def open_feeder(settings: FeederSettings, link: Link | None) -> Feeder:
    """Open the feeder that the settings name. A servo needs the autopilot's link."""
    if settings.kind == "serial":
        return BoardFeeder(settings)
    if not has_mavlink():
        raise CrabmapError(Code.FEEDER_SILENT, tr("a servo feeder needs pymavlink; {remedy}", remedy=MAVLINK_HINT))
    from firmware_bridge.feeder.servo import ServoFeeder

    assert link
    return ServoFeeder(settings, link)


@contextmanager
def standalone_feeder(settings: FeederSettings, gps: GpsSettings) -> Iterator[Feeder]:
    """Open the feeder, and any link that it needs, when no running loop holds the ports."""
    with ExitStack() as stack:
        link = stack.enter_context(closing(Link(gps))) if settings.kind == "servo" else None
        yield stack.enter_context(closing(open_feeder(settings, link)))


def probe_feeder(feeder: Feeder, progress: Progress = silent) -> Problem | None:
    """Wait for the feeder's checks, and return its problem if it has one. It is sent only stops."""
    start_s = time.monotonic()
    while True:
        feeder.hold(0)
        elapsed_s = time.monotonic() - start_s
        problem = feeder.problem
        if not problem:
            return None
        timeout_s = _CHECK_TIMEOUT_S if problem.code is Code.FEEDER_CHECKING else _SETTLING_S
        if elapsed_s > timeout_s:
            return problem
        progress(tr("Checking the feeder"), elapsed_s / _CHECK_TIMEOUT_S)
        time.sleep(RENEW_S)


def run_for(feeder: Feeder, level: float, seconds: float, progress: Progress = silent) -> float:
    """Run the feeder at one level, and return how long it in fact ran. A run with any break in it is refused."""
    if problem := probe_feeder(feeder, progress):
        raise CrabmapError(problem.code, tr("the feeder is not ready: {problem}", problem=problem))
    start_s = last_s = time.monotonic()
    try:
        while (now_s := time.monotonic()) - start_s < seconds:
            feeder.hold(level)
            problem = feeder.problem
            if not problem and now_s - last_s > 5 * RENEW_S:
                problem = _FELL_BEHIND
            if problem:
                message = tr("the run was cut short, so do not weigh it: {problem}", problem=problem)
                raise CrabmapError(problem.code, message)
            last_s = now_s
            progress(tr("Running at level {level:g}", level=level), (now_s - start_s) / seconds)
            time.sleep(RENEW_S / 2)
    finally:
        feeder.hold(0)
    return now_s - start_s
