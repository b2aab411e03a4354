"""Where the receiver is."""

from pydantic import BaseModel, ConfigDict, Field


class GpsSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str | None = Field(default=None, exclude=True, repr=False)
    """Left out of every dump, since a URL can hold a password."""
