"""A picture-to-picture network in an ONNX file, as `crabmap learn` writes it. See docs/formats.md."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, PositiveInt, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import join_messages, tr
from crabcore.versions import refuse_newer
from edge.onnx_session import open_session

FORMAT_VERSION = 1
METADATA_KEY = "crabmap-pictures"
MAX_BYTES = 100_000_000
ENHANCERS = ("gcanet", "funie-gan")
SYNTHESISERS = ("cyclegan", "watergan")
SIDE_STEP_PX = 32
_MAX_PIXELS = 1920 * 1088
"""A network's memory grows with the picture."""


class LearnedMethodInfo(BaseModel):
    """The metadata in a learned method's ONNX file."""

    format_version: int = FORMAT_VERSION
    architecture: str
    steps: PositiveInt
    seen: list[str] = []
    """Digests of the pictures that it was trained on."""
    scores: dict[str, float] = {}


@dataclass(frozen=True)
class LearnedMethodFile:
    """A learned method's ONNX file, with its metadata."""

    content: bytes
    info: LearnedMethodInfo

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def load_network_file(path: Path, architectures: tuple[str, ...]) -> LearnedMethodFile:
    """Read a file that `crabmap learn` wrote, and refuse it unless it holds one of these architectures."""
    if path.stat().st_size > MAX_BYTES:
        limit_mb = MAX_BYTES // 10**6
        message = tr(
            "{path} is larger than the limit of {limit_mb} MB for such a network", path=path, limit_mb=limit_mb
        )
        raise CrabmapError(Code.METHOD_INVALID, message)
    content = path.read_bytes()
    try:
        metadata = {entry.key: entry.value for entry in onnx.load_model_from_string(content).metadata_props}
        refuse_newer(metadata[METADATA_KEY], FORMAT_VERSION, tr("{path} is a network", path=path))
        info = LearnedMethodInfo.model_validate_json(metadata[METADATA_KEY])
    except (DecodeError, KeyError, ValidationError) as error:
        message = tr("{path} is not a network that `crabmap learn` has trained, or is damaged", path=path)
        raise CrabmapError(Code.METHOD_INVALID, message) from error
    if info.architecture not in architectures:
        message = tr(
            "{path} holds a {found}, where a {wanted} is needed",
            path=path,
            found=info.architecture,
            wanted=join_messages(tr(" or "), architectures),
        )
        raise CrabmapError(Code.METHOD_INVALID, message)
    return LearnedMethodFile(content, info)


@lru_cache(maxsize=4)
def _session(content: bytes) -> Any:
    return open_session(content, tr("the network"), max(1, cv2.getNumThreads()))


def run_network(content: bytes, planes: np.ndarray) -> np.ndarray:
    """From float32 BGR, and any planes that the network takes after those, to float32 BGR of the same size."""
    height, width = planes.shape[:2]
    if height * width > _MAX_PIXELS:
        message = tr(
            "a learned method takes pictures of up to 1920x1080, not {width}x{height}; shrink them",
            width=width,
            height=height,
        )
        raise CrabmapError(Code.METHOD_INVALID, message)
    padded = np.pad(planes, [(0, _padding_px(height)), (0, _padding_px(width)), (0, 0)], "symmetric")
    batch = padded.transpose(2, 0, 1)[None]
    result = _session(content).run(None, {"pictures": np.ascontiguousarray(batch)})[0]
    return np.ascontiguousarray(result[0, :, :height, :width].transpose(1, 2, 0))


def _padding_px(side_px: int) -> int:
    """What makes a side a whole number of steps, and at least two."""
    return max(-side_px % SIDE_STEP_PX, 2 * SIDE_STEP_PX - side_px)
