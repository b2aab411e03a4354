"""What a camera is, and how it is mounted."""

import math
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationInfo, field_validator

from crabcore.translation import tr


class CameraSettings(BaseModel):
    """One `[[camera]]` table of the settings file: a camera's source, lens and mounting."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=64)
    source: str | int | None = Field(default=None, exclude=True, repr=False)
    """Left out of every dump, since a camera's URL can hold its password."""
    hfov_deg: float = Field(ge=10, le=140)
    height_m: float = Field(default=0.8, ge=0.1, le=5)
    tilt_deg: float = Field(default=0, ge=-80, le=80)
    yaw_deg: float = Field(default=0, ge=-360, le=360)
    forward_m: float = Field(default=0, ge=-10, le=10)
    starboard_m: float = Field(default=0, ge=-10, le=10)
    below_sounder_m: float | None = Field(default=None, ge=-2, le=5)
    distortion: tuple[float, float] = (0, 0)
    """OpenCV's k1 and k2."""
    latency_s: float = Field(default=0.1, ge=-1, le=2)
    max_fps: float = Field(default=10, ge=1, le=60)
    capture_px: tuple[PositiveInt, PositiveInt] | None = None

    @field_validator("distortion")
    @classmethod
    def _is_a_lens(cls, distortion: tuple[float, float], info: ValidationInfo) -> tuple[float, float]:
        half_width = math.tan(math.radians(info.data.get("hfov_deg", 10)) / 2)
        radii = np.linspace(0, half_width, 50)
        if max(map(abs, distortion)) > 2 or (np.diff(distort(radii, distortion)) <= 0).any():
            raise ValueError(tr("no lens with this field of view bends so far; measure it with `crabmap calibrate`"))
        return distortion


def distort(radius: Any, distortion: tuple[float, float]) -> Any:
    """Return the radius to which the lens moves a ray, or each of an array's."""
    return radius * (1 + distortion[0] * radius**2 + distortion[1] * radius**4)
