"""Which model to count with, and on what."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

CpuBackend = Literal["openvino-int8", "openvino-bf16", "openvino-fp32", "onnxruntime-cpu"]
"""Fastest first."""
BackendChoice = Literal["auto", "cpu", "tensorrt-int8", CpuBackend]
CPU_BACKENDS: tuple[str, ...] = get_args(CpuBackend)
BACKENDS: tuple[str, ...] = get_args(BackendChoice)


class DetectorSettings(BaseModel):
    """The `[detector]` section of the settings file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str | None = None
    """A path from the settings file's folder, or a starter's name."""
    confidence: float | None = Field(default=None, gt=0, lt=1)
    backend: BackendChoice = "auto"
    """`auto` is TensorRT in FP16 wherever that works, and `cpu` is the fastest that works on the CPU."""
