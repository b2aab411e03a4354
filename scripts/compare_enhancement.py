"""Train one recipe with `two-step` and without, on crabs and on prawns, and score both on val. See docs/figures.md."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from crabcore.files import write_bytes
from crabcore.progress import silent
from edge.detect.model_file import INPUT_SIZE_PX, load_model
from edge.enhance import Enhancement
from edge.media.images import encode, read_image
from edge.media.letterbox import fit as fitted
from pondsim.water import Water, photograph
from trainer.data.augment import TileMix
from trainer.data.dataset import read_dataset
from trainer.data.prepare import PreparedCache, as_reflectance
from trainer.data.samples import Sample
from trainer.evaluate.intervals import bootstrap_weights, format_interval, percentile_interval
from trainer.evaluate.scores import DetectionMetrics
from trainer.nets.export import load_network
from trainer.nets.precision import best_device
from trainer.starter.folds import held_out
from trainer.starter.sources import UNDERWATER_SETS, StarterDataSettings, gather, real_frames
from trainer.train.checkpoint import Checkpoint
from trainer.train.data import training_data
from trainer.train.distributed import ProcessGroup
from trainer.train.loop import fit
from trainer.train.recipe import FINE_TUNING_RATE, Recipe
from trainer.train.scoring import match_network

METHODS = ("two-step", "none")
MURKY_HEIGHT_M = 0.5
MURKY_TRANSMISSION = 0.25

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the public data")
parser.add_argument("--base", default="full", help="the model that every run starts from")
parser.add_argument("--work", type=Path, default=Path("out/starter"), help="shared with rebuild_starter.py")
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--seeds", type=int, default=1)
options = parser.parse_args()


def in_murk(sample: Sample, index: int) -> Sample:
    rng = np.random.default_rng(index)
    path = options.work / "murky" / f"{sample.path.stem}.jpg"
    if not path.exists():
        reflectance = as_reflectance(fitted(read_image(sample.path), INPUT_SIZE_PX))
        water = replace(Water.random(rng), scattering_per_m=-np.log(MURKY_TRANSMISSION) / MURKY_HEIGHT_M)
        ranges_m = np.full((18, 32), MURKY_HEIGHT_M)
        murky = photograph(reflectance, ranges_m, water, np.zeros(2), rng)
        write_bytes(path, encode(murky, ".jpg"))
    return replace(sample, path=path)


def compare(name: str, mixes: list[TileMix], val: list[Sample]) -> None:
    """Each figure is the mean over the seeds. Both methods are resampled alike, so the difference is paired."""
    waters = {"as filmed": val, "in murk": [in_murk(sample, index) for index, sample in enumerate(val)]}
    rows: dict[str, list[np.ndarray]] = {water: [] for water in waters}
    for method, mix in zip(METHODS, mixes, strict=True):
        for seed in range(options.seeds):
            recipe = Recipe(options.steps, seed=seed, learning_rate=FINE_TUNING_RATE)
            base = load_model(options.base)
            run = repr((recipe, base.sha256, mix.prepared.enhancement))
            checkpoint = Checkpoint(options.work / "compared" / f"{name}-{method}-{seed}.pt", run)
            net, _ = fit(
                load_network(base).train(), mix, recipe, None, checkpoint, ProcessGroup(best_device()), time.monotonic()
            )
            for water, samples in waters.items():
                metrics = DetectionMetrics(match_network(net, samples, mix.prepared))
                rows[water].append(metrics.resampled_ap(bootstrap_weights(len(metrics.domains))))
    for water, table in rows.items():
        enhanced, raw = np.reshape(table, (len(METHODS), options.seeds, -1)).mean(axis=1)
        interval = format_interval(percentile_interval(enhanced - raw), signed=True)
        print(f"{name}, {water}: AP50 {enhanced[0]:.3f} with two-step and {raw[0]:.3f} without; {interval}", flush=True)


prawns = training_data([options.data / "prawn-ponds"], silent)
compare(
    "prawns",
    [prawns.mix(PreparedCache(Enhancement.named(each), INPUT_SIZE_PX, options.work / "prepared")) for each in METHODS],
    read_dataset(options.data / "prawn-ponds").samples("val"),
)
folders = [options.data / name for name in UNDERWATER_SETS]
materials = gather(held_out(real_frames(folders))[0], options.data, StarterDataSettings(), options.work)
compare(
    "crabs",
    [materials.mix(each, options.work) for each in METHODS],
    [sample for folder in folders for sample in read_dataset(folder).samples("val")],
)
