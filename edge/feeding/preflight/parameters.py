"""The parameters of ArduPilot Rover that bear on a feeding. crabmap reads them, and never sets one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from crabcore.codes import Code
from crabcore.errors import Problem
from maps.baiting.settings import LOITER_RADIUS_M, BaitingSettings

_HOLD = 2
_POLYGONS = 4
_BOAT = 2


@dataclass(frozen=True)
class _Parameter:
    name: str
    wanted: Callable[[float, BaitingSettings], float]
    """From its value: the nearest that will do."""
    or_else: str


_PARAMETERS = (
    _Parameter("FRAME_CLASS", lambda *_: _BOAT, "the boat drifts while it waits"),
    _Parameter("WP_SPEED", lambda value, own: min(value, own.speed_m_s), "the boat sets off too fast after a pause"),
    _Parameter("WP_RADIUS", lambda value, own: min(value, own.bank_margin_m), "it can cut a corner past the margin"),
    _Parameter("LOIT_RADIUS", lambda value, _: min(value, LOITER_RADIUS_M), "it strays too far while it waits"),
    _Parameter("MIS_RESTART", lambda *_: 0, "after a pause it heads straight back to the start"),
    _Parameter("FS_ACTION", lambda value, _: _HOLD if value == 1 else value, "a failsafe drives it home over islands"),
    _Parameter("FENCE_ENABLE", lambda *_: 1, "the fence does nothing"),
    _Parameter("FENCE_TYPE", lambda value, _: int(value) | _POLYGONS, "the pond's outline is no fence"),
    _Parameter("FENCE_ACTION", lambda *_: _HOLD, "at the fence it goes on, or drives home over islands"),
)
NAMES = tuple(each.name for each in _PARAMETERS)


def wrong_parameters(values: Mapping[str, float], baiting: BaitingSettings) -> list[Problem]:
    problems = []
    for each in (each for each in _PARAMETERS if each.name in values):
        value = round(values[each.name], 3)  # they come as 32-bit floats
        if (wanted := each.wanted(value, baiting)) != value:
            text = f"{each.name} is {value:g}, so {each.or_else}; set it to {wanted:g}"
            problems.append(Problem(Code.AUTOPILOT_PARAMETER, text))
    return problems
