"""How a camera is mounted."""

from pydantic import BaseModel, ConfigDict, Field


class CameraSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=64)
    source: str | int | None = Field(default=None, exclude=True, repr=False)
    """Left out of every dump, since a camera's URL can hold its password."""
    hfov_deg: float = Field(ge=10, le=140)
    height_m: float = Field(default=0.8, ge=0.1, le=5)
    tilt_deg: float = Field(default=0, ge=-55, le=55)
    yaw_deg: float = Field(default=0, ge=-360, le=360)
    forward_m: float = Field(default=0, ge=-10, le=10)
    starboard_m: float = Field(default=0, ge=-10, le=10)
    below_sounder_m: float | None = Field(default=None, ge=-2, le=5)
