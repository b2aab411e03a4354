import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from torch.nn.functional import layer_norm

from edge.detect.model_file import load_model
from tests.support.datasets import as_yolo, shots, write
from tests.support.paths import ROOT
from trainer.data.dataset import read_dataset
from trainer.data.duplicates import digest
from trainer.data.paste import Cutouts, FileCutout
from trainer.data.provenance import TrainingProvenance
from trainer.data.samples import Label, Sample
from trainer.nets.export import load_network
from trainer.nets.mobilenet import MobileNetV3Small
from trainer.nets.vit import DINOV2, pretrained_vit, standardised
from trainer.starter.scenes import compose
from trainer.starter.verifier_data import augmented_variants
from trainer.train.distil import TEACHERS, Distillation

SCRIPT = ROOT / "scripts" / "rebuild_starter.py"


@pytest.mark.long
def test_the_starter_is_rebuilt_from_the_simulator_and_own_data_alone(tmp_path):
    write(as_yolo(tmp_path / "own", shots()) / "classes.txt", "Crab")
    options = "--own", tmp_path / "own", "--work", tmp_path, "--ponds", "1", "--length", "0.0001"
    subprocess.run([sys.executable, SCRIPT, *options], check=True)
    subprocess.run([sys.executable, SCRIPT, *options, "--slim", tmp_path / "full.onnx"], check=True)
    full, slim = (load_model(tmp_path / f"{name}.onnx").info for name in ("full", "slim"))
    own = {"real frames with crabs": 20, "real frames without crabs": 4}
    assert slim.trained_on["pictures"] == own | {"composed scenes": 50, "pondsim": 30}
    assert (full.trained_on["stages"][0]["recipe"]["teacher"], slim.verifier) == (None, None)
    assert [full.architecture, slim.architecture] == [load_model(name).info.architecture for name in ("full", "slim")]


def test_the_starter_has_seen_no_val_picture(data):
    seen = TrainingProvenance.by(load_model())
    for name in ("crabs-seabed", "crabs-rov", "weed", "bottom-silt"):
        train, val = (
            {digest(path) for path in (data / name / "images" / split).iterdir()} for split in ("train", "val")
        )
        assert train <= set(seen.pictures)
        assert not val & {*seen.pictures, *seen.set_aside}


def test_a_composed_crab_lies_in_its_box(tmp_path):
    cv2.imwrite(str(tmp_path / "red.png"), np.full((40, 60, 4), (0, 0, 255, 255), np.uint8))
    cutouts, checked = [Cutouts("red", [FileCutout(tmp_path / "red.png", 0)])], 0
    for seed in range(12):
        bgr, xyxy = compose(np.full((300, 400, 3), 110, np.uint8), cutouts, None, np.random.default_rng(seed))
        redness, boxed = bgr[..., 2].astype(float) - bgr[..., 1], np.zeros(bgr.shape[:2], bool)
        for left, top, right, bottom in xyxy.astype(int):
            boxed[top:bottom, left:right] = True
        if boxed.any():
            checked += 1
            assert redness[boxed].mean() > redness[~boxed].mean() + 1
    assert checked >= 10


def test_a_varied_pictures_box_moves_with_it(tmp_path):
    bgr = np.full((360, 640, 3), 40, np.uint8)
    bgr[36:108, 128:320] = 230
    cv2.imwrite(str(tmp_path / "a.png"), bgr)
    for sample in augmented_variants([Sample(tmp_path / "a.png", [Label(0, (0.2, 0.1, 0.5, 0.3))], "a")], 10, tmp_path):
        luma = cv2.imread(str(sample.path), cv2.IMREAD_GRAYSCALE)
        left, top, right, bottom = (sample.xyxy[0] * (luma.shape[::-1] * 2)).astype(int)
        assert luma[top:bottom, left:right].mean() > 1.3 * np.median(luma)


@pytest.mark.long
def test_our_vit_gives_the_tokens_that_transformers_does():
    from transformers import AutoModel

    crops, ours = torch.rand(1, 3, 168, 168), pretrained_vit()
    theirs = AutoModel.from_pretrained(DINOV2)(standardised(crops), output_hidden_states=True).hidden_states[-1]
    torch.testing.assert_close(ours(crops), layer_norm(theirs, (384,), eps=1e-6), atol=5e-3, rtol=0)


@pytest.mark.long
def test_sam_finds_the_masks_that_people_drew(data):
    from trainer.label.segment import Segmenter

    segment, overlaps = Segmenter(), []
    for sample in [each for each in read_dataset(data / "crabs-masked").for_training() if len(each.labels) == 1][::15]:
        bgr = cv2.imread(str(sample.path))
        drawn = cv2.fillPoly(
            np.zeros(bgr.shape[:2], np.uint8), [(r * bgr.shape[1::-1]).astype(int) for r in sample.labels[0].outline], 1
        )
        found = segment(bgr, sample.xyxy[0] * (bgr.shape[1::-1] * 2))[0] > 127
        overlaps.append((found & drawn).sum() / (found | drawn).sum())
    assert np.median(overlaps) > 0.7


@pytest.mark.parametrize("teacher", TEACHERS)
def test_a_backbone_moves_towards_its_teacher(teacher, full, monkeypatch):
    torch.manual_seed(0)
    if teacher == "mobilenet" and not full:
        monkeypatch.setattr("trainer.train.distil.pretrained_mobilenet", MobileNetV3Small)  # random, with no download
    elif not full:
        pytest.skip("only in scripts/verify, since it downloads the teacher")
    backbone, distillation = load_network(load_model()).backbone, Distillation(teacher, torch.device("cpu"))
    optimizer, batch, losses = torch.optim.Adam(distillation.parameters(), 0.01), torch.rand(2, 3, 96, 96), []
    for _ in range(15):
        losses.append(distillation(batch, backbone(batch)))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.7 * losses[0]
    assert backbone.stage2[0].branch2[0].weight.grad.any()
