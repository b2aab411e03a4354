"""What the boat records, and how much of the disk that may take."""

from pydantic import BaseModel, ConfigDict, Field


class RecordingSettings(BaseModel):
    """The `[recording]` section of the settings file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    enabled: bool = True
    folder: str = "recordings"
    """A path from the store's folder."""
    max_gb: float = Field(default=20, gt=0)
    keep_free_gb: float = Field(default=2, gt=0)
    width_px: int = Field(default=960, ge=320, le=4096)
