"""Which model to count with."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class DetectorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str | None = None
    """A path from the settings file's folder."""
    confidence: float | None = Field(default=None, gt=0, lt=1)
    backend: Literal["auto", "cpu"] = "auto"
    """For the live boat. The first is TensorRT wherever that works."""
