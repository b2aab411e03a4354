"""The model file: an ONNX detector that carries its verifier, with metadata for both. See docs/formats.md."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabcore.versions import refuse_newer
from edge.detect.last_layer import LastLayer
from edge.enhance import Enhancement

FORMAT_VERSION = 2
METADATA_KEY = "crabmap"
VERIFIER_TENSOR = "crabmap.verifier"
"""It holds the bytes of another ONNX file. No node reads it, so any runtime can still run the detector."""
MAX_BYTES = 500_000_000
INPUT_SIZE_PX = (640, 384)
"""Of a new model. Every file states its own."""
NMS_IOU = 0.45
STARTERS = {"slim": Path(__file__).with_name("starter-slim.onnx"), "full": Path(__file__).with_name("starter.onnx")}
STARTER_PATH = STARTERS["slim"]


class VerifierInfo(BaseModel):
    """The metadata of a model's verifier. Each score here is the detector's."""

    architecture: str
    crop_px: int = Field(ge=16, le=1024)
    context: float = Field(ge=1, le=4)
    """A crop's side, over its box's longer side."""
    layers: list[LastLayer] = Field(min_length=1)
    """One for each class."""
    proposal_score: float = Field(gt=0, lt=1)
    """The least that is proposed."""
    track_score: float = Field(default=0, ge=0, lt=1)
    """A track whose mean score is below it is turned down without a look."""
    likely_score: float = Field(gt=0, lt=1)
    """What reaches it is shown before it is verified, and is always verified in a picture."""
    sure_score: float = Field(default=1, gt=0, le=1)
    sure_probability: float = Field(default=0, ge=0, le=1)
    """A track whose mean score reaches `sure_score` is given this, and is not looked at."""

    @property
    def feature_count(self) -> int:
        return len(self.layers[0].weights)


class StrengthLine(BaseModel):
    """A line of how surely a model finds crabs, over the chance of finding them. Strengths are from 0 to 1."""

    intercept: FiniteFloat
    slope: FiniteFloat
    large: FiniteFloat = 0
    """What it changes by, for each frame's width by which a crab is too large to be seen whole for long."""
    gain: float = Field(ge=0, le=100)
    """Log odds of detection, for each unit by which a trip's crabs are found more surely than the line says."""


class Detectability(BaseModel):
    """A model's chance of counting a crab, against the default starter's."""

    ceiling: float = Field(default=1, gt=0, le=1.2)
    """In the best of conditions. Crabs that are counted twice can take it above 1."""
    spill: float = Field(default=0, ge=0, le=1)
    """By how much of a crab's width the strip is in effect wider, as crabs just outside it are counted too."""
    offset: float = Field(default=0, ge=-30, le=30)
    """In log odds. A model with more needs less contrast."""
    error: float = Field(default=0, ge=0, le=2)
    """The standard error of the ceiling's logarithm."""
    strength: StrengthLine | None = None


class ModelInfo(BaseModel):
    """The metadata of a model file."""

    format_version: int = FORMAT_VERSION
    architecture: str
    classes: list[str] = Field(min_length=1)
    input_convention: Literal["rgb-0-1-nchw-pad114"] = "rgb-0-1-nchw-pad114"
    input_size_px: tuple[PositiveInt, PositiveInt]
    """Width and height."""
    threshold: float = Field(gt=0, lt=1)
    nms_iou: float = Field(default=NMS_IOU, gt=0, le=1)
    enhancement: Enhancement
    trained_on: dict[str, Any] = {}
    scores: dict[str, float] = {}
    int8_ranges: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}
    """By tensor. Only a model that was found to score as well in INT8 has them."""
    verifier: VerifierInfo | None = None
    detectability: Detectability | None = None
    """From its training. A model with none is calibrated when it is first used to count."""


@dataclass(frozen=True)
class Network:
    """One stage's ONNX graph, as a back end takes it."""

    stage: Literal["detector", "verifier"]
    path: Path
    content: bytes
    input_size_px: tuple[int, int]
    int8_ranges: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)

    @property
    def digest(self) -> str:
        """It names an engine, which so outlasts a new threshold or last layer."""
        return hashlib.sha256(self.content + repr(self.int8_ranges).encode()).hexdigest()[:16]

    def calibration(self) -> dict[str, tuple[float, float]]:
        if not self.int8_ranges:
            raise CrabmapError(Code.MODEL_INVALID, tr("{path} is not calibrated for INT8", path=self.path))
        return self.int8_ranges


@dataclass(frozen=True)
class ModelFile:
    """A model file that has been read and checked."""

    path: Path
    content: bytes
    info: ModelInfo = field(hash=False)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def starter_name(self) -> str | None:
        """By its content, since a starter may be copied or installed."""
        same_size = {name: path for name, path in STARTERS.items() if path.stat().st_size == len(self.content)}
        return next((name for name, path in same_size.items() if path.read_bytes() == self.content), None)

    def crab_class_id(self) -> int:
        """The class to be counted: the one named crab, or the only one. A model with neither is refused."""
        names = [name.lower() for name in self.info.classes]
        if len(names) > 1 and "crab" not in names:
            message = tr("{path} has no class named crab, only {names}", path=self.path, names=", ".join(names))
            raise CrabmapError(Code.MODEL_INVALID, message)
        return names.index("crab") if "crab" in names else 0

    @property
    def is_starter(self) -> bool:
        return self.starter_name is not None

    @cached_property
    def networks(self) -> list[Network]:
        """The detector, and then the verifier if there is one. Neither holds the metadata."""
        parsed = onnx.load_model_from_string(self.content)
        info = self.info
        carried = _take_verifier(parsed)
        del parsed.metadata_props[:]
        networks = [Network("detector", self.path, parsed.SerializeToString(), info.input_size_px, info.int8_ranges)]
        if info.verifier:
            networks.append(Network("verifier", self.path, carried, (info.verifier.crop_px,) * 2))
        return networks

    @property
    def detector(self) -> Network:
        return self.networks[0]

    @property
    def verifier(self) -> Network | None:
        return self.networks[1] if self.info.verifier else None

    def revised(self, verifier_graph: bytes | None = None, **changes: Any) -> "ModelFile":
        """With other metadata, such as a refitted last layer, and with another verifier's graph if one is given."""
        parsed = onnx.load_model_from_string(self.content)
        info = self.info.model_copy(update=changes)
        carried = _take_verifier(parsed)
        info.format_version = FORMAT_VERSION
        if info.verifier:
            graph = verifier_graph or carried
            tensor = onnx.helper.make_tensor(VERIFIER_TENSOR, onnx.TensorProto.UINT8, [len(graph)], graph, raw=True)
            parsed.graph.initializer.append(tensor)
        return ModelFile(self.path, with_info(parsed, info), info)


def load_model(model: str | PathLike[str] | None = None, folder: Path = Path()) -> ModelFile:
    """Read and check a model file, or a starter by its name. A file of that name in `folder` comes first."""
    path = folder / Path(model).expanduser() if model else STARTER_PATH
    if not path.is_file():
        path = {"starter": STARTER_PATH, **STARTERS}.get(str(model).lower(), path)
    if path.stat().st_size > MAX_BYTES:
        message = tr("{path} is larger than the limit of {limit} MB for a model", path=path, limit=MAX_BYTES // 10**6)
        raise CrabmapError(Code.MODEL_INVALID, message)
    content = path.read_bytes()
    try:
        parsed = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise CrabmapError(
            Code.MODEL_INVALID, tr("{path} is not an ONNX model file, or is damaged", path=path)
        ) from error
    metadata = {entry.key: entry.value for entry in parsed.metadata_props}.get(METADATA_KEY)
    if metadata is None:
        raise CrabmapError(
            Code.MODEL_INVALID, tr("{path} is not a crabmap model: it has no crabmap metadata", path=path)
        )
    try:
        refuse_newer(metadata, FORMAT_VERSION, tr("{path} is a model", path=path))
        info = ModelInfo.model_validate_json(metadata)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise CrabmapError(
            Code.MODEL_INVALID,
            tr("{path} has damaged crabmap metadata: {where} {why}", path=path, where=where, why=first["msg"]),
        ) from error

    inputs, outputs = _shapes(parsed)
    expected = [[1, 3, *info.input_size_px[::-1]]], [[4 + len(info.classes)]]
    if (inputs, [shape[2:] for shape in outputs]) != expected:
        raise CrabmapError(
            Code.MODEL_INVALID,
            tr("{path} is not a usable crabmap model: its graph does not match its metadata", path=path),
        )
    if info.verifier and not _verifier_matches(_take_verifier(parsed), info.verifier, len(info.classes)):
        raise CrabmapError(
            Code.MODEL_INVALID,
            tr("{path} is not a usable crabmap model: its verifier does not match its metadata", path=path),
        )
    return ModelFile(path, content, info)


def with_info(model: onnx.ModelProto, info: ModelInfo) -> bytes:
    """The bytes of a model file for this graph."""
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    return model.SerializeToString()


def _take_verifier(model: onnx.ModelProto) -> bytes:
    """Remove the verifier's graph, and return it. Empty where there is none."""
    names = [tensor.name for tensor in model.graph.initializer]
    return model.graph.initializer.pop(names.index(VERIFIER_TENSOR)).raw_data if VERIFIER_TENSOR in names else b""


def _verifier_matches(graph: bytes, info: VerifierInfo, class_count: int) -> bool:
    try:
        shapes = _shapes(onnx.load_model_from_string(graph))
    except DecodeError:
        return False
    layers_fit = [len(layer.weights) for layer in info.layers] == [info.feature_count] * class_count
    return layers_fit and shapes == [[[1, 3, info.crop_px, info.crop_px]], [[1, info.feature_count]]]


def _shapes(model: onnx.ModelProto) -> list[list[list[int]]]:
    """Of its inputs, and of its outputs."""
    return [
        [[dim.dim_value for dim in port.type.tensor_type.shape.dim] for port in ports]
        for ports in (model.graph.input, model.graph.output)
    ]
