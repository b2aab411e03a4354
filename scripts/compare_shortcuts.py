"""What the shortcuts cost together: in AP50 on labelled pictures, or in crabs counted in simulated ponds."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from crabcore.progress import Progress
from crabmap.cli.console import one_line_errors, progress_bars
from edge.camera.settings import CameraSettings
from edge.detect.backends.cpu import cpu_backend
from edge.detect.detector import Detector
from edge.detect.inference import CpuInferenceRunner
from edge.detect.model_file import ModelFile, load_model
from edge.pipeline import Frame
from edge.survey.build import build_pipeline
from firmware_bridge.nmea.reader import NmeaReader
from maps.records import Effort
from pondsim.boat import BoatSettings
from pondsim.receiver import RTK
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_count
from pondsim.world import PondSettings
from trainer.data.dataset import read_dataset, renumbered
from trainer.evaluate.intervals import bootstrap_weights, format_interval, percentile_interval
from trainer.evaluate.matching import LEAST_CONFIDENCE, as_on_the_boat, match_all
from trainer.evaluate.scores import DetectionMetrics
from trainer.train.data import training_data


def detector(model: ModelFile, backend: str, exact: bool, confidence: float | None) -> Detector:
    runs = cpu_backend(model, backend)
    return Detector(model, confidence, runs, partial(CpuInferenceRunner, model.info, runs, exact))


def ladder(full: ModelFile, slim: ModelFile, confidence: float | None = None) -> dict[str, Detector]:
    """Each adds a shortcut to the one before."""
    default = detector(slim, "cpu", False, confidence)
    return {
        "no shortcut": detector(full, "onnxruntime-cpu", True, confidence),
        "slim network": detector(slim, "onnxruntime-cpu", True, confidence),
        "and fast enhancement": detector(slim, "onnxruntime-cpu", False, confidence),
        f"and {default.backend.name}": default,
    }


def compare_scores(data: Path, split: str, full: ModelFile, slim: ModelFile, progress: Progress) -> None:
    dataset = read_dataset(data)
    samples = training_data([data], progress).validation if split == "aside" else dataset.samples(split)
    samples = samples if split == "aside" else renumbered(samples, dataset.classes, full.info.classes)
    first = None
    for name, each in ladder(full, slim, LEAST_CONFIDENCE).items():
        pool = DetectionMetrics(match_all(samples, as_on_the_boat(each), progress))
        own = pool.resampled_ap(bootstrap_weights(len(pool.domains)))
        first = own if first is None else first
        change = format_interval(percentile_interval(own - first))
        print(f"{name:<24} AP50 {own[0]:.3f}, a change of {change}")


def count(trip: Trip, frames: list[Frame], each: Detector, every_frame: bool) -> tuple[int, float]:
    camera = trip.scenario.cameras[0]
    reader = NmeaReader()
    records = []
    settings = CameraSettings(name=camera.name, hfov_deg=camera.hfov_deg, forward_m=camera.forward_m)
    pipeline = build_pipeline([settings], each, every_frame)
    readings = reader.feed(b"".join(trip.nmea())) + reader.flush()
    for frame in frames:
        due = sum(reading.time_s < frame.time_s + 2 for reading in readings)
        records += pipeline.step([frame], [readings.pop(0) for _ in range(due)])
    efforts = [record for record in records + pipeline.finish() if isinstance(record, Effort)]
    return sum(len(effort.sightings) for effort in efforts), sum(effort.area_m2 for effort in efforts)


def compare_counts(seeds: range, full: ModelFile, slim: ModelFile, progress: Progress) -> None:
    """Twenty seconds of each crowded pond, at 30 fps and 1 m/s."""
    steps = {name: (each, True) for name, each in ladder(full, slim).items() if name != "slim network"}
    steps["and skipping frames"] = (list(steps.values())[-1][0], False)
    rows = []
    for seed in seeds:
        pond = PondSettings(crabs_per_m2=4, clustered_share=0)
        trip = Trip(Scenario(seed, pond, BoatSettings(1.0, stops=0), receiver=RTK, fps=30, max_duration_s=20))
        renderer = Renderer(trip)
        camera = trip.scenario.cameras[0]
        frames = [Frame(camera.name, trip.start_utc_s + t, renderer.frame(camera, t)) for t in trip.frame_times_s]
        truth = true_count(trip, camera)
        rows.append([*(count(trip, frames, *step) for step in steps.values()), (len(truth.crabs), truth.area_m2)])
        progress("Counting", len(rows) / len(seeds))
    weights = np.random.default_rng(0).multinomial(len(rows), np.full(len(rows), 1 / len(rows)), 2000)
    totals = np.sum(rows, axis=0)
    draws = np.tensordot(weights, rows, 1)[..., 0]
    for index, name in enumerate([*steps, "the truth"]):
        crabs, area_m2 = totals[index]
        low, high = np.percentile(draws[:, index] / draws[:, 0] - 1, [2.5, 97.5])
        change = f"{crabs / totals[0, 0] - 1:+.1%} ({low:+.1%} to {high:+.1%})"
        print(f"{name:<24} {crabs:.0f} crabs on {area_m2:.1f} m2, a change of {change}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, nargs="?", help="a data set; without one, it counts simulated ponds")
parser.add_argument("--split", default="aside", help="what `crabmap train` sets aside, or val for a final report")
parser.add_argument("--full", default="full", help="a model file of the full network")
parser.add_argument("--slim", default="slim", help="a model file of the slim network, for the same classes")
parser.add_argument("--seeds", type=int, nargs=2, default=(600, 612), metavar=("FIRST", "END"), help="of the ponds")
given = parser.parse_args()
with one_line_errors(), progress_bars() as shown:
    models = load_model(given.full), load_model(given.slim)
    if given.data:
        compare_scores(given.data, given.split, *models, shown)
    else:
        compare_counts(range(*given.seeds), *models, shown)
