"""`[feeder]` in the settings file."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from crabcore.translation import tr

MOST_KG_PER_MIN = 100.0
_CalibrationPoint = tuple[Annotated[float, Field(ge=0.01, le=1)], Annotated[float, Field(ge=0.01, le=MOST_KG_PER_MIN)]]


class FeederSettings(BaseModel):
    """The `[feeder]` table of the settings file: the mode, the wiring and the calibration."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    mode: Literal["off", "dry-run", "on"] = "off"
    kind: Literal["serial", "servo"] = "serial"
    calibration: tuple[_CalibrationPoint, ...] = ()
    """Levels, each with the kilograms a minute that it gives."""
    lapse_h: float = Field(default=6, gt=0, le=24)
    """How long a plan stays current."""

    source: str | None = Field(default=None, exclude=True, repr=False)
    baud: int = Field(default=38400, ge=19200, le=4_000_000)

    channel: int | None = Field(default=None, ge=1, le=16)
    off_pwm: int | None = Field(default=None, ge=800, le=2200)
    full_pwm: int | None = Field(default=None, ge=800, le=2200)

    @model_validator(mode="before")
    @classmethod
    def _has_no_other_switch(cls, table: Any) -> Any:
        if isinstance(table, dict) and (switches := table.keys() & {"enabled", "dry_run"}):
            raise ValueError(tr('it has no {key}; set mode to "off", "dry-run" or "on"', key=min(switches)))
        return table

    @field_validator("mode", "kind", mode="before")
    @classmethod
    def _normalise_spelling(cls, value: Any) -> Any:
        return re.sub(r"[\s_]", "-", value.strip().lower()) if isinstance(value, str) else value

    @field_validator("calibration")
    @classmethod
    def _rises(cls, points: tuple[_CalibrationPoint, ...]) -> tuple[_CalibrationPoint, ...]:
        for (level, rate), (next_level, next_rate) in pairwise(points):
            if level >= next_level or rate >= next_rate:
                raise ValueError(tr("each level, and its rate, must be above the one before"))
        return points

    @model_validator(mode="after")
    def _is_one_feeder(self) -> "FeederSettings":
        servo = self.channel, self.off_pwm, self.full_pwm
        if self.kind == "serial" and any(servo):
            raise ValueError(tr('channel, off_pwm and full_pwm need kind = "servo"'))
        if self.kind == "servo" and (self.source or not all(servo) or self.off_pwm == self.full_pwm):
            raise ValueError(tr("a servo needs a channel, an off_pwm and a different full_pwm, and no source"))
        return self

    def level_for(self, kg_per_min: float) -> float:
        """Interpolate the level that gives this rate."""
        levels, rates_kg_per_min = zip(*self.calibration, strict=True)
        return float(np.interp(kg_per_min, rates_kg_per_min, levels))
