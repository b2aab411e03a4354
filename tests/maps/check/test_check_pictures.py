"""The field check on the pictures that the real pipeline keeps, and the training set made of them."""

import cv2
import numpy as np
import pytest
from sqlalchemy import select

from crabcore.errors import CrabmapError
from crabmap import read_map
from edge.detect.detections import Detections, box_iou
from maps.check.training_set import write_training_set
from maps.check.verdicts import CheckReply
from maps.store import schema
from maps.store.answers import read_answers
from maps.store.database import reading
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import Receiver
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings
from tests.support.checked import answer
from tests.support.cli import run
from tests.support.ponds import count_rendered
from tests.support.stores import store
from trainer.data.check import check
from trainer.data.dataset import read_dataset

STONE_SCORE = 0.5


def thumbnail(bgr):
    return cv2.resize(bgr, (32, 18), interpolation=cv2.INTER_AREA).astype(float)


class Checked:
    """A detector that never finds 30% of the crabs, loses the rest in 30% of frames, and takes some stones for crabs.

    The checker sees only what the page shows, and judges it by the simulator's truth.
    """

    def __init__(self, db, seed, seconds, camera, weed_share=0):
        pond = PondSettings(24, 60, crabs_per_m2=4, clustered_share=0, weed_share=weed_share)
        self.trip = Trip(Scenario(seed, pond, BoatSettings(stops=0), (camera,), Receiver(dropouts=0), None, 8, seconds))
        self.db, self._rng, self._frames = db, np.random.default_rng(seed), {}
        self._findable = self._rng.random(len(self.trip.pond.shapes)) > 0.3
        self._stones_m = self._rng.uniform(0, self.trip.pond.size_m, (round(0.124 * len(self._findable)), 2))
        self.outcome = count_rendered(self.trip, self._remember, self._detect)
        store(db, self.outcome.records)
        with reading(db) as connection:
            self._scores = dict(connection.execute(select(schema.sighting.c["seq", "confidence"])).all())
        self.crabs = self.unboxed = self.wrongly_tapped = 0
        answer(db, 300, self._reply)

    def _remember(self, bgr, time_s):
        self._frames[time_s] = thumbnail(bgr)
        return bgr

    def _detect(self, view, time_s):
        boxes, crabs = true_boxes(view, time_s)
        boxes = boxes[self._findable[crabs] & (self._rng.random(len(crabs)) > 0.3)]
        stones_px = view.project(self._stones_m[view.near(self._stones_m)])
        stones_px = stones_px[view.holds(stones_px)]
        stones = np.hstack([stones_px - 0.04 * view.size_px[0], stones_px + 0.04 * view.size_px[0]])
        scores = np.repeat([1, STONE_SCORE], [len(boxes), len(stones)])
        return Detections(np.vstack([boxes, stones.clip(0, np.tile(view.size_px, 2))]), scores, 0 * scores.astype(int))

    def _reply(self, picture):
        if picture.sighting_seq is not None:
            return CheckReply(crab=self._scores[picture.sighting_seq] > (1 + STONE_SCORE) / 2)
        shown = thumbnail(cv2.imdecode(np.frombuffer(picture.jpeg, np.uint8), cv2.IMREAD_COLOR))
        time_s = min(self._frames, key=lambda each: np.abs(self._frames[each] - shown).mean())
        view = self.trip.view(self.trip.scenario.cameras[0], time_s)
        (boxes, crabs), marked = true_boxes(view, time_s), np.reshape(picture.counted["crabs_xyxy"], (-1, 4))
        shells_px = view.project(self.trip.pond.crabs_m(time_s)[crabs])
        overlaps, half_px = box_iou(boxes, marked), (boxes[:, 2:] - boxes[:, :2]) / 2
        tapped = view.holds(shells_px) & (overlaps.max(axis=1, initial=0) < 0.25)
        unboxed = box_iou(boxes, np.reshape(picture.boxes_xyxy, (-1, 4))).max(axis=1, initial=0) < 0.9
        self.crabs += view.holds(shells_px).sum()
        self.unboxed += (view.holds(shells_px) & unboxed).sum()
        self.wrongly_tapped += (tapped & self._findable[crabs]).sum()
        return CheckReply(
            missed_xyxy=np.hstack([shells_px - half_px, shells_px + half_px])[tapped].tolist(),
            not_crabs=np.flatnonzero(overlaps.max(axis=0, initial=0) < 0.25).tolist(),
        )


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return Checked(tmp_path_factory.mktemp("checked") / "crabs.db", 20, 11, Camera())


def test_the_recall_is_the_counts_and_not_one_frames(checked, tmp_path, full, figure):
    runs = [checked]
    if full:
        mounts = [(Camera(), 0), (Camera(), 0.15), (Camera(tilt_deg=25), 0), (Camera(yaw_deg=90), 0)] * 2
        runs = [Checked(tmp_path / f"{n}.db", n, 90, *mount) for n, mount in enumerate(mounts, 30)]
    maps = [read_map(each.db) for each in runs]
    truths = np.array([np.divide(*each.outcome.totals()[2:]) for each in runs])
    before, after = (
        np.array([getattr(each, n) for each in maps]) / truths - 1 for n in ("density_per_m2", "corrected_per_m2")
    )
    crabs, unboxed, wrongly = np.sum([(each.crabs, each.unboxed, each.wrongly_tapped) for each in runs], axis=0)
    recall = np.mean([each.check.correction.recall.estimate for each in maps])
    figure(
        f"{len(runs)} trips: density {before.mean():+.1%} as counted and {after.mean():+.1%} corrected "
        f"({after.min():+.1%} to {after.max():+.1%}); "
        f"recall {recall:.1%} of the count, {1 - unboxed / crabs:.1%} of one frame"
    )
    assert abs(after.mean()) < (0.04 if full else 0.15)
    assert recall > 1 - unboxed / crabs + 0.1
    assert wrongly < 0.1 * crabs


def test_nearly_every_second_keeps_a_frame_with_its_footprint(checked):
    pictures = [(effort, effort.picture.counted) for effort in checked.outcome.efforts if effort.picture]
    assert len(pictures) >= len(checked.outcome.efforts) - 3
    footprints = [counted["area_m2"] / effort.height_m**2 for effort, counted in pictures]
    width = 2 * np.tan(np.radians(checked.trip.scenario.cameras[0].hfov_deg) / 2)
    assert np.median(footprints) == pytest.approx(0.97 * width * (9 / 16 - 0.03) * width, rel=0.06)


def test_the_answers_become_a_training_set(checked, tmp_path):
    write_training_set(checked.db, out := tmp_path / "set")
    assert [problem for problem in check(read_dataset(out)) if problem.fatal] == []
    with reading(checked.db) as connection:
        verdicts = read_answers(connection).values()
    samples = read_dataset(out).splits[""]
    frames, sheets = ([each for each in samples if kind in each.path.name] for kind in ("_frame", "_sheet"))
    assert len(frames) == sum("missed" in verdict for verdict in verdicts)
    assert sum(len(each.labels) for each in sheets) == sum(verdict.get("crab", 0) for verdict in verdicts)
    assert checked.crabs <= sum(len(each.labels) for each in frames) < 1.3 * checked.crabs  # some are cut by the edge
    assert len({each.domain for each in samples}) == 1
    with pytest.raises(CrabmapError, match="not empty"):
        write_training_set(checked.db, out)


def test_train_reads_the_training_set(checked, tmp_path, full):
    if not full:
        pytest.skip("training is only in the long form")
    run("answers", "--db", checked.db, "--out", tmp_path / "set")
    assert "videos 1" in run("check", tmp_path / "set")
    run("train", tmp_path / "set", "--out", tmp_path / "run", "--minutes", 0.3)
    assert (tmp_path / "run" / "model.onnx").exists()
