"""Time crabmap beside Ultralytics, in turns, on the same frames and cores. Run it on an idle machine."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path
from crabcore.parallel import usable_cores
from crabmap.cli.console import one_line_errors, progress_bars
from crabmap.wiring.simulate import simulate
from edge.detect.backends.cpu import cpu_backend
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.media.letterbox import fit
from edge.media.video import Video
from edge.survey.benchmark import STAGES, FrameTimer
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.trip import Scenario
from pondsim.world import PondSettings

OWN = [("slim", "cpu"), ("slim", "openvino-bf16"), ("slim", "openvino-fp32"), ("slim", "onnxruntime-cpu")]
OWN += [("full", "cpu"), ("full", "onnxruntime-cpu")]
TRIP_S = 30
TURN_FRAMES = 30
_SETTLING_FRAMES = 3
"""Of each turn, which the caches spend on the change of contestant."""


def footage(work: Path) -> list[Path]:
    """Two cameras at 1 m/s over open bottom, enlarged to 1080p with fresh noise, as H.264 at 8 Mbit/s."""
    videos = [work / "port-1080p.mp4", work / "starboard-1080p.mp4"]
    if not all(video.exists() for video in videos):
        cameras = (Camera("port"), Camera("starboard", starboard_m=0.3))
        with progress_bars() as progress:
            simulate(
                Scenario(
                    7,
                    PondSettings(weed_share=0),
                    BoatSettings(1.0, stops=0),
                    cameras=cameras,
                    fps=30,
                    max_duration_s=TRIP_S,
                ),
                work,
                progress,
            )
        for camera, video in zip(cameras, videos, strict=True):
            options = "-vf scale=1920:1080,noise=alls=4:allf=t -c:v libx264 -preset veryfast -b:v 8M -pix_fmt yuv420p"
            with atomic_path(video) as scratch:
                source = work / f"{camera.name}.mp4"
                subprocess.run(["ffmpeg", "-loglevel", "error", "-i", source, *options.split(), scratch], check=True)
    return videos


def race(video: Path, work: Path, peer: list[str], turns: int) -> None:
    timers = {}
    for name, backend in OWN:
        try:
            detector = Detector(model := load_model(name), backend=cpu_backend(model, backend, usable_cores()))
            timers[f"crabmap {name}, {detector.backend.name}"] = FrameTimer(detector)
        except CrabmapError as error:
            print(error)
    frames = Video(video).frames()
    peers = {"names": []}
    peer_ms = defaultdict(list)
    worker = None
    for _ in range(turns):
        if len(turn := list(islice(frames, TURN_FRAMES))) < TURN_FRAMES:
            break
        np.save(work / "frames.npy", [bgr for _, bgr in turn])
        if peer and not worker:
            print(f"Exporting Ultralytics' networks, which takes minutes the first time; see {work / 'peers.log'}")
            worker = subprocess.Popen(peer, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
            peers = answer(worker)
        for timer in timers.values():
            time.sleep(0.2)  # until the last one's threads have stopped spinning
            timer.time(turn)
        for name in peers["names"]:
            time.sleep(0.2)
            print(name, file=worker.stdin)
            peer_ms[name] += [(sum(each.values()), each["inference"]) for each in answer(worker)]
    if worker:
        worker.communicate()

    own_ms = {name: np.column_stack([t.times_ms["frame"], t.times_ms["network"]]) for name, t in timers.items()}
    medians = {}
    print(f"\n{usable_cores()} cores; Ultralytics {peers.get('version')}\n{'':<44} frame ms     95%  network")
    for name, times_ms in (own_ms | peer_ms).items():
        times_ms = np.reshape(times_ms, (-1, TURN_FRAMES, 2))[:, _SETTLING_FRAMES:].reshape(-1, 2)
        medians[name], network_ms = np.median(times_ms, axis=0)
        print(f"{name:<44}{medians[name]:>9.2f}{np.percentile(times_ms[:, 0], 95):>8.2f}{network_ms:>9.2f}")
    figures = next(iter(timers.values())).figures()
    print("The default's stages:", ", ".join(f"{stage} {figures[f'{stage}_ms']:.2f}" for stage in STAGES))
    for title, ends in (("Fastest", ""), ("FP32", ("fp32", "onnxruntime-cpu"))) if peer_ms else ():
        ours, theirs = (min((n for n in names if n.endswith(ends)), key=medians.get) for names in (own_ms, peer_ms))
        print(f"{title}: {ours} takes {medians[ours] / medians[theirs]:.2f} of the time of {theirs}")


def answer(worker: subprocess.Popen) -> dict:
    if not (line := worker.stdout.readline()):
        raise CrabmapError(
            Code.OPTION_INVALID,
            "Ultralytics failed; see peers.log. If its weights cannot be downloaded, add --untrained",
        )
    return json.loads(line)


def enhancement(video: Path) -> None:
    frames = [bgr for _, bgr in islice(Video(video).frames(), 12)]
    method = Enhancement.named("two-step")
    for size_px in ((640, 360), (1920, 1080)):
        fitted = [fit(frame, size_px) for frame in frames]
        times_ms = []
        for enhance in (method.build_fast(), method.build()):
            for bgr in fitted:
                started_s = time.perf_counter()
                enhance(bgr)
                times_ms.append(1000 * (time.perf_counter() - started_s))
        fast_ms, reference_ms = np.median(np.reshape(times_ms, (2, -1)), axis=1)
        print(f"two-step at {size_px}: {fast_ms:.2f} ms, {fast_ms / reference_ms:.3f} of {reference_ms:.0f} ms")


def msrcr(video: Path) -> None:
    bgr = cv2.resize(next(Video(video).frames())[1], (1333, 750))
    times_ms = []
    for name in ("msrcr", "msrcr-exact") * 3:
        enhance = Enhancement.named(name).build()
        started_s = time.perf_counter()
        enhance(bgr)
        times_ms.append(1000 * (time.perf_counter() - started_s))
    fast_ms, exact_ms = np.median(np.reshape(times_ms, (-1, 2)), axis=0)
    print(f"MSRCR at 1333x750: {fast_ms:.0f} ms, {exact_ms / fast_ms:.1f} times as fast as the exact {exact_ms:.0f} ms")


def replay(videos: list[Path], work: Path) -> None:
    """The whole command, with its start and the store."""
    report = "import atexit, edge.survey.benchmark as b; atexit.register(lambda: print(b.peak_memory_mb())); "
    report += "import crabmap.__main__"
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--gps", work / "gps.nmea", "--start", "first-fix", "--config", work / "boat.toml"]
        started_s = time.perf_counter()
        said = subprocess.check_output(
            [sys.executable, "-c", report, "replay", *videos, *options, "--db", Path(scratch, "crabs.db")], text=True
        ).splitlines()
    print(
        f"Two 1080p videos of {TRIP_S} s replay in {time.perf_counter() - started_s:.1f} s and {said[-1]} MB. {said[0]}"
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--peer-python", help="of an environment with ultralytics, onnx, onnxslim, onnxruntime, openvino, nncf"
)
parser.add_argument("--untrained", action="store_true", help="give the peers random weights, and download nothing")
parser.add_argument("--video", type=Path, help="race on this, in place of the simulated footage")
parser.add_argument("--turns", type=int, default=10, help=f"of {TURN_FRAMES} frames each")
parser.add_argument("--work", type=Path, default=Path("out/speed"), help="for the footage and the exports")
given = parser.parse_args()
with one_line_errors():
    given.work.mkdir(parents=True, exist_ok=True)
    simulated = footage(given.work)
    worker_path = Path(__file__).with_name("peer_worker.py")
    command = given.peer_python and [given.peer_python, worker_path, given.work, *["--untrained"] * given.untrained]
    race(given.video or simulated[0], given.work, command, given.turns)
    enhancement(given.video or simulated[0])
    msrcr(given.video or simulated[0])
    replay(simulated, given.work)
