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
from trainer.starter.verifier_data import VerifierPicture, lessons_of, with_tokens
from trainer.train.verify import ScoredProposals, VerifierExamples, beyond_doubt, with_boxes_taught

PROPOSAL_SCORE = 0.05
TRACK_SCORE = 0.25
LIKELY_SCORE = 0.5
_TAUGHT_SCORE = 0.03
"""It learns from weaker proposals than it will be given."""
THRESHOLD = 0.5
"""Where a calibrated probability breaks even."""
_LEAST_CALIBRATED_SCORE = 0.17
PROBE_STEPS = 2000
_STIFFNESS = 150.0
_BOX_STIFFNESS = 3000.0


@dataclass(frozen=True)
class VerifierHead:
    """What is learned on top of DINOv2: the probe, and two last layers of which the verifier takes the mean."""

    probe: AttentiveProbe
    own: LastLayer
    """The probe's. It is the better on made-up pictures, and too sure of itself on new real ones."""
    plain: LastLayer
    """A regression on the features that owe nothing to training."""

    @property
    def layer(self) -> LastLayer:
        weights = np.add(self.own.weights, self.plain.weights) / 2
        return LastLayer(
            weights=weights.tolist(), bias=(self.own.bias + self.plain.bias) / 2, box_weights=self.own.box_weights
        )


@torch.no_grad()
def probed(probe: AttentiveProbe, examined: Iterable[ScoredProposals]) -> list[ScoredProposals]:
    """With the probe's features in the place of the tokens."""
    none = np.empty((0, probe.feature_count), np.float32)
    return [
        replace(each, features=probe(torch.from_numpy(each.features).float()).numpy() if len(each.boxes) else none)
        for each in examined
    ]


def train_head(taught: list[VerifierPicture], steps: int = PROBE_STEPS, progress: Progress = silent) -> VerifierHead:
    probe, own = train_probe(ProbeCrops.of(taught), steps, progress)
    examples = VerifierExamples.of(probed(probe, (each.examined for each in taught)))
    counts = np.concatenate([np.full(len(each.examined.boxes), each.lesson.weights[1]) for each in taught])
    fixed = examples.features[:, : probe.fixed_count]
    plain = LastLayer(weights=[0.0] * probe.fixed_count).refitted(fixed, examples.right, _STIFFNESS, counts)
    plain = LastLayer(weights=plain.weights + [0.0] * (probe.feature_count - probe.fixed_count), bias=plain.bias)
    return VerifierHead(probe, with_boxes_taught(own, examples, _BOX_STIFFNESS), plain)


def gather_taught(
    detector: ModelFile, materials: StarterData, underwater: list[Sample], work: Path, progress: Progress
) -> list[VerifierPicture]:
    """What `detector` proposes in every lesson, with DINOv2's tokens. It downloads DINOv2."""
    graph = verifier_graph(nn.Sequential(pretrained_vit(), nn.Flatten()), CROP_PX)
    vit = OnnxRuntimeBackend(Network("verifier", work, graph, (CROP_PX, CROP_PX)))
    proposer = Detector(detector, _TAUGHT_SCORE)
    lessons = lessons_of(materials, underwater, work, progress)
    return [each for lesson in lessons for each in with_tokens(proposer, vit, lesson, work, progress)]


def calibrated_as_on_a_boat(layer: LastLayer, examples: VerifierExamples, pictures: list[VerifierPicture]) -> LastLayer:
    """Without the weakest boxes, which are not looked at there, and with crabs as rare as they are there."""
    crowding = np.concatenate([np.full(len(each.examined.boxes), each.lesson.crowding) for each in pictures])
    counts = (examples.scores >= _LEAST_CALIBRATED_SCORE) / np.where(examples.right > 0.5, crowding, 1)
    return layer.calibrated(examples.features, examples.scores, examples.right, counts)


def with_fitted_verifier(model: ModelFile, taught: list[VerifierPicture], progress: Progress) -> ModelFile:
    """The proposals in `taught` must be those of a detector that has not seen the first fold."""
    unaware = train_head([each for each in taught if each.fold != 0], progress=progress)
    aside = [each for each in taught if each.fold == 0 and each.lesson.calibrates]
    checked = probed(unaware.probe, (each.examined for each in aside))
    examples = VerifierExamples.of(checked)
    scaled = calibrated_as_on_a_boat(unaware.layer, examples, aside)
    gain = float(np.linalg.norm(scaled.weights) / np.linalg.norm(unaware.layer.weights))

    head = train_head(taught, progress=progress)
    layer = head.layer.scaled(gain, scaled.score_weight, scaled.bias + gain * (head.layer.bias - unaware.layer.bias))
    info = VerifierInfo(
        architecture="dinov2-small",
        crop_px=CROP_PX,
        context=CONTEXT,
        layers=[layer],
        proposal_score=PROPOSAL_SCORE,
        track_score=TRACK_SCORE,
        likely_score=LIKELY_SCORE,
        **beyond_doubt(examples.scores, examples.right > 0.5),
    )
    real = [own.matched([scaled]) for own, each in zip(checked, aside, strict=True) if each.lesson.most_strays is None]
    graph = verifier_graph(nn.Sequential(pretrained_vit(), head.probe), CROP_PX)
    return model.revised(
        graph, verifier=info, threshold=THRESHOLD, scores={"held_out_ap50": round(DetectionMetrics(real).ap(), 3)}
    )
