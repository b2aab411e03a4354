"""The picture's motion on a real vehicle's stills, against its navigation. They are val: nothing is tuned on them."""

import csv
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge.camera.geometry import GroundMotion
from edge.count.observation import FrameAnalyzer
from edge.detect.detections import Detections
from edge.media.images import read_image
from edge.media.letterbox import fit, size_of

NO_CRABS = Detections.certain(np.zeros((0, 4)))


@dataclass
class Pair:
    """Two stills that follow each other, and how far the second's middle is from the first's."""

    run: str
    paths: tuple[Path, Path]
    m_per_px: float
    navigated_m: float
    measured_m: float | None = None

    @property
    def error(self):
        return self.measured_m / self.navigated_m - 1


def shift_px(before_px, after_px, size_px):
    before, after = ((points - np.divide(size_px, 2)) @ [1, 1j] for points in (before_px, after_px))
    return abs(GroundMotion.fit(before, after).shift)


def sift_features(bgr):
    """For a second opinion, which shares no step with the boat's own matching."""
    grey = cv2.cvtColor(fit(bgr, (480, 480)), cv2.COLOR_BGR2GRAY)
    points, descriptors = cv2.SIFT_create(600).detectAndCompute(cv2.createCLAHE(4).apply(grey), None)
    return np.array([point.pt for point in points]) * bgr.shape[1] / grey.shape[1], descriptors


def sift_m(pair):
    pictures = [read_image(path) for path in pair.paths]
    earlier, later = map(sift_features, pictures)
    nearest = cv2.BFMatcher().knnMatch(earlier[1], later[1], k=2)
    good = np.array([(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < 0.8 * b.distance])
    before_px, after_px = earlier[0][good[:, 0]], later[0][good[:, 1]]
    agree = cv2.findHomography(before_px, after_px, cv2.RANSAC, 5)[1].ravel() == 1
    return pair.m_per_px * shift_px(before_px[agree], after_px[agree], size_of(pictures[0]))


@pytest.fixture(scope="module")
def pairs(data):
    folder, found = data / "moving-auv", []
    rows = csv.DictReader((folder / "nav.csv").read_text().splitlines())
    for run, group in groupby(rows, lambda row: row["file"].split("_")[0]):
        analyzer, stills = FrameAnalyzer(), []
        for time_s, row in enumerate(group):
            bgr = read_image(path := folder / "images/val" / row["file"])
            size_px = size_of(bgr)
            to_world = np.array([float(row[key]) for key in "abcdef"]).reshape(2, 3)
            middle_m = to_world @ [size_px[0] / 2, size_px[1] / 2, 1]
            matches = analyzer.analyze(time_s, bgr, NO_CRABS).matches
            stills.append((middle_m, float(row["m_per_px"]), matches, path))
        for (start_m, start_scale, _, earlier), (end_m, end_scale, matches, later) in pairwise(stills):
            pair = Pair(run, (earlier, later), (start_scale + end_scale) / 2, np.hypot(*(end_m - start_m)))
            if matches:
                pair.measured_m = pair.m_per_px * shift_px(matches.before * size_px, matches.after * size_px, size_px)
            found.append(pair)
    return found


@pytest.fixture(scope="module")
def measured(pairs):
    return [pair for pair in pairs if pair.measured_m is not None]


def test_most_pairs_are_measured(pairs, measured, figure):
    figure(f"{len(measured)} of {len(pairs)} pairs ({len(measured) / len(pairs):.0%})")
    assert len(pairs) == 71
    assert len(measured) >= 0.8 * len(pairs)


def test_each_runs_travel_agrees_with_the_navigation(measured, figure):
    runs = [list(run) for _, run in groupby(measured, lambda pair: pair.run)]
    errors = [sum(pair.measured_m for pair in run) / sum(pair.navigated_m for pair in run) - 1 for run in runs]
    figure(f"{min(errors):+.1%} to {max(errors):+.1%} in {len(runs)} runs")
    assert np.abs(errors).max() <= 0.1


@pytest.mark.parametrize(
    ("least_share", "worst"),
    [(0.7, 0.25), pytest.param(1, 0.1, marks=pytest.mark.xfail(strict=True, reason="a target that is not reached"))],
)
def test_single_pairs_agree_with_the_navigation(measured, least_share, worst, figure):
    errors = np.abs([pair.error for pair in measured])
    figure(
        f"{(errors <= 0.1).sum()} of {len(errors)} within 10%, median {np.median(errors):.1%}, worst {errors.max():.0%}"
    )
    assert (errors <= 0.1).mean() >= least_share
    assert errors.max() <= worst


def test_no_pair_is_wrongly_matched(measured, full, figure):
    """Where the picture and the navigation disagree, an independent matcher sides with the picture."""
    chosen = measured if full else sorted(measured, key=lambda pair: abs(pair.error))[-8:]
    errors = np.abs([pair.measured_m / sift_m(pair) - 1 for pair in chosen])
    figure(f"median {np.median(errors):.1%} from SIFT, worst {errors.max():.1%}, in {len(chosen)} pairs")
    assert errors.max() <= 0.1
