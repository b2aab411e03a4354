"""The starter's verifier: frozen DINOv2, a probe that reads it, and a last layer that is calibrated on new scenes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from crabcore.progress import Progress, silent
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.detector import Detector
from edge.detect.last_layer import LastLayer
from edge.detect.model_file import ModelFile, Network, VerifierInfo
from trainer.data.samples import Sample
from trainer.evaluate.scores import DetectionMetrics
from trainer.nets.export import verifier_graph
from trainer.nets.probe import AttentiveProbe
from trainer.nets.vit import CONTEXT, CROP_PX, pretrained_vit
from trainer.starter.probe import ProbeCrops, train_probe
from trainer.starter.sources import StarterData
from trainer.starter.verifier_data import VerifierPicture, verifier_sources, with_tokens
from trainer.train.verify import ScoredProposals, VerifierExamples, sure_thresholds, with_fitted_boxes

PROPOSAL_SCORE = 0.05
TRACK_SCORE = 0.25
LIKELY_SCORE = 0.5
_TRAINING_SCORE = 0.03
"""It learns from weaker proposals than it will be given."""
THRESHOLD = 0.5
"""Where a calibrated probability breaks even."""
_LEAST_CALIBRATED_SCORE = 0.17
PROBE_STEPS = 2000
_STIFFNESS = 150.0
_BOX_STIFFNESS = 3000.0


@dataclass(frozen=True)
class VerifierHead:
    """The trained part of the verifier: the probe, and two last layers of which it takes the mean."""

    probe: AttentiveProbe
    probe_layer: LastLayer
    """It is the better on made-up pictures, and too sure of itself on new real ones."""
    regression: LastLayer
    """A regression on the features that owe nothing to training."""

    @property
    def layer(self) -> LastLayer:
        weights = np.add(self.probe_layer.weights, self.regression.weights) / 2
        return LastLayer(
            weights=weights.tolist(),
            bias=(self.probe_layer.bias + self.regression.bias) / 2,
            box_weights=self.probe_layer.box_weights,
        )


@torch.no_grad()
def apply_probe(probe: AttentiveProbe, proposals: Iterable[ScoredProposals]) -> list[ScoredProposals]:
    """Return the proposals with the probe's features in the place of the tokens."""
    none = np.empty((0, probe.feature_count), np.float32)
    return [
        replace(each, features=probe(torch.from_numpy(each.features).float()).numpy() if len(each.boxes) else none)
        for each in proposals
    ]


def train_head(pictures: list[VerifierPicture], steps: int = PROBE_STEPS, progress: Progress = silent) -> VerifierHead:
    probe, probe_layer = train_probe(ProbeCrops.of(pictures), steps, progress)
    examples = VerifierExamples.of(apply_probe(probe, (each.proposals for each in pictures)))
    counts = np.concatenate([np.full(len(each.proposals.boxes), each.source.weights[1]) for each in pictures])
    fixed = examples.features[:, : probe.fixed_count]
    regression = LastLayer(weights=[0.0] * probe.fixed_count).refitted(fixed, examples.right, _STIFFNESS, counts)
    regression = LastLayer(
        weights=regression.weights + [0.0] * (probe.feature_count - probe.fixed_count), bias=regression.bias
    )
    return VerifierHead(probe, with_fitted_boxes(probe_layer, examples, _BOX_STIFFNESS), regression)


def gather_pictures(
    detector: ModelFile, data: StarterData, underwater: list[Sample], work: Path, progress: Progress
) -> list[VerifierPicture]:
    """Collect what `detector` proposes in every source's pictures, with DINOv2's tokens. It downloads DINOv2."""
    graph = verifier_graph(nn.Sequential(pretrained_vit(), nn.Flatten()), CROP_PX)
    vit = OnnxRuntimeBackend(Network("verifier", work, graph, (CROP_PX, CROP_PX)))
    proposer = Detector(detector, _TRAINING_SCORE)
    sources = verifier_sources(data, underwater, work, progress)
    return [each for source in sources for each in with_tokens(proposer, vit, source, work, progress)]


def calibrated_as_on_a_boat(layer: LastLayer, examples: VerifierExamples, pictures: list[VerifierPicture]) -> LastLayer:
    """Calibrate a layer without the weakest boxes, which a boat does not verify, and with crabs as rare as there."""
    crowding = np.concatenate([np.full(len(each.proposals.boxes), each.source.crowding) for each in pictures])
    counts = (examples.scores >= _LEAST_CALIBRATED_SCORE) / np.where(examples.right > 0.5, crowding, 1)
    return layer.calibrated(examples.features, examples.scores, examples.right, counts)


def with_fitted_verifier(model: ModelFile, pictures: list[VerifierPicture], progress: Progress) -> ModelFile:
    """Train and calibrate a verifier, and return `model` with it.

    The proposals in `pictures` must be those of a detector that has not seen the first fold.
    """
    holdout_head = train_head([each for each in pictures if each.fold != 0], progress=progress)
    validation = [each for each in pictures if each.fold == 0 and each.source.calibrates]
    val_proposals = apply_probe(holdout_head.probe, (each.proposals for each in validation))
    examples = VerifierExamples.of(val_proposals)
    scaled = calibrated_as_on_a_boat(holdout_head.layer, examples, validation)
    gain = float(np.linalg.norm(scaled.weights) / np.linalg.norm(holdout_head.layer.weights))

    head = train_head(pictures, progress=progress)
    layer = head.layer.scaled(
        gain, scaled.score_weight, scaled.bias + gain * (head.layer.bias - holdout_head.layer.bias)
    )
    info = VerifierInfo(
        architecture="dinov2-small",
        crop_px=CROP_PX,
        context=CONTEXT,
        layers=[layer],
        proposal_score=PROPOSAL_SCORE,
        track_score=TRACK_SCORE,
        likely_score=LIKELY_SCORE,
        **sure_thresholds(examples.scores, examples.right > 0.5),
    )
    real = [
        own.matched([scaled])
        for own, each in zip(val_proposals, validation, strict=True)
        if each.source.most_strays is None
    ]
    graph = verifier_graph(nn.Sequential(pretrained_vit(), head.probe), CROP_PX)
    return model.revised(
        graph, verifier=info, threshold=THRESHOLD, scores={"held_out_ap50": round(DetectionMetrics(real).ap(), 3)}
    )
