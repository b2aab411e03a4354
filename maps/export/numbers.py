"""Rounding numbers, and writing them for people."""

import math

from maps.geo import MU_M2

AXIS_STEPS = (1, 1.5, 2, 3, 4, 6, 8)
"""The leading digits of a chart's top value. Half of each is also a short number."""


def round_up(value: float, steps: tuple[float, ...] = (1, 2, 5)) -> float:
    """The least of `steps`, times a power of ten, that is not below the value."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (*steps, 10) if step * power >= value)


def format_percent(share: float) -> str:
    """A whole percentage, or two significant digits where it is under 10%."""
    return f"{share:.0%}" if share >= 0.095 else f"{100 * share:.2g}%"


def format_kg(kg: float) -> str:
    digits = 1 if kg >= 10 else 2
    return f"{round(kg, digits):g}"


def format_mu(area_m2: float) -> str:
    return f"{area_m2 / MU_M2:,.1f}"
