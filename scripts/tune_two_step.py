"""Search `two-step`'s parameters for the best PSNR on the odd-numbered half of `pairs`. The even half is only scored.

A setting must also keep what `two-step` is for, on real frames of the train splits: it halves their colour imbalance
and adds a quarter to their contrast. The windows are left alone, since wider ones would slow the kernels.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from edge.enhance import Enhancement
from edge.enhance.two_step.fast import fastest
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image

RANGES = {
    "omega": (0.3, 1.0),
    "k1": (0.0, 1.0),
    "k2": (0.0, 1.0),
    "lamp_share": (0.5, 1.0),  # with less, a lamp's dim corners turn black
    "max_dark": (0.3, 0.75),  # with more, plain mud's noise is amplified
    "max_red_gain": (1.0, 1.6),
    "shoulder": (0.85, 0.95),  # with less, white turns grey
}
FOLDERS = ("crabs-seabed/images/train", "prawn-ponds/images/train", "urchins-voc", "green-water", "known-answers/uciqe")
MOST_IMBALANCE, LEAST_CONTRAST = 0.4, 1.29

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the public data")
parser.add_argument("--rounds", type=int, default=600)
given = parser.parse_args()
halves = [
    [
        [read_image(given.data / "pairs" / side / f"{n}.jpg") for side in ("raw", "reference")]
        for n in range(first, 24, 2)
    ]
    for first in (1, 2)
]
paths = [path for folder in FOLDERS for path in find_files(given.data / folder, IMAGE_SUFFIXES)]
frames = [read_image(path) for path in paths[::25]]


def psnr_db(parameters: dict[str, float], pairs: list[list[np.ndarray]]) -> float:
    return float(np.mean([cv2.PSNR(fastest(**parameters)(raw), reference) for raw, reference in pairs]))


def looks(pictures: list[np.ndarray]) -> np.ndarray:
    """The mean colour imbalance and contrast."""
    means = np.array([cv2.mean(each)[:3] for each in pictures])
    contrasts = [cv2.meanStdDev(cv2.cvtColor(each, cv2.COLOR_BGR2GRAY))[1] for each in pictures]
    return np.array([np.mean(np.ptp(means, axis=1) / means.mean(axis=1)), np.mean(contrasts)])


def merit(parameters: dict[str, float], to_beat: float) -> float:
    if (score := psnr_db(parameters, halves[0])) <= to_beat:
        return score
    imbalance, contrast = looks([fastest(**parameters)(each) for each in frames]) / raw_looks
    return score - 30 * (max(imbalance - MOST_IMBALANCE, 0) + max(LEAST_CONTRAST - contrast, 0))


rng, raw_looks = np.random.default_rng(0), looks(frames)
best = Enhancement.named("two-step@1").parameters | {name: np.mean(span) for name, span in RANGES.items()}
best_merit = merit(best, -np.inf)
for done in range(given.rounds):
    trial, reach = dict(best), 0.3 * (1 - done / given.rounds) + 0.03
    for name in rng.choice(list(RANGES), 3, replace=False).tolist():
        low, high = RANGES[name]
        trial[name] = float(f"{np.clip(best[name] + reach * (high - low) * rng.normal(), low, high):.3g}")
    if (trial_merit := merit(trial, best_merit)) > best_merit:
        best, best_merit = trial, trial_merit
print(", ".join(f"{name}={best[name]:g}" for name in RANGES))
print("Imbalance and contrast, over the raw frames':", looks([fastest(**best)(each) for each in frames]) / raw_looks)
for name, pairs in zip(("Tuned on", "Held out"), halves, strict=True):
    print(f"{name}: {psnr_db(best, pairs):.2f} dB, where raw has {np.mean([cv2.PSNR(*pair) for pair in pairs]):.2f}")
