"""Measure what five viewers of the page, one of them stalled, cost a live loop. Run it on an idle Linux machine.

The loop and the page share one core. Unless that is fully busy, slack hides the cost, so read the page's share too.
The simulated camera and the viewers get another core. It needs the test extra, ffmpeg and mediamtx.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from edge.ipc.client import ask_status
from edge.ipc.status import LoopStatus
from pondsim.boat import BoatSettings
from pondsim.receiver import Receiver
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.cli import command
from tests.support.rig import Rig, viewed_m2, wait_for
from tests.support.served import served, viewers

_CAMERA_FPS = 15
_SETTLING_S = 4.0
"""The loop's own figure is a mean over its last 30 frames."""
_LIMIT = 0.1
_HEAVY = 'max_fps = 30\n[detector]\nmodel = "full"\nbackend = "onnxruntime-cpu"\n'


def _busy_s(core: int) -> float:
    line = next(line for line in Path("/proc/stat").read_text().splitlines() if line.startswith(f"cpu{core} "))
    user, nice, system = map(int, line.split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _window(db: Path, core: int, server_pid: int, seconds: float) -> tuple[float, float, float]:
    """Frames counted a second, and the shares of the core that were busy and that the page took."""
    time.sleep(_SETTLING_S)
    began_s = time.monotonic()
    busy_s = _busy_s(core)
    page_s = _cpu_s(server_pid)
    rates = []
    while (spent_s := time.monotonic() - began_s) < seconds:
        time.sleep(0.5)
        status = ask_status(db)
        if not isinstance(status, LoopStatus):
            sys.exit("the loop has stopped")
        rates.append(status.cameras[0].counted_fps)
    return statistics.mean(rates), (_busy_s(core) - busy_s) / spent_s, (_cpu_s(server_pid) - page_s) / spent_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4, help="of one window alone and one watched")
    parser.add_argument("--seconds", type=float, default=12, help="in each window")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("this needs two cores")

    pond = PondSettings(width_m=12, length_m=400, crabs_per_m2=1, clustered_share=0, weed_share=0)
    trip = Trip(Scenario(1, pond, BoatSettings(stops=0), receiver=Receiver(dropouts=0), fps=_CAMERA_FPS))
    os.sched_setaffinity(0, cores[1:])
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), trip) as rig:
        rig.config.write_text(rig.config.read_text() + _HEAVY)
        os.sched_setaffinity(0, cores[:1])  # for the two processes to inherit
        loop = subprocess.Popen(command("run", "--config", rig.config, "--db", rig.db), stderr=subprocess.DEVNULL)
        try:
            with served(rig.db, "--config", rig.config) as server:
                os.sched_setaffinity(0, cores[1:])
                wait_for(lambda: viewed_m2(rig.db))
                windows: dict[bool, list[tuple[float, float, float]]] = {False: [], True: []}
                pictures = 0
                for turn in range(2 * options.rounds):
                    watched = turn % 4 in (1, 2)  # so that a drift favours neither
                    with viewers(server.port, 4) if watched else nullcontext([]) as sizes:
                        windows[watched].append(_window(rig.db, cores[0], server.pid, options.seconds))
                    pictures += len(sizes)
        finally:
            loop.terminate()
            loop.wait()

    for watched, rows in windows.items():
        fps, busy, page = map(statistics.mean, zip(*rows, strict=True))
        each = ", ".join(f"{row[0]:.1f}" for row in rows)
        name = "Five viewers" if watched else "No viewer"
        print(f"{name}: {fps:.2f} frames a second ({each}); the core was {busy:.0%} busy, {page:.1%} with the page")
    alone_fps = statistics.mean(row[0] for row in windows[False])
    watched_fps = statistics.mean(row[0] for row in windows[True])
    print(f"The viewers got {pictures} pictures, and cost {1 - watched_fps / alone_fps:.1%} of the frame rate.")
    sys.exit(not pictures or watched_fps < (1 - _LIMIT) * alone_fps)


if __name__ == "__main__":
    main()
