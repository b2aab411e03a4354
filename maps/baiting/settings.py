"""What the planner needs to know of the spreader, the boat and the farm: `[baiting]` in the settings file."""

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from crabcore.translation import tr

LOITER_RADIUS_M = 2.0
"""Rover's LOIT_RADIUS, as it comes."""
_NOT_BELOW = {"max_kg_per_min": "min_kg_per_min", "speed_m_s": "min_speed_m_s"}


class BaitingSettings(BaseModel):
    """The planner's settings: the feeder's rates, the boat's handling, and the bounds on a dose."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    spread_width_m: float = Field(default=8, ge=1, le=30)
    """Of the strip on which the feed falls. Lanes are at most this far apart."""
    min_kg_per_min: float = Field(default=0.75, ge=0.01, le=100)
    """The lowest rate that the feeder holds steadily. Below it, the feeder is pulsed."""
    max_kg_per_min: float = Field(default=3, ge=0.01, le=100)
    min_pulse_s: float = Field(default=0.5, ge=0.1, le=10)
    """The shortest run that still gives feed at the lowest rate."""
    delay_s: float = Field(default=0.5, ge=0, le=10)
    """From a command until the feed reaches the water."""
    hopper_kg: float = Field(default=40, ge=0.5, le=2000)
    refill_wait_s: float | None = Field(default=None, ge=10, le=3600)
    """How long the mission waits at a refill. With none, it waits until it is told to go on."""

    min_speed_m_s: float = Field(default=0.4, ge=0.3, le=3)
    """The slowest at which the boat still steers."""
    speed_m_s: float = Field(default=1, ge=0.3, le=3)
    """The boat slows from this only where the feeder could not keep up."""
    turn_radius_m: float = Field(default=2, ge=0, le=20)
    """How far the boat swings past a right-angled waypoint, which is wider than its tightest circle."""
    bank_margin_m: float = Field(default=3, ge=0.2, le=30)
    """From the route to any bank, island or no-go zone. It has to cover half the hull and the receiver's error."""
    max_mission_items: int = Field(default=650, ge=10, le=65_535)

    floor: float = Field(default=0.3, ge=0.05, le=1)
    """The least that any water gets, as a multiple of the pond's mean."""
    cap: float = Field(default=4, ge=1, le=20)
    """The most, likewise."""
    max_map_age_days: float | None = Field(default=None, gt=0, le=365)
    """An older map is refused. With none, a map only fades."""

    @field_validator(*_NOT_BELOW)
    @classmethod
    def _in_order(cls, value: float, info: ValidationInfo) -> float:
        lower_key = _NOT_BELOW[str(info.field_name)]
        lower = info.data.get(lower_key, 0)
        if value < lower:
            raise ValueError(
                tr("{value:g} is below {key}, which is {lower:g}", value=value, key=lower_key, lower=lower)
            )
        return value

    @property
    def wait_room_m(self) -> float:
        """The room that is needed from a place of waiting to any bank. The boat drifts, and must turn to come back."""
        return self.bank_margin_m + self.turn_radius_m + max(LOITER_RADIUS_M, self.turn_radius_m)


DEFAULTS = BaitingSettings()
