"""Checking a back end against ONNX Runtime, on a built-in picture of simulated crabs."""

from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.detect.backends import Backend
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.model_file import ModelFile, Network
from edge.detect.verifier import square_crop
from edge.media import letterbox
from edge.media.images import read_image

PROBE_PATH = Path(__file__).with_name("probe.jpg")
_MOST_SCORE_ERROR = 0.05
_MOST_BOX_ERROR_PX = 2.0
_MOST_BOX_ERROR_SHARE = 0.04
_ALLOWANCES = {"bf16": 2, "int8": 4}
"""How many times those errors a coarser precision may make."""
_BOXES_COMPARED = 30
_MOST_FEATURE_ERROR = 0.03
"""As a share of the features' length."""
_PROBE_BOXES_PX = np.array([[150, 90, 250, 190], [380, 120, 540, 280]])


def probe_pictures(model: ModelFile) -> np.ndarray:
    """The picture and its mirror image, as a back end takes them."""
    size_px = model.info.input_size_px
    enhanced = model.info.enhancement.build_fast()(letterbox.fit(read_image(PROBE_PATH), size_px))
    padded = letterbox.pad(enhanced, size_px)
    return np.array([padded, padded[:, ::-1]])


def probe_crops(verifier: Network) -> np.ndarray:
    picture = read_image(PROBE_PATH)
    return np.array([square_crop(picture, xyxy, verifier.input_size_px[0], 1) for xyxy in _PROBE_BOXES_PX])


def check_agreement(model: ModelFile, network: Network, backend: Backend) -> None:
    """`backend` runs `network`, which is one of the model's."""
    detects = network.stage == "detector"
    pictures = probe_pictures(model) if detects else probe_crops(network)
    expected = OnnxRuntimeBackend(network, threads=1).infer(pictures)
    found = backend.infer(pictures)
    if found.shape != expected.shape or not np.isfinite(found).all():
        outputs = tr("boxes") if detects else tr("features")
        message = tr("{name} gives no usable {outputs} on the built-in picture", name=backend.name, outputs=outputs)
        raise CrabmapError(Code.BACKEND_FAILED, message)
    allowance = _ALLOWANCES.get(backend.name.rpartition("-")[2], 1)
    compare = _box_errors if detects else _feature_errors
    if errors := compare(expected, found, allowance):
        message = tr(
            "{name} disagrees with ONNX Runtime on the built-in picture, by {errors}", name=backend.name, errors=errors
        )
        raise CrabmapError(Code.BACKEND_FAILED, message)


def _feature_errors(expected: np.ndarray, found: np.ndarray, allowance: int) -> str | None:
    error = (np.linalg.norm(found - expected, axis=1) / (np.linalg.norm(expected, axis=1) + 1e-9)).max()
    if error > allowance * _MOST_FEATURE_ERROR:
        return tr("{share:.0%} in the verifier's features", share=error)
    return None


def _box_errors(expected: np.ndarray, found: np.ndarray, allowance: int) -> str | None:
    """Every score is compared, and the strongest boxes."""
    errors = np.vstack(list(np.abs(found - expected)))
    expected = np.vstack(list(expected))
    best = np.argsort(-expected[:, 4:].max(axis=1))[:_BOXES_COMPARED]
    limits_px = _MOST_BOX_ERROR_PX + _MOST_BOX_ERROR_SHARE * (expected[best, 2:4] - expected[best, :2]).max(axis=1)
    box_errors_px = errors[best, :4].max(axis=1)
    score_error = errors[:, 4:].max()
    if score_error > allowance * _MOST_SCORE_ERROR or (box_errors_px > min(allowance, 2) * limits_px).any():
        return tr("{score:.2f} in score and {px:.0f} px", score=score_error, px=box_errors_px.max())
    return None
