"""Whether a camera can count through the water in front of it, in words."""

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from edge.count.conditions import ViewingConditions
from maps.records import GapCause


def water_problem(conditions: ViewingConditions | None) -> Problem | None:
    """Weed is none, since the boat soon leaves it behind."""
    if conditions is None or conditions.cause not in (GapCause.MURKY, GapCause.TOO_SMALL, GapCause.DARK):
        return None
    if conditions.cause is GapCause.DARK:
        return Problem(
            Code.WATER_DARK, tr("the bottom is too dark or too bright to count on; check the lamp and the lens")
        )
    height_m = conditions.better_height_m
    remedy = f"lower the camera to {height_m:g} m above the bottom, or less"
    if conditions.cause is GapCause.TOO_SMALL:
        remedy = remedy if height_m else "fit a narrower lens"
        return Problem(
            Code.CAMERA_HIGH, tr("crabs are too small in the picture from this height; {remedy}", remedy=remedy)
        )
    remedy = remedy if height_m else "no height would do, so clean the lens or wait for clearer water"
    return Problem(Code.WATER_MURKY, tr("the water is too murky for the camera's height; {remedy}", remedy=remedy))
