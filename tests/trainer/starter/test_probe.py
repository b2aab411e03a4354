"""The starter's probe and its training pictures, on made-up tokens."""

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from edge.detect.detections import Detections, box_iou
from trainer.data.samples import Label, Sample
from trainer.nets.export import verifier_graph
from trainer.nets.probe import AttentiveProbe, covered
from trainer.nets.vit import CONTEXT, TOKENS_SHAPE
from trainer.starter.probe import random_flip
from trainer.starter.verifier import apply_probe, train_head
from trainer.starter.verifier_data import VerifierPicture, VerifierSource
from trainer.train.verify import ScoredProposals, VerifierExamples

SOURCE = VerifierSource("made up", [], {}, 0)
PROPOSED_PX = np.array([[100.0, 100, 200, 200]])


def picture(rng, has_crab):
    """The patches that a crab covers lean one way. Its proposal is loose."""
    true_px = PROPOSED_PX + rng.uniform(-22, 22, 4)
    tokens = rng.normal(0, 0.3, (1, *TOKENS_SHAPE))
    tokens[0, 1:, :40] += has_crab * covered(torch.tensor((true_px - 150) / (100 * CONTEXT)).float()).numpy().T
    sample = Sample(None, [Label(0, tuple(true_px[0] / 300))] * has_crab, "a")
    return ScoredProposals(sample, (300, 300), Detections.certain(PROPOSED_PX), tokens.astype(np.float16))


def test_a_head_learns_to_know_a_crab_and_to_fit_its_box():
    rng = np.random.default_rng(0)
    pictures = [picture(rng, index % 2) for index in range(500)]
    head = train_head([VerifierPicture(each, SOURCE) for each in pictures[:440]], steps=60)
    new = VerifierExamples.of(apply_probe(head.probe, pictures[440:]))
    crabs = new.overlaps > 0
    assert ((head.layer.logits(new.features, np.full(60, 0.5)) > 0) == crabs).all()
    refined = box_iou(head.layer.boxes(new.features, new.xyxy), new.true_xyxy).diagonal()
    assert refined[crabs].mean() > new.overlaps[crabs].mean() + 0.03


def test_a_box_is_turned_with_its_patches():
    xyxy = torch.tensor([[-0.4, -0.1, 0.2, 0.3]])
    tokens = torch.cat([torch.full((1, 1), 7.0), covered(xyxy)], 1)[..., None]
    torch.manual_seed(0)
    seen = set()
    for _ in range(40):
        own, box = random_flip(tokens, xyxy)
        torch.testing.assert_close(own[..., 0], torch.cat([torch.full((1, 1), 7.0), covered(box)], 1))
        seen.add(tuple(box[0].tolist()))
    assert len(seen) == 8


def test_the_probe_gives_the_same_in_onnx():
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv2d(3, TOKENS_SHAPE[0], 1), nn.Flatten(2), nn.Linear(16, TOKENS_SHAPE[1]), AttentiveProbe()
    )
    crop = torch.rand(1, 3, 4, 4)
    (features,) = onnxruntime.InferenceSession(verifier_graph(net, 4)).run(None, {"images": crop.numpy()})
    assert features == pytest.approx(net.eval()(crop).detach().numpy(), abs=0.01)


def test_a_source_takes_each_crabs_best_box_and_only_the_strong_strays():
    xyxy = np.array([[300, 0, 340, 40], [100, 100, 200, 200], [400, 0, 440, 40], [500, 0, 540, 40]], float)
    boxes = Detections(xyxy, np.array([0.9, 0.6, 0.5, 0.05]), np.zeros(4, int))
    true_xyxy, rng = np.array([[105, 100, 200, 200], [0, 300, 50, 350]], float), np.random.default_rng(0)
    assert SOURCE.chosen(boxes, true_xyxy, rng).scores.tolist() == [0.9, 0.6]
    chosen = VerifierSource("real", [], {}, 0, most_strays=3, every_crab=True).chosen(boxes, true_xyxy, rng)
    assert chosen.scores.tolist() == [0.9, 0.6, 0.5, 0] and box_iou(chosen.xyxy[-1:], true_xyxy)[0, 1] > 0.35
