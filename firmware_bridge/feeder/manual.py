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

_PATIENCE_S = 40.0
"""For a long mission on a slow link."""
_SETTLING_S = 1.5


def open_feeder(settings: FeederSettings, link: Link | None) -> Feeder:
    """A servo needs the autopilot's link."""
    if settings.kind == "serial":
        return BoardFeeder(settings)
    if not has_mavlink():
        raise CrabmapError(
            Code.FEEDER_SILENT, tr("a servo feeder needs pymavlink; {mavlink_hint}", mavlink_hint=MAVLINK_HINT)
        )
    from firmware_bridge.feeder.servo import ServoFeeder

    assert link
    return ServoFeeder(settings, link)


@contextmanager
def feeder_alone(settings: FeederSettings, gps: GpsSettings) -> Iterator[Feeder]:
    """For when no loop holds the ports."""
    with ExitStack() as stack:
        link = stack.enter_context(closing(Link(gps))) if settings.kind == "servo" else None
        yield stack.enter_context(closing(open_feeder(settings, link)))


def examine(feeder: Feeder, progress: Progress = silent) -> Problem | None:
    """It is sent only stops."""
    began_s = time.monotonic()
    while True:
        feeder.hold(0)
        spent_s = time.monotonic() - began_s
        problem = feeder.problem
        if not problem or spent_s > (_PATIENCE_S if problem.code is Code.FEEDER_CHECKING else _SETTLING_S):
            return problem
        progress(tr("Checking the feeder"), spent_s / _PATIENCE_S)
        time.sleep(RENEW_S)


def run_for(feeder: Feeder, level: float, seconds: float, progress: Progress = silent) -> float:
    """Returns how long it was in fact run. A run with any break in it is refused."""
    if problem := examine(feeder, progress):
        raise CrabmapError(problem.code, tr("the feeder is not ready: {problem}", problem=problem))
    began_s = last_s = time.monotonic()
    try:
        while (now_s := time.monotonic()) - began_s < seconds:
            feeder.hold(level)
            late = (
                Problem(Code.FEEDER_SILENT, tr("this computer fell behind")) if now_s - last_s > 5 * RENEW_S else None
            )
            if problem := feeder.problem or late:
                raise CrabmapError(
                    problem.code, tr("the run was cut short, so do not weigh it: {problem}", problem=problem)
                )
            last_s = now_s
            progress(tr("Running at level {level:g}", level=level), (now_s - began_s) / seconds)
            time.sleep(RENEW_S / 2)
    finally:
        feeder.hold(0)
    return now_s - began_s
