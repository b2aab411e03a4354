"""Where the receiver or autopilot is."""

from pydantic import BaseModel, ConfigDict, Field


class GpsSettings(BaseModel):
    """The `[gps]` table of the settings file: the receiver's or autopilot's port."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str | None = Field(default=None, exclude=True, repr=False)
    """Left out of every dump, since a URL can hold a password."""
    baud: int = Field(default=9600, ge=300, le=4_000_000)
    system_id: int | None = Field(default=None, ge=1, le=254)
    """Which autopilot is this boat's, where several share the link."""
