import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crabcore.progress import silent
from edge.detect.detections import Detections
from tests.support.datasets import as_yolo, shots
from tests.support.studies import blob_table, opened
from trainer.data.samples import Label, Sample
from trainer.evaluate.intervals import bootstrap_weights
from trainer.evaluate.matching import match
from trainer.evaluate.scores import DetectionMetrics
from trainer.research.study import tables
from trainer.research.study.advice import advise
from trainer.research.study.analysis import NO_DIFFERENCE, TOO_FEW, ArmResult, SeedScores, analyse
from trainer.research.study.cell_results import CellResult, write_result

BOX, ELSEWHERE = (0.1, 0.1, 0.4, 0.4), (0.6, 0.6, 0.9, 0.9)


def guessed(sample, recall, rng):
    """Finds so many of its boxes, and one thing that is not there."""
    hit = rng.random(len(sample.labels)) < recall
    xyxy, class_ids = np.vstack([sample.xyxy[hit], [0.97, 0.97, 1, 1]]), np.append(sample.class_ids[hit], 0)
    return match(sample, Detections(xyxy, rng.random(len(xyxy)) * np.append(np.ones(hit.sum()), 0.3), class_ids))


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_a_draws_map_is_that_of_its_pictures_and_leaves_out_a_class_with_no_box(seed):
    rng, labels = np.random.default_rng(seed), [Label(0, BOX), Label(1, ELSEWHERE)]
    samples = [Sample(Path(), labels[: rng.integers(3)], f"d{rng.integers(5)}") for _ in range(25)]
    matched = [guessed(sample, 0.7, rng) for sample in samples]
    pool = DetectionMetrics(matched)
    weights = bootstrap_weights(len(pool.domains), 11)
    aps = np.array([pool.resampled_class_ap(weights, class_id) for class_id in range(3)])
    assert np.isnan(aps[2]).all()
    expected = []
    for row in weights:
        counts = dict(zip(pool.domains, row.astype(int), strict=True))
        drawn = [each for each in matched for _ in range(counts[each.sample.domain])]
        class_ids = {class_id for each in drawn for class_id in each.sample.class_ids}
        curve_aps = [DetectionMetrics(drawn).curve(class_id).ap() for class_id in class_ids]
        expected.append(np.mean(curve_aps) if curve_aps else np.nan)
    np.testing.assert_allclose(SeedScores(aps, {}, None, None).draws(), expected)


def test_the_paired_interval_holds_the_true_difference(full, figure):
    """Ponds differ in how hard they are and in what the method gains there, and each training has its own luck."""
    rng, held, trials = np.random.default_rng(0), 0, 400 if full else 25
    weights = bootstrap_weights(20, 2000 if full else 200)

    def trial(ponds, weights, luck):
        recalls = rng.uniform(0.3, 0.7, ponds) + [[0], [1]] * rng.normal(0.08, 0.05, ponds)
        samples = [Sample(Path(), [Label(0, BOX)], f"{pond:05}") for pond in range(ponds) for _ in range(6)]

        def scores(recalls):
            shift = rng.normal(0, luck)
            matched = [guessed(each, recalls[int(each.domain)] + shift, rng) for each in samples]
            return SeedScores(DetectionMetrics(matched).resampled_class_ap(weights, 0)[None], {}, None, None)

        raw, other = (ArmResult(None, {seed: scores(own) for seed in range(3)}, [ponds] * 2, None) for own in recalls)
        return other.less(raw).interval

    truth = trial(ponds := 4000 if full else 150, np.ones((2, ponds)), 0).estimate
    for _ in range(trials):
        gap = trial(20, weights, 0.03)
        held += gap.low <= truth <= gap.high
    figure(f"the paired interval held the true difference of {truth:.3f} in {held} of {trials} studies")
    assert held / trials >= (0.93 if full else 0.85)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("advice")
    for seed, name in enumerate(("east", "west")):
        as_yolo(folder / name, shots(12, 12, classes=2, seed=seed), split=False)
    return folder


HEAD = 'seeds = 1\nrandom_split = false\nenhancements = ["two-step", "msrcr", {train = "raw", test = "clahe"}]\n'
DATA = '[[data]]\npath = "east"\n[[data]]\npath = "west"\n'


@pytest.fixture(scope="module")
def study(folder):
    own = '[[detector]]\n[[detector]]\nnetwork = "yolov5s"\nbox_loss = "giou"\ndmcl = true\nsize = "320x320"\n'
    return opened(folder, HEAD + DATA + own + blob_table(folder))


def results_of(study, out, better=lambda arm: False, cells=None):
    """Every arm makes the same guesses, except that a better one finds all."""
    cells = cells or study.cells()
    for cell in cells:
        rng, recall = np.random.default_rng(cell.fold), 1 if better(cell.arm) else 0.5
        matched = [guessed(sample, recall, rng) for sample in cell.samples(cell.split.test)]
        write_result(cell, out, CellResult(matched, 0.3, [], 1))
    return analyse(cells, out, silent)


def only(*names):
    return lambda arm: any(name in str(arm) for name in names)


@pytest.mark.parametrize(
    ("better", "headline", "options"),
    [
        ((), "No difference shown: keep slim with two-step", "--enhancement two-step"),
        (("/ slim / msrcr",), "Train slim with msrcr", "--enhancement msrcr"),
        (
            ("east / slim / msrcr",),
            "No gain holds on every data set: keep slim with two-step",
            "--enhancement two-step",
        ),
        (("/ slim / raw → clahe",), "Keep slim with two-step", "--enhancement two-step"),
        (("/ blobs / msrcr",), "Keep slim with two-step", "--enhancement two-step"),
        (
            ("DMCL / msrcr",),
            "Train yolov5s, giou, DMCL with msrcr",
            "--enhancement msrcr --init none --network yolov5s --box-loss giou --size 320x320 --dmcl",
        ),
    ],
)
def test_the_default_stays_unless_another_wins_everywhere(study, tmp_path, monkeypatch, better, headline, options):
    monkeypatch.setattr("trainer.research.study.analysis.DRAWS", 40)
    cells = [
        cell
        for cell in study.cells()
        if only("slim / two-step", *(better or ["slim / msrcr"]), "west / slim / msrcr")(cell.arm)
    ]
    advice = advise(study, results_of(study, tmp_path, only(*better), cells))
    assert advice.headline == headline
    assert shlex.split(advice.command) == [
        "crabmap",
        "train",
        str(study.data[0].path),
        "--out",
        "model",
        *options.split(),
    ]


def test_folds_are_pooled_and_a_seed_that_lacks_one_is_left_out(study, tmp_path):
    study = replace(study, data=study.data[:1], detectors=study.detectors[:1], treatments=study.treatments[:2])
    study = replace(study, settings=study.settings.model_copy(update={"seeds": 3}))
    cells, rng = study.cells(), np.random.default_rng(0)
    by_cell = {cell: [guessed(s, 0.3 * (cell.fold + 1), rng) for s in cell.samples(cell.split.test)] for cell in cells}
    for cell in cells[:-1]:
        write_result(cell, tmp_path, CellResult(by_cell[cell], 0.3, [], 1))
    raw, other = analyse(cells, tmp_path, silent).values()

    def pooled(result, seed):
        return DetectionMetrics(
            [each for c in cells if (c.arm, c.seed) == (result.arm, seed) for each in by_cell[c]]
        ).ap()

    aps = [pooled(raw, seed) for seed in range(3)]
    assert (raw.ap().interval.estimate, raw.ap().deviation) == pytest.approx((np.mean(aps), np.std(aps, ddof=1)))
    assert other.less(raw).interval.estimate == pytest.approx(np.mean([pooled(other, n) - aps[n] for n in (0, 1)]))
    assert other.less(raw).verdict == NO_DIFFERENCE
    assert replace(other.less(raw), domains=4).verdict == TOO_FEW


@pytest.mark.parametrize(
    ("rate", "confidence", "grade"),
    [
        (0.9078, 0.75, "good"),
        (0.7994, 0.63, "qualifying"),
        (0.6939, 0.47, "not qualifying"),
        (0.5156, 0.43, "not qualifying"),
        (0.85, 0.69, "qualifying"),
        (0.0, float("nan"), "not qualifying"),
    ],
)
def test_grades_are_the_crab_papers(rate, confidence, grade):
    assert tables.grade(rate, confidence) == grade
