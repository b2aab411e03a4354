"""The colours of pages, pictures and KML. Each set of colours varies in lightness, for any colour vision."""

import numpy as np

from maps.export.numbers import AXIS_STEPS, round_up

RAMP = ("#fff7d1", "#fee391", "#fdb54a", "#ec7014", "#b5430a", "#662506")
COLOURS = {
    "good": "#1b5e9e",
    "fair": "#8dbbdf",
    "poor": "#e4eef7",
    "seen_well": "#b5e3a8",
    "seen_partly": "#55a868",
    "seen_poorly": "#7d5c24",
    "seen_hardly": "#33240c",
    "more": "#c2540a",
    "fewer": "#1b3f8f",
    "same": "#e9e9e6",
    "ink": "#1c2328",
    "hot": "#000000",
    "track": "#33505f",
    "gaps": "#c5108c",
    "no_go": "#0072b2",
    "hatch": "#97a3ab",
}
VISIBILITIES = ("seen_well", "seen_partly", "seen_poorly", "seen_hardly")
"""The classes of how well the bottom was seen. Each is the key of a colour and of a message."""
_LEAST_SEEN_SHARES = (0.7, 0.4, 0.1)


def visibilities(seen_shares: np.ndarray) -> np.ndarray:
    """One of `VISIBILITIES` for each share, or None where it is unknown."""
    steps = (seen_shares.round(3)[:, None] < _LEAST_SEEN_SHARES).sum(axis=1)
    classes = np.array(VISIBILITIES, object)[steps]
    classes[np.isnan(seen_shares)] = None
    return np.asarray(classes)


def ramp_top(values: np.ndarray) -> float:
    """The value at the dark end of the ramp. It is at least twice the mean, so that an even pond looks even."""
    if not values.any():
        return 1.0
    return round_up(max(2 * values.mean(), np.quantile(values, 0.99)), AXIS_STEPS)


def ramp_rgb(values: np.ndarray, top: float) -> np.ndarray:
    """The ramp's colour at each value, as unrounded red, green and blue along a new last axis."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP])
    marks = np.linspace(0, top, len(RAMP))
    return np.stack([np.interp(values, marks, channel) for channel in stops.T], axis=-1)
