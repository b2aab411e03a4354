"""The parameters of ArduPilot Rover that bear on a feeding. crabmap reads them, and never sets one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import Message, tr
from maps.baiting.settings import LOITER_RADIUS_M, BaitingSettings

_RETURN_HOME = 1
_HOLD = 2
_POLYGONS = 4
_BOAT = 2


@dataclass(frozen=True)
class _Parameter:
    name: str
    wanted: Callable[[float, BaitingSettings], float]
    """Gives the value nearest to the present one that will do."""
    risk: Message
    """What happens with any other value."""


_PARAMETERS = (
    _Parameter("FRAME_CLASS", lambda *_: _BOAT, tr("the boat drifts while it waits")),
    _Parameter(
        "WP_SPEED", lambda value, baiting: min(value, baiting.speed_m_s), tr("the boat sets off too fast after a pause")
    ),
    _Parameter(
        "WP_RADIUS", lambda value, baiting: min(value, baiting.bank_margin_m), tr("it can cut a corner past the margin")
    ),
    _Parameter("LOIT_RADIUS", lambda value, _: min(value, LOITER_RADIUS_M), tr("it strays too far while it waits")),
    _Parameter("MIS_RESTART", lambda *_: 0, tr("after a pause it heads straight back to the start")),
    _Parameter(
        "FS_ACTION",
        lambda value, _: _HOLD if value == _RETURN_HOME else value,
        tr("a failsafe drives it home over islands"),
    ),
    _Parameter("FENCE_ENABLE", lambda *_: 1, tr("the fence does nothing")),
    _Parameter("FENCE_TYPE", lambda value, _: int(value) | _POLYGONS, tr("the pond's outline is no fence")),
    _Parameter("FENCE_ACTION", lambda *_: _HOLD, tr("at the fence it goes on, or drives home over islands")),
)
NAMES = tuple(each.name for each in _PARAMETERS)


def wrong_parameters(values: Mapping[str, float], baiting: BaitingSettings) -> list[Problem]:
    """Return a problem for each of these values that is unsafe, with the value to set."""
    problems = []
    for parameter in _PARAMETERS:
        if parameter.name not in values:
            continue
        value = round(values[parameter.name], 3)  # they come as 32-bit floats
        wanted = parameter.wanted(value, baiting)
        if wanted != value:
            message = tr(
                "{parameter} is {value:g}, so {risk}; set it to {wanted:g}",
                parameter=parameter.name,
                value=value,
                risk=parameter.risk,
                wanted=wanted,
            )
            problems.append(Problem(Code.AUTOPILOT_PARAMETER, message))
    return problems
