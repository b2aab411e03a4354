"""Whether a camera can count through the water in front of it, in words."""

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from edge.count.conditions import ViewingConditions
from maps.records import GapCause


def water_problem(conditions: ViewingConditions | None) -> Problem | None:
    """What keeps a camera from counting, with its remedy. Weed is no problem, since the boat soon leaves it behind."""
    if conditions is None:
        return None
    if conditions.cause is GapCause.DARK:
        message = tr("the bottom is too dark or too bright to count on; check the lamp and the lens")
        return Problem(Code.WATER_DARK, message)
    if conditions.cause is GapCause.TOO_SMALL:
        remedy = _lowering(conditions) or tr("fit a narrower lens")
        message = tr("crabs are too small in the picture from this height; {remedy}", remedy=remedy)
        return Problem(Code.CAMERA_HIGH, message)
    if conditions.cause is GapCause.MURKY:
        remedy = _lowering(conditions) or tr("no height would do, so clean the lens or wait for clearer water")
        message = tr("the water is too murky for the camera's height; {remedy}", remedy=remedy)
        return Problem(Code.WATER_MURKY, message)
    return None


def _lowering(conditions: ViewingConditions) -> str | None:
    if not conditions.better_height_m:
        return None
    return tr("lower the camera to {height_m:g} m above the bottom, or less", height_m=conditions.better_height_m)
